// The distributions of ring encryption. Those that make secrets have no branch or table look-up
// that depends on the sample.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "hecache/base/buffer.hpp"
#include "hecache/kernels/modulus.hpp"
#include "hecache/random/generator.hpp"

namespace hecache {

using SmallPolynomial = SecretBuffer<std::int8_t>;

inline constexpr double kTernaryVariance = 2.0 / 3.0;
// A standard deviation of 3.24, where the security table assumes 3.19.
inline constexpr double kErrorVariance = 10.5;

// Uniform on {-1, 0, 1}: each pattern of 16 samples is as likely as any other, to within a factor
// of 1 + 2^-36. Sizes are multiples of 32.
SmallPolynomial sample_ternary(Generator& generator, std::size_t size);
// Centred binomial on [-21, 21].
SmallPolynomial sample_error(Generator& generator, std::size_t size);
// The discrete Gaussian of OpenFHE and of the security table, each probability within 2^-60.
inline constexpr double kGaussianDeviation = 3.19;
SmallPolynomial sample_gaussian(Generator& generator, std::size_t size);

// Uniform below q, for public values. Stored seeds are expanded with this, so it is part of the
// format: 64-bit words cut to q's length, then a further word for each reject, in order.
void sample_uniform(Generator& generator, std::span<std::uint64_t> out, const Modulus& q);

}  // namespace hecache
