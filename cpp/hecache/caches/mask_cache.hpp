#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "hecache/caches/paper_cache.hpp"
#include "hecache/caches/single_use_buffers.hpp"
#include "hecache/schemes/abilities.hpp"

namespace hecache {

// An encryption of a known integer that nobody has seen. Like FreshZero it cannot be copied, and
// wipes itself unless it is released as a result.
class Mask {
 public:
  explicit Mask(std::unique_ptr<Ciphertext> ciphertext) : ciphertext_(std::move(ciphertext)) {}
  Mask(Mask&&) = default;
  Mask& operator=(Mask&&) = delete;
  ~Mask() {
    if (ciphertext_ && !forgotten_) ciphertext_->wipe();
  }

  // In a forked child. Only destruction may follow.
  void forget() noexcept {
    ciphertext_->forget();
    forgotten_ = true;
  }

  [[nodiscard]] std::size_t memory() const { return ciphertext_->memory(); }
  Ciphertext& operator*() { return *ciphertext_; }
  Ciphertext* operator->() { return ciphertext_.get(); }
  std::unique_ptr<Ciphertext> release() && { return std::move(ciphertext_); }

 private:
  std::unique_ptr<Ciphertext> ciphertext_;
  bool forgotten_ = false;
};

// What FStreche, Silca and SilcaZ share: one circular buffer of masks for each of some integers.
class MaskCache : public PaperCache {
 public:
  struct Settings {
    bool as_published = false;
    std::size_t buffer_length = 0;
    bool refill = false;
  };

  void fill(Job& job) final { buffers_.fill(job); }
  void close() final { buffers_.close(); }
  [[nodiscard]] CacheStats stats() const final;

 protected:
  // No message that the column layer makes has a larger bound.
  static constexpr double kLargestValue = 0x1p31;

  // Every mask has the same bounds, so that they do not show which one was used.
  struct Values {
    std::vector<std::int64_t> each;
    double bound = 0;
  };

  MaskCache(const std::shared_ptr<const Key>& key, const Settings& settings, Values values);

  [[nodiscard]] const std::vector<std::int64_t>& values() const { return values_.each; }
  [[nodiscard]] double mask_bound() const { return values_.bound; }
  // Counts as an encryption if the buffer is empty.
  [[nodiscard]] Mask take(std::size_t buffer) const { return buffers_.take(buffer); }
  // A fresh mask that is not counted, with which a constructor tries the key's room.
  [[nodiscard]] Mask make(std::size_t buffer) const;

  // Counted.
  void multiply_ratio(Ciphertext& ciphertext, const Ratio& ratio) const;

  // Throws std::invalid_argument unless the message is one value within its bound.
  [[nodiscard]] static double only_value(const Message& message);
  [[nodiscard]] static bool is_integer(const Message& message);
  // Uniform from 0 up to `limit`, which is positive.
  [[nodiscard]] static std::uint64_t draw_below(std::uint64_t limit);

  template <class Ability>
  [[nodiscard]] static const Ability& ability(const Key& key) {
    const Scheme& scheme = *key.context().scheme;
    if (const auto* able = dynamic_cast<const Ability*>(&scheme)) return *able;
    throw std::invalid_argument("the cache does not run on " + scheme.name());
  }

 private:
  Values values_;
  SingleUseBuffers<Mask> buffers_;  // last, since its thread reads the rest
};

}  // namespace hecache
