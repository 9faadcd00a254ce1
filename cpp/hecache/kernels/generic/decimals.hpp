// From floating point to fixed point. It needs Simd::Reals, the matching vector of doubles, and
// Simd::max of two. Comparing vectors gives masks, and never a branch.
#pragma once

#include "hecache/kernels/generic/lanes.hpp"
#include "hecache/kernels/kernel_set.hpp"

namespace hecache::kernels {
namespace {

// Doubles near 1.5 * 2^52 are one apart. So adding this to a magnitude of at most 2^51 rounds it to
// an integer, which is then the difference between the bits of the sum and of this.
constexpr double kRounder = 0x1.8p52;
constexpr std::uint64_t kRounderBits = 0x4338'0000'0000'0000;

template <class Simd>
class Decimals {
 public:
  [[gnu::flatten]] static DecimalScan scan(const double* values, std::size_t count, double factor) {
    Words exact = ~Words{};
    Words numbers = ~Words{};
    Reals largest{};
    for_each_block<Simd>(count, [&](auto block) {
      const Words bits = block.read(values);
      const Words is_number = number_mask(bits);
      // Rounding is symmetric, so the sign can go; and 0 stands in for NaN.
      const auto x = reinterpret<Reals>(bits & is_number & INT64_MAX);
      const Reals rounded = (x * factor + kRounder) - kRounder;
      exact &= reinterpret<Words>(rounded / factor == x);
      numbers &= is_number;
      largest = Simd::max(largest, x);
    });
    Reals overall{};
    for (std::size_t i = 0; i < Simd::kWidth; ++i) {
      overall = Simd::max(overall, Reals{} + largest[i]);
    }
    return {all_negative<Simd>(exact), !all_negative<Simd>(numbers), overall[0]};
  }

  [[gnu::flatten]] static void round_scaled(std::int64_t* out, const double* values,
                                            std::size_t count, double factor) {
    for_each_block<Simd>(count, [&](auto block) {
      const Words bits = block.read(values);
      const Reals shifted = reinterpret<Reals>(bits) * factor + kRounder;
      block.write(out, (reinterpret<Words>(shifted) - kRounderBits) & number_mask(bits));
    });
  }

 private:
  using Words = typename Simd::Words;
  using Reals = typename Simd::Reals;

  // NaN alone differs from itself.
  static Words number_mask(Words bits) {
    return reinterpret<Words>(reinterpret<Reals>(bits) == reinterpret<Reals>(bits));
  }
};

}  // namespace
}  // namespace hecache::kernels
