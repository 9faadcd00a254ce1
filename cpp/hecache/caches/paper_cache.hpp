#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "hecache/base/fork.hpp"
#include "hecache/caches/cache.hpp"
#include "hecache/caches/table.hpp"
#include "hecache/caches/zero_pool.hpp"

namespace hecache {

// Whether the key is from OpenFHE. Its slots hold whole values, and may be too narrow for a cache's
// steps. Those may wrap around the modulus as long as the result fits, so under such a key a cache
// clears Bounds::value on the way, and gives the result its message's bound.
[[nodiscard]] bool is_imported(const Key& key);
// No message that the column layer makes for a paper's cache has a larger bound.
[[nodiscard]] double largest_value(const Key& key);

// What the papers' caches share: one value a ciphertext, counted operations, a table of reused
// ciphertexts, and the single-use zeros that repair them.
class PaperCache : public Cache {
 public:
  struct Form {
    bool as_published = false;
    std::size_t zeros = 0;  // the capacity of the pool, which a published form does not have
    bool refill = false;
  };

  [[nodiscard]] const Context& context() const final { return key_->context(); }
  [[nodiscard]] std::size_t slots() const final { return 1; }
  // Under a secret key too, since arithmetic on a ciphertext expands its seed.
  [[nodiscard]] std::size_t ciphertext_memory(std::size_t count) const final {
    return scheme().ciphertext_memory(count);
  }
  // A cache that holds more than the table and the zeros extends these three.
  void fill(Job& job) override;
  void close() override;
  [[nodiscard]] CacheStats stats() const override;

 protected:
  PaperCache(std::shared_ptr<const Key> key, const Form& form, std::size_t table_size = 0,
             Table::Maker make_entry = {});

  [[nodiscard]] const Key& key() const { return *key_; }
  [[nodiscard]] const Scheme& scheme() const { return *context().scheme; }
  [[nodiscard]] bool as_published() const { return as_published_; }
  [[nodiscard]] bool imported() const { return imported_; }
  [[nodiscard]] std::shared_ptr<const Ciphertext> entry(std::size_t index) const {
    return table_.at(index);
  }
  // Counts as an encryption if the pool is empty.
  [[nodiscard]] FreshZero take_zero() const { return zeros_.take(); }

  // Throws CapacityError if `worst` is past the key's limits, or leaves OpenFHE no room to compute
  // under an imported key. A constructor calls it.
  void require_room(const Bounds& worst) const;

  // The scheme's operations. All but `copy` are counted, and throw CapacityError past a limit.
  [[nodiscard]] std::unique_ptr<Ciphertext> copy(const Ciphertext& ciphertext) const {
    return scheme().copy(ciphertext);
  }
  void add(Ciphertext& sum, const Ciphertext& other) const;
  void add(Ciphertext& sum, FreshZero zero) const;
  void add_plain(Ciphertext& ciphertext, const Message& message) const;
  void multiply(Ciphertext& ciphertext, std::int64_t factor) const;
  // For work that goes round the operations above.
  void count(std::size_t additions, std::size_t multiplications, std::size_t encryptions) const;

 private:
  [[noreturn]] void throw_no_room() const;

  std::shared_ptr<const Key> key_;
  bool as_published_;
  bool imported_;
  Table table_;
  ZeroPool zeros_;
  mutable std::atomic<std::size_t> additions_ = 0;
  mutable std::atomic<std::size_t> multiplications_ = 0;
  mutable std::atomic<std::size_t> encryptions_ = 0;
  ForkHook restart_counts_{[this] { additions_ = multiplications_ = encryptions_ = 0; }};
};

// One value as a message, which lasts as long as `value` does.
template <class T>
Message message_of(const T& value, double bound) {
  return {std::span<const T>(&value, 1), bound};
}

}  // namespace hecache
