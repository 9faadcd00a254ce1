#include "hecache/caches/zero_pool.hpp"

#include <utility>

#include "hecache/base/fork.hpp"

namespace hecache {

ZeroPool::ZeroPool(std::shared_ptr<const Key> key, std::size_t capacity, bool refill)
    : key_(std::move(key)), capacity_(capacity), process_(process_identity()) {
  if (!refill) return;
  worker_ = std::make_unique<RefillWorker>([this] {
    const auto start = Clock::now();
    const bool added = add_one();
    if (added) count_offline_time(start);
    return added;
  });
  worker_->wake();
}

std::unique_lock<std::mutex> ZeroPool::lock_state() const {
  const std::uint64_t process = process_identity();
  std::unique_lock lock(process_mutex());
  if (process_ != process) {
    process_ = process;
    stats_ = {};
    std::vector<FreshZero> inherited = std::exchange(zeros_, {});
    lock.unlock();
    inherited.clear();
    lock.lock();
  }
  return lock;
}

std::size_t ZeroPool::room() const {
  const auto lock = lock_state();
  return capacity_ - zeros_.size();
}

bool ZeroPool::add_one() {
  if (room() == 0) return false;
  FreshZero zero = key_->encrypt_zero();
  const auto lock = lock_state();  // released before a surplus zero is freed
  if (zeros_.size() == capacity_) return false;
  ++stats_.offline_encryptions;
  zeros_.push_back(std::move(zero));
  return true;
}

void ZeroPool::count_offline_time(Clock::time_point start) {
  const auto lock = lock_state();
  stats_.offline_seconds += std::chrono::duration<double>(Clock::now() - start).count();
}

void ZeroPool::fill(Job& job) {
  const auto start = Clock::now();
  const std::size_t missing = room();
  job.expect(missing);
  job.parallel_for(missing, [&](std::size_t) {
    add_one();
    job.advance(1);
  });
  count_offline_time(start);
}

FreshZero ZeroPool::take(std::size_t additions) const {
  auto lock = lock_state();
  stats_.additions += additions;
  if (zeros_.empty()) {
    ++stats_.misses;
    ++stats_.encryptions;
    lock.unlock();
    if (worker_) worker_->wake();
    return key_->encrypt_zero();
  }
  ++stats_.hits;
  FreshZero zero = std::move(zeros_.back());
  zeros_.pop_back();
  lock.unlock();
  if (worker_) worker_->wake();
  return zero;
}

std::unique_ptr<Ciphertext> ZeroPool::encrypt(const Message& message) const {
  return take(1).encrypt(*context().scheme, message);
}

void ZeroPool::close() {
  if (worker_) worker_->stop();
  std::vector<FreshZero> unused;  // freed after the lock is
  const auto lock = lock_state();
  capacity_ = 0;
  unused.swap(zeros_);
}

CacheStats ZeroPool::stats() const {
  const auto lock = lock_state();
  CacheStats stats = stats_;
  stats.available = zeros_.size();
  stats.bytes = zeros_.empty() ? 0 : zeros_.size() * zeros_.back().memory();
  return stats;
}

}  // namespace hecache
