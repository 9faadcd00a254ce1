// A store back into numbers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "hecache/base/job.hpp"
#include "hecache/columns/store.hpp"

namespace hecache {

// How many binary places the numbers decrypt to: none if they are exact.
unsigned fraction_bits(const Store& store);

// What is public about each number of a block.
struct BlockBounds {
  double error = 0;    // between its true and its decrypted value
  double largest = 0;  // magnitude of either
};
BlockBounds bounds_of(const Scheme& scheme, const Block& block);

// What a block's decrypted numbers are still to be divided by. It is 1, except for decimals under a
// CKKS key from OpenFHE.
std::uint64_t divisor_of(const Block& block);

// How many planes `decrypt_planes` fills.
std::size_t plane_count(const Store& store);

// `planes` holds plane_count(store) rows of store.size() entries. A number is the sum of its entry
// in row k times 2^(32k - fraction_bits(store)); entries may pass 32 bits, and stay below 2^62.
void decrypt_planes(const SecretKey& key, const Store& store, std::span<std::int64_t> planes,
                    Job& job);

}  // namespace hecache
