#include <array>
#include <cstdint>

#include "hecache/kernels/kernels.hpp"
#include "hecache/random/gaussian_loop.hpp"
#include "hecache/random/samplers.hpp"

namespace hecache {
namespace {

using gaussian::kHalfBits;
using gaussian::kLargest;

constexpr auto kTailHalves = [] {
  std::array<std::int32_t, 2 * kLargest> halves{};
  for (std::size_t k = 0; k < kLargest; ++k) {
    halves[k] = static_cast<std::int32_t>(gaussian::kTails[k] >> kHalfBits);
    halves[kLargest + k] = static_cast<std::int32_t>(gaussian::kTails[k] & gaussian::kHalfMask);
  }
  return halves;
}();

gaussian::Invert* inversion() {
#ifdef __x86_64__
  if (kernels::active_set() == "avx512") return gaussian::invert_avx512;
  if (kernels::active_set() == "avx2") return gaussian::invert_avx2;
#endif
  return gaussian::invert;
}

}  // namespace

SmallPolynomial sample_gaussian(Generator& generator, std::size_t size) {
  SecretBuffer<std::int32_t> random(2 * size);
  generator.fill(random.span());
  SmallPolynomial out(size);
  inversion()(out.data(), random.data(), size, kTailHalves.data());
  return out;
}

}  // namespace hecache
