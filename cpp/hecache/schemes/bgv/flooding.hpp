// Noise flooding: the smudging lemma of Asharov and others (Eurocrypt 2012).
//
// Noise that is uniform on [-2^b, 2^b) is within a statistical distance of |v| / 2^(b + 1) of the
// same noise shifted by v, and the distances of several coefficients add up.
#pragma once

#include <cstddef>
#include <cstdint>

#include "hecache/random/generator.hpp"
#include "hecache/ring/ring.hpp"
#include "hecache/schemes/bounds.hpp"
#include "hecache/schemes/scheme.hpp"

namespace hecache::bgv {

inline constexpr unsigned kStatisticalBits = 40;

// The least b for which 2^b is 2^kStatisticalBits times all the noise that `count` coefficients can
// hold, if each is within the Bounds::noise `noise`.
unsigned flooding_bits(double noise, std::size_t count);

// A Bounds::noise that one sample of this width never passes. It holds for each slot alone, as that
// of a `correlated` ciphertext does.
double flooding_noise(unsigned bits);

// The most bits whose `flooding_noise` takes at most about half of the limit.
unsigned widest_flooding(const Bounds& limits);

// Whether the scheme is BGV, with room to flood a fresh ciphertext.
bool can_flood(const hecache::Scheme& scheme);

// `width` coefficients, each `factor` times an integer that is exactly uniform on
// [-2^bits, 2^bits). No branch or address depends on a sample.
SecretPolynomial sample_flooding(Generator& generator, const Ring& ring, std::size_t width,
                                 unsigned bits, std::uint64_t factor);

}  // namespace hecache::bgv
