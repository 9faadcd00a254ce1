// Numbers as balanced digits in base 2^32. A number of k digits has magnitude at most 2^(32k - 1)
// and each digit at most 2^31, so the digit count tells nothing of the sign.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "hecache/base/job.hpp"

namespace hecache {

inline constexpr unsigned kDigitBits = 32;
inline constexpr double kDigitBound = 0x1p31;

// Leaves the lowest digit of each value in `digit`, and what is above it in `rest`, which may be
// `values` itself.
void split_digit(std::span<std::int64_t> digit, std::span<std::int64_t> rest,
                 std::span<const std::int64_t> values);

// 10^decimals, for up to 22 decimals, where that is exact.
double power_of_ten(unsigned decimals);

struct FloatProfile {
  // The fewest places at which every value is the float nearest to a decimal of at most 15 digits.
  // Such a decimal is unique, and the float times 10^decimals rounds to its digits.
  std::optional<unsigned> decimals;
  bool has_nan = false;
  double largest = 0;  // magnitude, NaN apart
};

FloatProfile profile_floats(std::span<const double> values, Job& job);

}  // namespace hecache
