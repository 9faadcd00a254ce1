#include "hecache/caches/zero_pool.hpp"

#include <utility>

namespace hecache {

ZeroPool::ZeroPool(std::shared_ptr<const Key> key, std::size_t capacity, bool refill)
    : key_(std::move(key)),
      zeros_(1, capacity, refill, [this](std::size_t) { return key_->encrypt_zero(); }) {}

std::unique_ptr<Ciphertext> ZeroPool::encrypt(const Message& message) const {
  ++additions_;
  return take().encrypt(*context().scheme, message);
}

CacheStats ZeroPool::stats() const {
  CacheStats stats = zeros_.stats();
  stats.additions = additions_;
  return stats;
}

}  // namespace hecache
