#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "hecache/base/fork.hpp"
#include "hecache/base/job.hpp"
#include "hecache/caches/cache.hpp"
#include "hecache/caches/refill_worker.hpp"

namespace hecache {

// Circular buffers of secret ciphertexts, each handed out once. An empty buffer makes one afresh,
// and a forked child starts with none. `Item` is like FreshZero: it moves but does not copy, wipes
// itself, and has `forget` and `memory`.
template <class Item>
class SingleUseBuffers {
 public:
  // Makes an item for the buffer of this index, on any thread.
  using Make = std::function<Item(std::size_t)>;

  // With `refill`, a background thread keeps the buffers full from now on.
  SingleUseBuffers(std::size_t count, std::size_t length, bool refill, Make make)
      : make_(std::move(make)), length_(length), buffers_(count) {
    if (!refill) return;
    worker_ = std::make_unique<RefillWorker>([this] {
      const auto start = Clock::now();
      const bool added = add_one();
      if (added) count_offline_time(start);
      return added;
    });
    worker_->wake();
  }

  [[nodiscard]] Item take(std::size_t index) const {
    std::optional<Item> item = pop(index);
    if (worker_) worker_->wake();
    return item ? std::move(*item) : make_(index);
  }

  void fill(Job& job) {
    const auto start = Clock::now();
    const std::size_t missing = room();
    job.expect(missing);
    job.parallel_for(missing, [&](std::size_t) {
      add_one();
      job.advance(1);
    });
    count_offline_time(start);
  }

  void close() {
    if (worker_) worker_->stop();
    Buffers unused;  // freed after the lock is
    const auto lock = lock_state();
    length_ = 0;
    unused = std::exchange(buffers_, Buffers(buffers_.size()));
  }

  [[nodiscard]] CacheStats stats() const {
    const auto lock = lock_state();
    CacheStats stats = stats_;
    stats.encryptions = stats.misses;
    for (const Buffer& buffer : buffers_) {
      stats.available += buffer.items.size();
      if (!buffer.items.empty()) stats.bytes += buffer.items.size() * buffer.items[0].memory();
    }
    return stats;
  }

 private:
  using Clock = std::chrono::steady_clock;

  struct Buffer {
    [[nodiscard]] std::size_t expected() const { return items.size() + coming; }

    std::deque<Item> items;
    std::size_t coming = 0;  // being made now, so that threads choose different gaps
  };
  using Buffers = std::vector<Buffer>;

  // The only way to the state below. Items inherited through fork() are freed first.
  [[nodiscard]] std::unique_lock<std::mutex> lock_state() const {
    const std::uint64_t process = process_identity();
    std::unique_lock lock(process_mutex());
    if (process_ != process) {
      process_ = process;
      stats_ = {};
      Buffers inherited = std::exchange(buffers_, Buffers(buffers_.size()));
      lock.unlock();
      inherited.clear();
      lock.lock();
    }
    return lock;
  }

  [[nodiscard]] std::optional<Item> pop(std::size_t index) const {
    const auto lock = lock_state();
    std::deque<Item>& items = buffers_.at(index).items;
    ++(items.empty() ? stats_.misses : stats_.hits);
    if (items.empty()) return std::nullopt;
    std::optional<Item> item(std::move(items.front()));
    items.pop_front();
    return item;
  }

  [[nodiscard]] std::size_t room() const {
    const auto lock = lock_state();
    std::size_t room = 0;
    for (const Buffer& buffer : buffers_) room += length_ - buffer.items.size();
    return room;
  }

  // The buffer that most needs an item. A gap that another thread is filling still counts, so that
  // `fill` need not wait for the background thread to leave every buffer full.
  [[nodiscard]] std::optional<std::size_t> claim() {
    const auto lock = lock_state();
    const auto best = std::ranges::min_element(buffers_, {}, [this](const Buffer& buffer) {
      return std::pair(buffer.items.size() == length_, buffer.expected());
    });
    if (best->items.size() == length_) return std::nullopt;
    ++best->coming;
    return static_cast<std::size_t>(best - buffers_.begin());
  }

  // Under the lock. Closing has already dropped the claims.
  Buffer& release_claim(std::size_t index) {
    Buffer& buffer = buffers_[index];
    if (buffer.coming != 0) --buffer.coming;
    return buffer;
  }

  // Returns false if every buffer was full.
  bool add_one() {
    const auto index = claim();
    if (!index) return false;
    std::optional<Item> item;  // a surplus one is freed after the lock is
    try {
      item.emplace(make_(*index));
    } catch (...) {
      const auto lock = lock_state();
      release_claim(*index);
      throw;
    }
    const auto lock = lock_state();
    std::deque<Item>& items = release_claim(*index).items;
    if (items.size() == length_) return true;
    items.push_back(std::move(*item));
    ++stats_.offline_encryptions;
    return true;
  }

  void count_offline_time(Clock::time_point start) {
    const auto lock = lock_state();
    stats_.offline_seconds += std::chrono::duration<double>(Clock::now() - start).count();
  }

  Make make_;
  std::size_t length_;
  mutable std::uint64_t process_ = process_identity();
  mutable Buffers buffers_;
  mutable CacheStats stats_;
  // The parent will use these items, and each opens the ciphertext that is made from it.
  ForkHook forget_items_{[this] {
    for (Buffer& buffer : buffers_) {
      for (Item& item : buffer.items) item.forget();
    }
  }};
  std::unique_ptr<RefillWorker> worker_;  // last, so that it stops before the rest is destroyed
};

}  // namespace hecache
