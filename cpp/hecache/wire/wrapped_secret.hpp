// A random secret, encrypted under a public key as a few numbers. docs/formats/hidden-and-tokens.md
// has the format.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "hecache/base/buffer.hpp"
#include "hecache/base/bytes.hpp"
#include "hecache/schemes/keys.hpp"

namespace hecache::wire {

inline constexpr std::size_t kWrappedBytes = 32;

// Its first byte is 1 or 4. Throws std::invalid_argument if the key cannot carry the secret.
std::vector<std::byte> wrap_secret(const Key& key, Bytes secret);

// Throws CorruptDataError only for faults that anyone can see without the key. Any other gives no
// secret, and the caller must not let that be told from a wrong one.
std::optional<SecretBuffer<std::byte>> unwrap_secret(const SecretKey& key, Bytes wrapped);

}  // namespace hecache::wire
