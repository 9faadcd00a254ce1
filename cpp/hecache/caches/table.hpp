#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <vector>

#include "hecache/base/job.hpp"
#include "hecache/caches/cache.hpp"

namespace hecache {

// Ciphertexts that are made once and reused for ever, so a forked child keeps them. No thread waits
// for another to make an entry, which leaves a child nothing to be stuck on.
class Table {
 public:
  using Maker = std::function<std::unique_ptr<Ciphertext>(std::size_t)>;

  // make(i) is one encryption. It is first called after construction, on any thread.
  Table(std::size_t size, Maker make);

  void fill(Job& job);
  // The first call makes every entry that is missing. Throws std::invalid_argument once closed.
  [[nodiscard]] std::shared_ptr<const Ciphertext> at(std::size_t index) const;
  // Each entry is wiped when its last user lets go.
  void close();
  [[nodiscard]] CacheStats stats() const;

 private:
  [[nodiscard]] std::shared_ptr<const Ciphertext> find(std::size_t index) const;
  void make(std::size_t index) const;

  std::size_t size_;
  Maker make_;
  mutable std::atomic<std::size_t> next_ = 0;  // shares out the work of a first use
  // Under process_mutex(). Closing empties `entries_`.
  mutable std::vector<std::shared_ptr<const Ciphertext>> entries_;
  mutable CacheStats stats_;
};

}  // namespace hecache
