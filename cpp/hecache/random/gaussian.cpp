#include <array>
#include <cmath>
#include <cstdint>

#include "hecache/kernels/kernels.hpp"
#include "hecache/random/gaussian_loop.hpp"
#include "hecache/random/samplers.hpp"

namespace hecache {
namespace {

using gaussian::kHalfBits;
using gaussian::kLargest;

std::array<std::int32_t, 2 * kLargest> make_tails() {
  constexpr std::size_t kTerms = 2 * kLargest;
  constexpr long double kDeviation = kGaussianDeviation;
  std::array<long double, kTerms + 1> above{};
  for (std::size_t k = kTerms; k > 0; --k) {
    const long double x = static_cast<long double>(k) / kDeviation;
    above[k - 1] = above[k] + 2 * std::exp(-x * x / 2);
  }
  std::array<std::int32_t, 2 * kLargest> tails{};
  for (std::size_t k = 0; k < kLargest; ++k) {
    const long long tail = std::llround(std::ldexp(above[k] / (1 + above[0]), 2 * kHalfBits));
    tails[k] = static_cast<std::int32_t>(tail >> kHalfBits);
    tails[kLargest + k] = static_cast<std::int32_t>(tail & gaussian::kHalfMask);
  }
  return tails;
}

gaussian::Invert* inversion() {
#ifdef __x86_64__
  if (kernels::active_set() == "avx512") return gaussian::invert_avx512;
  if (kernels::active_set() == "avx2") return gaussian::invert_avx2;
#endif
  return gaussian::invert;
}

}  // namespace

SmallPolynomial sample_gaussian(Generator& generator, std::size_t size) {
  static const auto tails = make_tails();
  SecretBuffer<std::int32_t> random(2 * size);
  generator.fill(random.span());
  SmallPolynomial out(size);
  inversion()(out.data(), random.data(), size, tails.data());
  return out;
}

}  // namespace hecache
