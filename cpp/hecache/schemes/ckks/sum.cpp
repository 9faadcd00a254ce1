// Weighted sums of CKKS slots, with no evaluation key.
//
// A product of polynomials multiplies their slots, and a constant coefficient is the mean of the
// slots. So c1 is multiplied by the encoding of n times the weights, while of c0 times it only the
// constant coefficient is ever computed, and the result cannot be decrypted to anything but the
// sum.
#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <utility>
#include <vector>

#include "hecache/kernels/kernels.hpp"
#include "hecache/kernels/symmetric.hpp"
#include "hecache/schemes/ckks/ckks.hpp"

namespace hecache::ckks {
namespace {

// Large weights take a coarser scale, which keeps the same share of error and saves room. Scales
// go in steps, so that most ciphertexts of a sum agree on one.
constexpr int kScaleStep = 8;

int weight_scale(const Scheme& scheme, const Norms& norms) {
  const int size = std::ilogb(std::clamp(norms.l2, 1.0, 0x1p32));
  return scheme.weight_bits() - size / kScaleStep * kScaleStep;
}

int slot_count_bits(const Scheme& scheme) { return std::countr_zero(scheme.slots()); }

// For weights at the scale 2^bits, whose own rounding adds `noise`.
Bounds weighted(const Bounds& bounds, const Norms& norms, int bits, double noise) {
  Bounds out{std::ldexp(bounds.value * norms.l1, bits), bounds.noise * norms.l2 + noise};
  if (bounds.error != 0) {
    // An error from before encryption may have the same sign in every slot.
    const double inherited = std::max(bounds.error - kErrorPerNoise * bounds.noise, 0.0);
    out.error = round_up(inherited * norms.l1 + kErrorPerNoise * out.noise);
  }
  return out;
}

Norms norms_of(std::span<const std::int64_t> weights) {
  double l1 = 0;
  double squares = 0;
  for (const std::int64_t weight : weights) {
    const auto real = static_cast<double>(weight);
    l1 += std::abs(real);
    squares += real * real;
  }
  // Unrounded, so that a ciphertext with no room to spare can still be taken once.
  if (l1 == 1) return {1, 1};
  return {round_up(l1), round_up(std::sqrt(squares))};
}

class SlotOperand final : public Operand {
 public:
  SlotOperand(const Ring& ring, const Ciphertext& source) : ciphertext(source), ring_(ring) {}

  const Polynomial& c1() { return ciphertext.mask(ring_, expanded_); }

  const Ciphertext& ciphertext;

 private:
  const Ring& ring_;
  Polynomial expanded_;
};

class SlotAccumulator final : public Accumulator {
 public:
  explicit SlotAccumulator(const Scheme& scheme) : scheme_(scheme), ring_(scheme.ring()) {}

  void add(Operand& any, const Weights& weights) override {
    auto& operand = dynamic_cast<SlotOperand&>(any);
    const Norms norms = norms_of(weights.values);
    const std::int64_t first = weights.values[0];
    if (operand.ciphertext.is_scalar()) {
      add_multiple(operand, first, norms);
    } else if (std::cmp_equal(std::ranges::count(weights.values, first), scheme_.slots())) {
      // Equal weights on all the slots encode to a constant, with no scale and no rounding.
      add_multiple(operand, first * static_cast<std::int64_t>(scheme_.slots()), norms);
    } else {
      add_product(operand, weights, norms);
    }
  }

  // Each ciphertext has its own bounds, since their scales differ.
  std::vector<std::unique_ptr<hecache::Ciphertext>> finish(const Bounds& /*bounds*/) override {
    for (auto& [kind, sum] : open_) full_.push_back(std::move(sum));
    return std::move(full_);
  }

 private:
  // The running sum of this scale, with `added` counted in its bounds.
  Ciphertext& sum_for(int scale_bits, const Bounds& added) {
    auto& sum = open_[{scale_bits, added.error == 0}];
    if (sum && (sum->bounds + added).load(scheme_.limits()) <= 1) {
      sum->bounds = sum->bounds + added;
      return *sum;
    }
    if (sum) full_.push_back(std::move(sum));
    sum = std::make_unique<Ciphertext>();
    sum->c0 = ring_.zero(1);
    sum->c1 = ring_.zero(ring_.size());
    sum->slots_are_coefficients = true;
    sum->scale_bits = scale_bits;
    sum->bounds = added;
    return *sum;
  }

  void add_multiple(SlotOperand& operand, std::int64_t factor, const Norms& norms) {
    const Ciphertext& source = operand.ciphertext;
    Ciphertext& sum = sum_for(source.scale_bits, weighted(source.bounds, norms, 0, 0));
    for (std::size_t i = 0; i < ring_.limbs(); ++i) {
      const Modulus& q = ring_.prime(i);
      kernels::scale_add(sum.c0.limb(i), source.c0.limb(i).first(1), q.lift(factor), q);
      kernels::scale_add(sum.c1.limb(i), operand.c1().limb(i), q.lift(factor), q);
    }
  }

  void add_product(SlotOperand& operand, const Weights& weights, const Norms& norms) {
    const Ciphertext& source = operand.ciphertext;
    const int bits = weight_scale(scheme_, norms);
    Encoding encoding =
        scheme_.encoder().encode(weights, norms.l2, bits + slot_count_bits(scheme_));
    Ciphertext& sum = sum_for(source.scale_bits + bits, scheme_.weigh(source, norms));
    Buffer<std::uint64_t> scratch(ring_.size());
    for (std::size_t i = 0; i < ring_.limbs(); ++i) {
      const Modulus& q = ring_.prime(i);
      const std::uint64_t constant = kernels::multiply_symmetric_add(
          sum.c1.limb(i), operand.c1().limb(i), source.c0.limb(i), encoding.modulo(q),
          ring_.tables(i), scratch, source.c0.limb(std::min(i + 1, ring_.limbs() - 1)));
      sum.c0.limb(i)[0] = q.add(sum.c0.limb(i)[0], constant);
    }
  }

  const Scheme& scheme_;
  const Ring& ring_;
  // By scale, and by whether they hold integers.
  std::map<std::pair<int, bool>, std::unique_ptr<Ciphertext>> open_;
  std::vector<std::unique_ptr<hecache::Ciphertext>> full_;
};

}  // namespace

Bounds Scheme::weigh(const hecache::Ciphertext& any, const Norms& norms) const {
  const Ciphertext& ciphertext = cast(any);
  const Bounds& bounds = ciphertext.bounds;
  if (ciphertext.is_scalar()) return weighted(bounds, norms, 0, 0);

  // By Cauchy and Schwarz, on the weights' rounding and the coefficients of c0 + c1*s.
  const int bits = weight_scale(*this, norms);
  const double rounding = std::sqrt(static_cast<double>(ring().size())) *
                          encoder_.coefficient_error(norms.l2, bits + slot_count_bits(*this));
  const double phase = std::ldexp(bounds.value, -ciphertext.scale_bits) + 2 * bounds.noise;
  return weighted(bounds, norms, bits, round_up(std::ldexp(rounding * phase, -bits)));
}

std::unique_ptr<Operand> Scheme::operand(const hecache::Ciphertext& ciphertext) const {
  return std::make_unique<SlotOperand>(ring(), cast(ciphertext));
}

std::unique_ptr<Accumulator> Scheme::accumulator() const {
  return std::make_unique<SlotAccumulator>(*this);
}

}  // namespace hecache::ckks
