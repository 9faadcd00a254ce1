// A store back into numbers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "hecache/base/job.hpp"
#include "hecache/columns/store.hpp"

namespace hecache {

// How many planes `decrypt_planes` fills.
std::size_t plane_count(const Store& store);

// `planes` holds plane_count(store) rows of store.size() entries. A number is the sum of its entry
// in row k times 2^(32k); entries may pass 32 bits, and stay below 2^62.
void decrypt_planes(const SecretKey& key, const Store& store, std::span<std::int64_t> planes,
                    Job& job);

}  // namespace hecache
