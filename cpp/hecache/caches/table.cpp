#include "hecache/caches/table.hpp"

#include <chrono>
#include <mutex>
#include <stdexcept>
#include <utility>

#include "hecache/base/fork.hpp"

namespace hecache {

Table::Table(std::size_t size, Maker maker)
    : size_(size), make_(std::move(maker)), entries_(size) {}

std::shared_ptr<const Ciphertext> Table::find(std::size_t index) const {
  const std::scoped_lock lock(process_mutex());
  if (entries_.size() != size_) throw std::invalid_argument("the cache is closed");
  return entries_.at(index);
}

void Table::make(std::size_t index) const {
  if (find(index)) return;
  const auto wipe = [](Ciphertext* entry) { std::unique_ptr<Ciphertext>(entry)->wipe(); };
  std::shared_ptr<Ciphertext> entry(make_(index).release(), wipe);
  const std::scoped_lock lock(process_mutex());  // released before a surplus entry is freed
  if (entries_.empty() || entries_[index]) return;
  ++stats_.available;
  ++stats_.offline_encryptions;
  stats_.bytes += entry->memory();
  entries_[index] = std::move(entry);
}

void Table::fill(Job& job) {
  const auto start = std::chrono::steady_clock::now();
  job.expect(size_);
  job.parallel_for(size_, [&](std::size_t index) {
    make(index);
    job.advance(1);
  });
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  const std::scoped_lock lock(process_mutex());
  stats_.offline_seconds += time.count();
}

std::shared_ptr<const Ciphertext> Table::at(std::size_t index) const {
  if (auto entry = find(index)) return entry;
  for (std::size_t i = next_++; i < size_; i = next_++) make(i);
  make(index);
  return find(index);
}

void Table::close() {
  std::vector<std::shared_ptr<const Ciphertext>> held;  // freed after the lock is
  const std::scoped_lock lock(process_mutex());
  held.swap(entries_);
  stats_.available = 0;
  stats_.bytes = 0;
}

CacheStats Table::stats() const {
  const std::scoped_lock lock(process_mutex());
  return stats_;
}

}  // namespace hecache
