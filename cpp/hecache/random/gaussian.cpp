// Inversion of the cumulative distribution, in which every sample reads the whole table.
#include <array>
#include <cmath>
#include <cstdint>

#include "hecache/random/samplers.hpp"

namespace hecache {
namespace {

// A larger magnitude has probability under 2^-62.
constexpr std::size_t kLargest = 29;
constexpr unsigned kHalfBits = 31;
constexpr std::int32_t kHalfMask = 0x7fffffff;

// Entry k is 2^62 times the probability of a magnitude above k, in halves that any vector unit can
// compare.
struct Tails {
  std::array<std::int32_t, kLargest> high;
  std::array<std::int32_t, kLargest> low;
};

Tails make_tails() {
  constexpr std::size_t kTerms = 2 * kLargest;
  constexpr long double kDeviation = kGaussianDeviation;
  std::array<long double, kTerms + 1> above{};
  for (std::size_t k = kTerms; k > 0; --k) {
    const long double x = static_cast<long double>(k) / kDeviation;
    above[k - 1] = above[k] + 2 * std::exp(-x * x / 2);
  }
  Tails tails{};
  for (std::size_t k = 0; k < kLargest; ++k) {
    const long long tail = std::llround(std::ldexp(above[k] / (1 + above[0]), 2 * kHalfBits));
    tails.high[k] = static_cast<std::int32_t>(tail >> kHalfBits);
    tails.low[k] = static_cast<std::int32_t>(tail & kHalfMask);
  }
  return tails;
}

}  // namespace

SmallPolynomial sample_gaussian(Generator& generator, std::size_t size) {
  static const Tails shared = make_tails();
  const Tails tails = shared;  // a local copy cannot alias the output, so the loop is vectorised
  SecretBuffer<std::int32_t> random(2 * size);
  generator.fill(random.span());
  SmallPolynomial out(size);
  const std::int32_t* words = random.data();
  std::int8_t* samples = out.data();
  for (std::size_t i = 0; i < size; ++i) {
    const std::int32_t high = words[i] & kHalfMask;
    const std::int32_t low = words[size + i] & kHalfMask;
    std::int32_t negated = 0;
#pragma GCC unroll 32
    for (std::size_t k = 0; k < kLargest; ++k) {
      const std::int32_t borrow = (low - tails.low[k]) >> kHalfBits;
      negated += (high - tails.high[k] + borrow) >> kHalfBits;
    }
    const std::int32_t sign = words[i] >> kHalfBits;
    samples[i] = static_cast<std::int8_t>((negated ^ sign) - sign);
  }
  return out;
}

}  // namespace hecache
