// Copies of ring ciphertexts, and their products with a clear integer.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "hecache/kernels/kernels.hpp"
#include "hecache/schemes/rlwe/ciphertext.hpp"

namespace hecache::rlwe {

inline Polynomial copy_of(const Polynomial& source) {
  if (source.empty()) return {};
  Polynomial out(source.limbs(), source.width());
  for (std::size_t i = 0; i < out.limbs(); ++i) {
    std::ranges::copy(source.limb(i), out.limb(i).begin());
  }
  return out;
}

inline void copy_into(Ciphertext& out, const Ciphertext& source) {
  out.c0 = copy_of(source.c0);
  out.c1 = copy_of(source.c1);
  out.seed = source.seed;
  out.seeds = source.seeds;
  out.dropped = source.dropped;
  out.slots_are_coefficients = source.slots_are_coefficients;
  out.correlated = source.correlated;
  out.bounds = source.bounds;
}

// The bounds are the caller's to update.
inline void multiply_polynomials(const Ring& ring, Ciphertext& ciphertext, std::int64_t factor) {
  ciphertext.expand_seed(ring);
  for (std::size_t i = 0; i < ring.limbs(); ++i) {
    const Modulus& q = ring.prime(i);
    kernels::scale(ciphertext.c0.limb(i), ciphertext.c0.limb(i), q.lift(factor), q);
    kernels::scale(ciphertext.c1.limb(i), ciphertext.c1.limb(i), q.lift(factor), q);
  }
}

}  // namespace hecache::rlwe
