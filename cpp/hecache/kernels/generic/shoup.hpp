// Lazy integer arithmetic: Shoup's multiplication by a known factor, in the ranges of Harvey's
// "Faster arithmetic for number-theoretic transforms" (2014), and Barrett's for two unknowns.
#pragma once

#include "hecache/kernels/generic/lanes.hpp"
#include "hecache/kernels/kernel_set.hpp"

namespace hecache::kernels {
namespace {

// An arithmetic as transform.hpp describes it. A `Multiplier` has:
//   Simd
//   kBits                  the width of its operands
//   high(a, b)             floor(a * b / 2^kBits), less at most kShortfall, which is 0 or 2
//   low_sum(a, b, c, d)    (a * b + c * d) mod 2^kBits
// A tight value is below B = (2 + kShortfall) * q, and a loose one below 2B, which fits kBits.
template <class Multiplier>
class ShoupArithmetic {
 public:
  using Simd = typename Multiplier::Simd;
  using Words = typename Simd::Words;

  static constexpr unsigned kForwardPeriod = 1;
  static constexpr unsigned kInversePeriod = 1;

  static Factor encode(Factor factor, Prime /*q*/) {
    return {factor.value, factor.fraction >> kUnusedBits};
  }

  explicit ShoupArithmetic(Prime q)
      : q_(broadcast<Simd>(q.value)),
        minus_q_(broadcast<Simd>(0 - q.value)),
        bound_(broadcast<Simd>((2 + Multiplier::kShortfall) * q.value)),
        reciprocal_(broadcast<Simd>(q.reciprocal >> kUnusedBits)),
        headroom_(broadcast<Simd>(Multiplier::kBits - q.bits)) {}

  Words enter(Words residue) const { return residue; }
  Words leave(Words tight) const {
    if constexpr (Multiplier::kShortfall != 0) tight = Simd::reduce_once(tight, q_ + q_);
    return Simd::reduce_once(tight, q_);
  }
  Words tighten(Words loose) const { return Simd::reduce_once(loose, bound_); }

  Words sum(Words a, Words b) const { return a + b; }
  Words difference(Words a, Words b) const { return a + bound_ - b; }
  Words product(Words a, Words value, Words fraction) const {
    return Multiplier::low_sum(a, value, Multiplier::high(a, fraction), minus_q_);
  }

  Words enter_small(Words small) const { return small + q_; }
  Words scale_small(Words small, Words value) const { return small * value + q_; }
  Words add_small(Words tight, Words small, Words value) const {
    return tighten(tight + scale_small(small, value));
  }

  Words tight_product(Words a, Words b) const {
    // `top` is a * b / 2^(bits - 1). Each `high` costs the quotient less than 1 + kShortfall, and
    // the reciprocal less than 1/2, so the remainder is loose.
    const Words top = Multiplier::high(a << headroom_, b + b);
    return tighten(Multiplier::low_sum(a, b, Multiplier::high(top, reciprocal_), minus_q_));
  }
  Words keep(Words tight) const { return leave(tight); }
  Words kept_product(Words kept, Words residue) const { return tight_product(kept, residue); }
  Words tighten_sum(Words loose, Words tight) const { return tighten(tighten(loose) + tight); }
  Words multiply(Words a, Words b) const { return leave(tight_product(a, b)); }
  Words multiply_tight(Words a, Words b) const { return multiply(leave(a), b); }

  using Total = Words;
  void accumulate(Total& total, Words a, Words b) const {
    total = Simd::reduce_once(total + multiply(a, b), q_);
  }
  static Words residue_of(Total total) { return total; }

  // See mask.hpp. A tight value plus a residue is loose.
  static constexpr std::size_t kLazyProducts = 1;
  Words lazy_product(Words a, Words b) const { return multiply_tight(tighten(a), b); }

 private:
  static constexpr unsigned kUnusedBits = 64 - Multiplier::kBits;

  Words q_;
  Words minus_q_;
  Words bound_;
  Words reciprocal_;
  Words headroom_;
};

// 64-bit products in registers that have no instruction for the high half. It needs
// Simd::multiply_halves(a, b), the full product of the low 32 bits of each.
template <class Registers>
struct SplitMultiplier {
  using Simd = Registers;
  using Words = typename Simd::Words;

  static constexpr unsigned kBits = 64;
  static constexpr unsigned kShortfall = 2;  // the carries out of the low word are dropped

  static Words high(Words a, Words b) {
    return Simd::multiply_halves(a >> 32, b >> 32) + (Simd::multiply_halves(a >> 32, b) >> 32) +
           (Simd::multiply_halves(a, b >> 32) >> 32);
  }
  static Words low_sum(Words a, Words b, Words c, Words d) { return a * b + c * d; }
};

}  // namespace
}  // namespace hecache::kernels
