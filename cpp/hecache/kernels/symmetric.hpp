// Polynomials with w(1/X) = w(X) modulo X^N + 1, which is to say w[N/2] = 0 and w[N - k] = -w[k].
// Half of the coefficients define one, and the second half of its transform is the first in
// reverse. The conventions of kernels.hpp hold, except that no two spans overlap.
#pragma once

#include <cstdint>
#include <span>

#include "hecache/kernels/kernels.hpp"

namespace hecache::kernels {

// Coefficient k is low[k] + factor * high[k], for k below N/2. Magnitudes are below q.
struct Symmetric {
  std::span<const std::int64_t> low;
  std::span<const std::int64_t> high;
  std::uint64_t factor;
};

// sum += w, as coefficients.
void add_symmetric(Residues sum, const Symmetric& w, const NttTables& tables);

// sum += a * forward(w). Returns the constant coefficient of b * w, where b is coefficients.
// `upcoming` is as in an Upcoming.
std::uint64_t multiply_symmetric_add(Residues sum, ConstResidues a, ConstResidues b,
                                     const Symmetric& w, const NttTables& tables, Residues scratch,
                                     ConstResidues upcoming = {});

}  // namespace hecache::kernels
