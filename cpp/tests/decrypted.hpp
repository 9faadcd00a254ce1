#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "hecache/columns/decrypt.hpp"

namespace hecache::testing {

// Modulo 2^128, which every expected total fits.
inline std::vector<Int128> numbers_in(const SecretKey& key, const Store& store) {
  std::vector<std::int64_t> planes(plane_count(store) * store.size());
  Job job;
  decrypt_planes(key, store, planes, job);
  std::vector<Int128> out(store.size());
  for (std::size_t i = 0; i < std::min(planes.size(), 4 * out.size()); ++i) {
    Int128& total = out[i % out.size()];
    total = Int128(Uint128(total) + (Uint128(Int128{planes[i]}) << (32 * (i / out.size()))));
  }
  return out;
}

}  // namespace hecache::testing
