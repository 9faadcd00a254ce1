#pragma once

#include <cstddef>

#include "hecache/base/job.hpp"
#include "hecache/schemes/keys.hpp"

namespace hecache {

struct CacheStats {
  std::size_t available = 0;  // ciphertexts held now
  std::size_t bytes = 0;      // their memory
  std::size_t hits = 0;       // ciphertexts taken from the cache
  std::size_t misses = 0;     // ciphertexts made afresh because it was empty
  double offline_seconds = 0;
  std::size_t additions = 0;        // online, of a ciphertext or a plaintext
  std::size_t multiplications = 0;  // online, by a clear integer
  std::size_t encryptions = 0;      // online
  std::size_t offline_encryptions = 0;

  CacheStats& operator+=(const CacheStats& other) {
    available += other.available;
    bytes += other.bytes;
    hits += other.hits;
    misses += other.misses;
    offline_seconds += other.offline_seconds;
    additions += other.additions;
    multiplications += other.multiplications;
    encryptions += other.encryptions;
    offline_encryptions += other.offline_encryptions;
    return *this;
  }
};

// An encrypter that does part of its work ahead of time.
class Cache : public Encrypter {
 public:
  // Does all the work that can be done ahead.
  virtual void fill(Job& job) = 0;
  // Stops background work and wipes what is held.
  virtual void close() = 0;
  [[nodiscard]] virtual CacheStats stats() const = 0;
};

}  // namespace hecache
