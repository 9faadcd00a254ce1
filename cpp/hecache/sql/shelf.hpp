// The parsed keys and the caches that a server's connections share. They outlast a statement, so
// that one statement can fill a cache and a single-row INSERT can draw on it.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "hecache/sql/methods.hpp"

namespace hecache::sql {

// One method under one key. Threads may share it.
class ShelfEntry {
 public:
  // Any user of the server can call the functions, so all entries together stay within this.
  static constexpr std::size_t kMostBytes = std::size_t{1} << 30U;

  // `memory` is that of the full cache, and counts as reserved while the entry lasts.
  ShelfEntry(Method method, std::string_view key_bytes, std::shared_ptr<const Key> key,
             std::size_t length, std::size_t memory);
  ShelfEntry(const ShelfEntry&) = delete;
  ShelfEntry& operator=(const ShelfEntry&) = delete;
  ~ShelfEntry();

  // Comparing every byte takes microseconds, and an id alone could be put on another key.
  [[nodiscard]] bool matches(Method method, std::string_view key_bytes) const {
    return method == method_ && key_bytes == key_bytes_;
  }
  [[nodiscard]] std::size_t length() const { return length_; }
  [[nodiscard]] const Encrypter& encrypter() const;
  // For a cache. Works on the calling thread, and returns how many ciphertexts it made.
  std::size_t fill();

 private:
  Method method_;
  std::string key_bytes_;
  std::shared_ptr<const Key> key_;
  std::unique_ptr<Cache> cache_;
  std::size_t length_;
  std::size_t memory_;
};

// Makes the entry if there is none, or if `length` is given and differs. To make room it drops the
// idle entries that were used longest ago, and throws CapacityError if that is not enough.
std::shared_ptr<ShelfEntry> from_shelf(Method method, std::string_view key_bytes,
                                       std::optional<std::size_t> length = {});

// Returns how many entries there were. Each is wiped when its last statement ends.
std::size_t clear_shelf();

}  // namespace hecache::sql
