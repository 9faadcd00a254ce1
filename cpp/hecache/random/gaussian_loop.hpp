// Inversion of the cumulative distribution, in which every sample reads the whole table. It is a
// plain loop, which each kernel set's compiler flags vectorise.
#pragma once

#include <cstddef>
#include <cstdint>

namespace hecache::gaussian {

// A larger magnitude has probability under 2^-62.
inline constexpr std::size_t kLargest = 29;
inline constexpr unsigned kHalfBits = 31;
inline constexpr std::int32_t kHalfMask = 0x7fffffff;

// Entry k of `tails` is the high half, and entry kLargest + k the low half, of 2^62 times the
// probability of a magnitude above k. Sample i comes from random[i] and random[count + i].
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
