#pragma once

#include <atomic>
#include <cstddef>
#include <memory>

#include "hecache/base/fork.hpp"
#include "hecache/caches/cache.hpp"
#include "hecache/caches/single_use_buffers.hpp"

namespace hecache {

// Encryptions of zero, made ahead and used once. Adding a message to one is bit for bit an ordinary
// encryption, so the pool needs no proof of its own. When it is empty it encrypts afresh.
class ZeroPool final : public Cache {
 public:
  // With `refill`, a background thread keeps the pool full from now on.
  ZeroPool(std::shared_ptr<const Key> key, std::size_t capacity, bool refill);

  [[nodiscard]] FreshZero take() const { return zeros_.take(0); }

  [[nodiscard]] const Context& context() const override { return key_->context(); }
  [[nodiscard]] std::size_t ciphertext_memory(std::size_t count) const override {
    return key_->ciphertext_memory(count);
  }
  [[nodiscard]] std::unique_ptr<Ciphertext> encrypt(const Message& message) const override;
  void fill(Job& job) override { zeros_.fill(job); }
  void close() override { zeros_.close(); }
  [[nodiscard]] CacheStats stats() const override;

 private:
  std::shared_ptr<const Key> key_;
  mutable std::atomic<std::size_t> additions_ = 0;
  ForkHook restart_count_{[this] { additions_ = 0; }};
  SingleUseBuffers<FreshZero> zeros_;
};

}  // namespace hecache
