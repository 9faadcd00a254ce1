// Chooses the kernels for this CPU and a modulus, and puts arguments in their form. Private to this
// folder, and not for the files that are compiled for wider instructions.
#pragma once

#include <cstdint>

#include "hecache/kernels/kernel_set.hpp"
#include "hecache/kernels/modulus.hpp"

namespace hecache::kernels {

const KernelSet& current_set();

inline const ProductKernels& products_for(const Modulus& q, const KernelSet& set = current_set()) {
  return q.bits() <= kNarrowBits ? set.narrow : set.wide;
}

inline Prime as_prime(const Modulus& q) {
  return {q.value(), q.bits(), q.fraction(std::uint64_t{1} << (q.bits() - 1))};
}

inline Factor as_factor(std::uint64_t residue, const Modulus& q) {
  return {residue, q.fraction(residue)};
}

}  // namespace hecache::kernels
