// Inversion of the cumulative distribution, in which every sample reads the whole table. It is a
// plain loop, which each kernel set's compiler flags vectorise.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace hecache::gaussian {

// A larger magnitude has probability under 2^-62.
inline constexpr std::size_t kLargest = 29;
inline constexpr unsigned kHalfBits = 31;
inline constexpr std::int32_t kHalfMask = 0x7fffffff;

// 2^62 times the probability of a magnitude above k, to within 1, for kGaussianDeviation. A double
// is too narrow to compute these, and not every platform has a wider type.
inline constexpr std::array<std::int64_t, kLargest> kTails = {
    4034947292193273282,
    2936775803024591243,
    1989114103752666399,
    1247874522271775642,
    722358471353036552,
    384655036568969341,
    187953804630399798,
    84105169886396408,
    34409721623316895,
    12854398236312970,
    4379888505611122,
    1359959509464344,
    384518543514933,
    98938826351561,
    23155120804596,
    4926810037897,
    952707020874,
    167373876571,
    26707324497,
    3869755761,
    509046042,
    60781646,
    6586598,
    647684,
    57786,
    4677,
    343,
    23,
    1,
};

// Entry k of `tails` is the high half, and entry kLargest + k the low half, of kTails[k]. Sample i
// comes from random[i] and random[count + i].
using Invert = void(std::int8_t* out, const std::int32_t* random, std::size_t count,
                    const std::int32_t* tails);
Invert invert_avx2;
Invert invert_avx512;

// Each file has its own copy, so that the linker cannot pick one with wider instructions.
namespace {

inline void invert(std::int8_t* __restrict out, const std::int32_t* random, std::size_t count,
                   const std::int32_t* tails) {
  for (std::size_t i = 0; i < count; ++i) {
    const std::int32_t high = random[i] & kHalfMask;
    const std::int32_t low = random[count + i] & kHalfMask;
    std::int32_t negated = 0;
#pragma GCC unroll 32
    for (std::size_t k = 0; k < kLargest; ++k) {
      const std::int32_t borrow = (low - tails[kLargest + k]) >> kHalfBits;
      negated += (high - tails[k] + borrow) >> kHalfBits;
    }
    const std::int32_t sign = random[i] >> kHalfBits;
    out[i] = static_cast<std::int8_t>((negated ^ sign) - sign);
  }
}

}  // namespace
}  // namespace hecache::gaussian
