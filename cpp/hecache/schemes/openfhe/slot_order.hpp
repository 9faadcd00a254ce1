// Slots are ordered by powers of five, so that X -> X^5 rotates them by one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace hecache::openfhe {

inline std::vector<std::uint32_t> powers_of_five(std::size_t count, std::size_t modulus) {
  std::vector<std::uint32_t> powers(count, 1);
  for (std::size_t j = 1; j < count; ++j) {
    powers[j] = static_cast<std::uint32_t>(std::size_t{5} * powers[j - 1] % modulus);
  }
  return powers;
}

// Of an index below `size`, which is a power of two.
inline std::uint32_t reverse_bits(std::uint32_t index, std::size_t size) {
  std::uint32_t reversed = 0;
  for (; size > 1; size /= 2, index /= 2) reversed = 2 * reversed + index % 2;
  return reversed;
}

}  // namespace hecache::openfhe
