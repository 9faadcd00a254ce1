#pragma once

#include <cstddef>
#include <vector>

#include "hecache/bigint/integer.hpp"

namespace hecache {

// Powers of one base from a table: the comb of Lim and Lee (CRYPTO 1994). Which entries are read
// depends on the exponent, so this does not hide it from a process that shares the caches.
class FixedBase {
 public:
  // Modulo low * high, where `high` divides `low`.
  FixedBase(const Integer& base, Integer low, Integer high, std::size_t exponent_bits);

  // The exponent is not negative, and has at most `exponent_bits` bits.
  [[nodiscard]] Integer power(const Integer& exponent) const;

 private:
  static constexpr std::size_t kCombs = 8;
  static constexpr std::size_t kMaxTeeth = 12;
  static constexpr std::size_t kMaxBytes = std::size_t{32} << 20U;

  // The residue first + second * low. Since low^2 is zero, a product needs no second * second, and
  // two short divisions in place of a long one.
  struct Digits {
    Integer first;
    Integer second;
  };
  [[nodiscard]] Digits multiply(const Digits& a, const Digits& b) const;

  Integer low_;
  Integer high_;
  std::size_t teeth_;
  std::size_t spacing_;  // in bits of the exponent, between one tooth and the next
  // Entry (comb << teeth) + mask is the product of base^(2^((comb * teeth + t) * spacing)) over
  // the bits t of the mask.
  std::vector<Digits> table_;
};

}  // namespace hecache
