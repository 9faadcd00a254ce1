#include "hecache/schemes/bgv/flooding.hpp"

#include <algorithm>
#include <cmath>

#include "hecache/kernels/kernels.hpp"
#include "hecache/schemes/bounds.hpp"
#include "hecache/schemes/rlwe/noise.hpp"

namespace hecache::bgv {

unsigned flooding_bits(double noise, std::size_t count) {
  const double total = round_up(rlwe::kTailFactor * noise * static_cast<double>(count));
  return kStatisticalBits + static_cast<unsigned>(std::ilogb(std::max(total, 0.5)) + 1);
}

double flooding_noise(unsigned bits) {
  return round_up(std::ldexp(1.0, static_cast<int>(bits)) / rlwe::kTailFactor);
}

unsigned widest_flooding(const Bounds& limits) {
  return static_cast<unsigned>(std::ilogb(rlwe::kTailFactor * limits.noise) - 1);
}

bool can_flood(const hecache::Scheme& scheme) {
  return scheme.tag() == SchemeTag::kBgv && flooding_bits(rlwe::public_key_noise(scheme.slots()),
                                                          1) <= widest_flooding(scheme.limits());
}

SecretPolynomial sample_flooding(Generator& generator, const Ring& ring, std::size_t width,
                                 unsigned bits, std::uint64_t factor) {
  // Below the usual primes, for which lifting is then quickest.
  constexpr unsigned kChunkBits = 48;
  SecretPolynomial out(ring.limbs(), width);
  out.set_zero();
  SecretBuffer<std::int64_t> chunk(width);
  SecretBuffer<std::uint64_t> lifted(width);
  // A sample is a two's complement number of bits + 1 bits, so only its top chunk has a sign.
  for (unsigned low = 0; low <= bits; low += kChunkBits) {
    generator.fill(chunk.span());
    if (bits - low < kChunkBits) {
      for (std::int64_t& word : chunk) word >>= 63 - (bits - low);
    } else {
      for (std::int64_t& word : chunk) word &= (std::int64_t{1} << kChunkBits) - 1;
    }
    for (std::size_t i = 0; i < ring.limbs(); ++i) {
      const Modulus& q = ring.prime(i);
      kernels::lift(lifted, chunk, std::uint64_t{1} << kChunkBits, q);
      kernels::scale_add(out.limb(i), lifted, q.multiply(q.reduce(factor), q.power(2, low)), q);
    }
  }
  return out;
}

}  // namespace hecache::bgv
