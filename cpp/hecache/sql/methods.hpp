// The ways in which a database server can encrypt: afresh, or through a repaired cache with the
// default settings of its Python class. None of them starts a thread.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "hecache/caches/cache.hpp"

namespace hecache::sql {

enum class Method : std::uint8_t {
  kBgv,
  kCkks,
  kZeroPool,
  kRache,
  kAStreche,
  kFStreche,
  kSilca,
  kSilcaZ,
  kSmuche,
};

// The cache of a name such as "silca". Throws std::invalid_argument.
Method cache_named(std::string_view name);

// Throws std::invalid_argument for a secret key, and for a scheme that the method does not run on.
std::shared_ptr<const Key> read_public_key(Method method, Bytes data);

// The ciphertexts that a full cache holds.
struct CacheSize {
  std::size_t reused = 0;
  std::size_t buffers = 0;  // of single-use ones
  std::size_t length = 0;   // of each buffer
};

CacheSize default_size(Method method, const Key& key);

// An empty cache with buffers of this length, or null for a method that encrypts afresh.
std::unique_ptr<Cache> make_cache(Method method, const std::shared_ptr<const Key>& key,
                                  std::size_t length);

}  // namespace hecache::sql
