#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "hecache/base/fork.hpp"
#include "hecache/caches/cache.hpp"
#include "hecache/caches/refill_worker.hpp"

namespace hecache {

// Encryptions of zero, made ahead and used once. Adding a message to one is bit for bit an ordinary
// encryption, so the pool needs no proof of its own. When it is empty it encrypts afresh.
class ZeroPool final : public Cache {
 public:
  // With `refill`, a background thread keeps the pool full from now on.
  ZeroPool(std::shared_ptr<const Key> key, std::size_t capacity, bool refill);

  [[nodiscard]] FreshZero take() const { return take(0); }

  [[nodiscard]] const Context& context() const override { return key_->context(); }
  [[nodiscard]] std::size_t ciphertext_memory(std::size_t count) const override {
    return key_->ciphertext_memory(count);
  }
  [[nodiscard]] std::unique_ptr<Ciphertext> encrypt(const Message& message) const override;
  void fill(Job& job) override;
  void close() override;
  [[nodiscard]] CacheStats stats() const override;

 private:
  using Clock = std::chrono::steady_clock;

  // Also counts the additions that are to follow.
  [[nodiscard]] FreshZero take(std::size_t additions) const;
  // The only way to the state below. Zeros inherited through fork() are freed first.
  [[nodiscard]] std::unique_lock<std::mutex> lock_state() const;
  [[nodiscard]] std::size_t room() const;
  // Returns false if the pool was full.
  bool add_one();
  void count_offline_time(Clock::time_point start);

  std::shared_ptr<const Key> key_;
  std::size_t capacity_;
  mutable std::uint64_t process_;
  mutable std::vector<FreshZero> zeros_;
  mutable CacheStats stats_;
  // The parent will use these zeros, and each opens the ciphertext that is made from it.
  ForkHook forget_zeros_{[this] {
    for (FreshZero& zero : zeros_) zero.forget();
  }};
  std::unique_ptr<RefillWorker> worker_;  // last, so that it stops before the rest is destroyed
};

}  // namespace hecache
