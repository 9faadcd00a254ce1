#pragma once

#include <cstddef>
#include <vector>

#include "hecache/bigint/integer.hpp"

namespace hecache {

// Powers of one base from a table: the comb of Lim and Lee (CRYPTO 1994). Which entries are read
// depends on the exponent, so this does not hide it from a process that shares the caches.
class FixedBase {
 public:
  FixedBase(const Integer& base, Integer modulus, std::size_t exponent_bits);

  // The exponent is not negative, and has at most `exponent_bits` bits.
  [[nodiscard]] Integer power(const Integer& exponent) const;

 private:
  static constexpr std::size_t kCombs = 8;
  static constexpr std::size_t kMaxTeeth = 12;
  static constexpr std::size_t kMaxBytes = std::size_t{32} << 20U;

  Integer modulus_;
  std::size_t teeth_;
  std::size_t spacing_;  // in bits of the exponent, between one tooth and the next
  // Entry (comb << teeth) + mask is the product of base^(2^((comb * teeth + t) * spacing)) over
  // the bits t of the mask.
  std::vector<Integer> table_;
};

}  // namespace hecache
