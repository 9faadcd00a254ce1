// The noise model of ring encryption.
//
// A ciphertext's noise is a polynomial v. Its bound is a number b such that, for every clear w, the
// inner product <v, w> is sub-Gaussian with parameter b * |w|_2. The randomness is that of
// encryption alone, so the bound holds key by key rather than on average over keys.
#pragma once

#include <cmath>
#include <cstddef>

#include "hecache/random/samplers.hpp"

namespace hecache::rlwe {

// A sub-Gaussian variable passes 14.5 times its parameter with probability 2 * exp(-14.5^2 / 2),
// which is 2^-150, or 2^-135 over the coefficients of the largest ring.
inline constexpr double kTailFactor = 14.5;

// Multiplying by a polynomial p stretches a vector by at most the largest |p(z)| over the roots z
// of X^N + 1. For a key's secret and its error, |p(z)|^2 passes c * N * variance with probability
// at most c * exp(1 - c) (Chernoff). At c = 110 that is 2^-135 over both and all roots.
inline constexpr double kKeySpread = 110;

// v = e.
inline double secret_key_noise() { return std::sqrt(kErrorVariance); }

// v = e * u + e0 + s * e1, where the key holds e and s. Ternary and binomial samples are
// sub-Gaussian with their own variance. Where e and s are sums over several parties, those add up.
inline double public_key_noise(std::size_t ring_size, std::size_t parties = 1) {
  const double product =
      kKeySpread * static_cast<double>(ring_size * parties) * kErrorVariance * kTernaryVariance;
  return std::sqrt(2 * product + kErrorVariance);
}

}  // namespace hecache::rlwe
