// The signature of an SQL table's name and settings. docs/formats/sql-tables.md has the format.
#pragma once

#include <array>
#include <cstddef>

#include "hecache/base/buffer.hpp"
#include "hecache/base/bytes.hpp"
#include "hecache/schemes/keys.hpp"

namespace hecache {

// What the keys of signatures and of order indexes are derived from.
SecretBuffer<std::byte> table_secret(const SecretKey& key);

// HMAC-SHA-256 (RFC 2104), under a key that is derived from `key` for this purpose alone.
std::array<std::byte, 32> table_signature(const SecretKey& key, Bytes message);

}  // namespace hecache
