#include "hecache/kernels/symmetric.hpp"

#include <algorithm>
#include <initializer_list>
#include <stdexcept>

#include "hecache/kernels/dispatch.hpp"

namespace hecache::kernels {
namespace {

SymmetricDigits checked_digits(const Symmetric& w, const NttTables& tables,
                               std::initializer_list<ConstResidues> polynomials) {
  const std::size_t size = tables.size();
  if (2 * w.low.size() != size || 2 * w.high.size() != size ||
      std::ranges::any_of(polynomials, [&](ConstResidues each) { return each.size() != size; })) {
    throw std::invalid_argument("a polynomial does not have the size of its ring");
  }
  const Modulus& q = tables.modulus();
  return {w.low.data(), w.high.data(), as_factor(q.reduce(w.factor), q)};
}

}  // namespace

void add_symmetric(Residues sum, const Symmetric& w, const NttTables& tables) {
  const Modulus& q = tables.modulus();
  products_for(q).add_symmetric(sum.data(), checked_digits(w, tables, {sum}), sum.size(),
                                as_prime(q));
}

std::uint64_t multiply_symmetric_add(Residues sum, ConstResidues a, ConstResidues b,
                                     const Symmetric& w, const NttTables& tables, Residues scratch,
                                     ConstResidues upcoming) {
  const SymmetricDigits digits = checked_digits(w, tables, {sum, a, b, scratch});
  const KernelSet& set = current_set();
  const Modulus& q = tables.modulus();
  return q.reduce(products_for(q, set).multiply_symmetric_add(
      sum.data(), a.data(), b.data(), digits, scratch.data(), sum.size(), tables.half_twiddles(set),
      as_prime(q), upcoming.size() == sum.size() ? upcoming.data() : b.data()));
}

}  // namespace hecache::kernels
