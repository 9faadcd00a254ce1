// Weighted sums of BGV slots, with no evaluation key.
//
// With values as the coefficients of m(X) and weights as those of w(X), the constant coefficient of
// m(X) * w(1/X) is the weighted sum. So c1 is multiplied by w(1/X), while of c0 * w(1/X) only the
// constant coefficient is ever computed, and the result cannot be decrypted to anything but the
// sum.
#include <algorithm>
#include <array>
#include <utility>

#include "hecache/kernels/kernels.hpp"
#include "hecache/kernels/mask_product_sum.hpp"
#include "hecache/schemes/bgv/bgv.hpp"

namespace hecache::bgv {
namespace {

// Up to this many rows, adding a shifted copy of c1 for each is cheaper than a transform.
constexpr std::size_t kFewRows = 12;

bool are_ones(std::span<const std::int64_t> values) {
  std::int64_t others = 0;
  for (const std::int64_t value : values) others |= value ^ 1;
  return others == 0;
}

// The coefficients of w(1/X), since 1 / X^i = -X^(N - i) except at i = 0.
Buffer<std::int64_t> reversed(const Weights& weights, std::size_t size) {
  Buffer<std::int64_t> out(size);
  out.wipe();
  std::int64_t* coefficients = out.data();
  for (std::size_t k = 0; k < weights.slots.size(); ++k) {
    coefficients[(size - weights.slots[k]) & (size - 1)] = -weights.values[k];
  }
  out[0] = -out[0];
  return out;
}

class RingOperand final : public Operand {
 public:
  RingOperand(const Ring& ring, const rlwe::Ciphertext& ciphertext)
      : ring_(ring), ciphertext_(ciphertext) {}

  [[nodiscard]] const Polynomial& c0() const { return ciphertext_.c0; }
  [[nodiscard]] const std::vector<bool>& dropped() const { return ciphertext_.dropped; }
  [[nodiscard]] bool is_seeded() const { return ciphertext_.is_seeded(); }
  const Polynomial& c1() { return ciphertext_.mask(ring_, expanded_); }

  // The coefficients of c1 / X^shift.
  kernels::ConstResidues shifted(std::size_t limb, std::size_t shift) {
    if (unrolled_.empty()) unroll();
    return unrolled_.limb(limb).subspan(shift, ring_.size());
  }

 private:
  // c1 followed by -c1, since X^N = -1.
  void unroll() {
    unrolled_ = Polynomial(ring_.limbs(), 2 * ring_.size());
    for (std::size_t i = 0; i < ring_.limbs(); ++i) {
      const auto first = unrolled_.limb(i).first(ring_.size());
      std::ranges::copy(c1().limb(i), first.begin());
      kernels::inverse(first, ring_.tables(i));
      kernels::scale(unrolled_.limb(i).last(ring_.size()), first, ring_.prime(i).value() - 1,
                     ring_.prime(i));
    }
  }

  const Ring& ring_;
  const rlwe::Ciphertext& ciphertext_;
  Polynomial expanded_;
  Polynomial unrolled_;
};

// Sums with weights of 0 and 1, on a ring that is large enough for a kernels::Mask. Each ciphertext
// waits for the next, which can then be fetched from memory during the arithmetic.
class MaskedSum {
 public:
  explicit MaskedSum(const Ring& ring) : ring_(ring) {}

  [[nodiscard]] bool empty() const { return c1_.empty(); }

  // `bits` has one for each coefficient of the ring.
  void add(RingOperand& operand, std::vector<std::uint64_t> bits) {
    if (empty()) {
      for (std::size_t i = 0; i < ring_.limbs(); ++i) c1_.emplace_back(ring_.tables(i));
      c0_.resize(ring_.limbs());
    }
    add_waiting(operand.c1().limb(0));
    waiting_ = {&operand.c0(), &operand.c1(), std::move(bits)};
    // An expanded seed dies with its operand.
    if (operand.is_seeded()) add_waiting({});
  }

  // Adds the sum to one coefficient of c0, and to the transformed c1.
  void finish(Polynomial& c0, Polynomial& c1) {
    add_waiting({});
    for (std::size_t i = 0; i < ring_.limbs(); ++i) {
      c0.limb(i)[0] = ring_.prime(i).add(c0.limb(i)[0], c0_[i]);
      c1_[i].add_to(c1.limb(i));
    }
  }

 private:
  struct Waiting {
    const Polynomial* c0 = nullptr;
    const Polynomial* c1 = nullptr;
    std::vector<std::uint64_t> bits;
  };

  void add_waiting(kernels::ConstResidues upcoming) {
    const auto [c0, c1, bits] = std::exchange(waiting_, {});
    if (c0 == nullptr) return;
    const kernels::Mask mask = kernels::Mask::from_bits(bits);
    Buffer<std::uint64_t> scratch(ring_.size());
    for (std::size_t i = 0; i < ring_.limbs(); ++i) {
      const Modulus& q = ring_.prime(i);
      const kernels::ConstResidues next = i + 1 < ring_.limbs() ? c1->limb(i + 1) : upcoming;
      c1_[i].add(c1->limb(i), mask, scratch, {next, c0->limb(i)});
      c0_[i] = q.add(c0_[i], kernels::sum_selected(c0->limb(i), bits, q));
    }
  }

  const Ring& ring_;
  std::vector<std::uint64_t> c0_;  // for each prime
  std::vector<kernels::MaskProductSum> c1_;
  Waiting waiting_;
};

// Adds polynomials a few at a time, since memory delivers several streams faster than one.
class BatchedSum {
 public:
  explicit BatchedSum(const Ring& ring) : ring_(ring) {}

  [[nodiscard]] bool empty() const { return sum_.empty(); }

  // Unless the addend `lasts` until `finish`, it is read at once.
  void add(const Polynomial& addend, bool lasts) {
    if (empty()) sum_ = ring_.zero(ring_.size());
    if (!lasts) {
      ring_.add(sum_, addend);
      return;
    }
    waiting_[count_++] = &addend;
    if (count_ == kBatch) add_waiting();
  }

  Polynomial finish() {
    add_waiting();
    return std::move(sum_);
  }

 private:
  static constexpr std::size_t kBatch = 6;

  void add_waiting() {
    std::array<kernels::ConstResidues, kBatch> limbs;
    for (std::size_t i = 0; i < ring_.limbs(); ++i) {
      for (std::size_t k = 0; k < count_; ++k) limbs[k] = waiting_[k]->limb(i);
      kernels::add_all(sum_.limb(i), std::span(limbs).first(count_), ring_.prime(i));
    }
    count_ = 0;
  }

  const Ring& ring_;
  Polynomial sum_;
  std::array<const Polynomial*, kBatch> waiting_{};
  std::size_t count_ = 0;
};

class RingAccumulator final : public Accumulator {
 public:
  explicit RingAccumulator(const Scheme& scheme)
      : scheme_(scheme),
        ring_(scheme.ring()),
        c0_(ring_.zero(1)),
        whole_c0_(ring_),
        whole_c1_(ring_),
        masked_(ring_) {}

  void add(Operand& any, const Weights& weights) override {
    auto& operand = dynamic_cast<RingOperand&>(any);
    if (operand.dropped().empty()) {
      add_rows(operand, weights);
      return;
    }
    std::vector<std::uint32_t> slots;
    std::vector<std::int64_t> values;
    for (std::size_t k = 0; k < weights.slots.size(); ++k) {
      if (operand.dropped()[weights.slots[k]]) continue;
      slots.push_back(weights.slots[k]);
      values.push_back(weights.values[k]);
    }
    if (!slots.empty()) add_rows(operand, {slots, values});
  }

  void add_selected(Operand& any, const SlotBits& selected) override {
    auto& operand = dynamic_cast<RingOperand&>(any);
    const bool only_slot_zero = selected.count == 1 && selected.words[0] == 1;
    if (!takes_masks() || only_slot_zero || !operand.dropped().empty()) {
      Accumulator::add_selected(any, selected);
    } else if (selected.count == ring_.size()) {
      add_whole(operand);
    } else {
      std::vector<std::uint64_t> bits(selected.words.begin(), selected.words.end());
      bits.resize(ring_.size() / 64);
      masked_.add(operand, std::move(bits));
    }
  }

  std::vector<std::unique_ptr<Ciphertext>> finish(const Bounds& bounds) override {
    // `masked_` refers to this until it finishes.
    rlwe::Ciphertext added;
    if (!whole_c0_.empty()) {
      added.c0 = whole_c0_.finish();
      added.c1 = whole_c1_.finish();
      std::vector<std::uint32_t> slots(ring_.size());
      std::ranges::generate(slots, [next = 0U]() mutable { return next++; });
      const std::vector<std::int64_t> ones(ring_.size(), 1);
      RingOperand whole(ring_, added);
      add_many(whole, {slots, ones}, true);
    }
    if (!masked_.empty()) masked_.finish(c0_, started(c1_));
    if (!shifted_.empty()) {
      for (std::size_t i = 0; i < ring_.limbs(); ++i) {
        kernels::forward(shifted_.limb(i), ring_.tables(i));
      }
      ring_.add(started(c1_), shifted_);
    }
    auto sum = scheme_.blank(0);
    sum->bounds = bounds;
    sum->c0 = std::move(c0_);
    sum->c1 = std::move(started(c1_));
    std::vector<std::unique_ptr<Ciphertext>> out;
    out.push_back(std::move(sum));
    return out;
  }

 private:
  Polynomial& started(Polynomial& sum) const {
    if (sum.empty()) sum = ring_.zero(ring_.size());
    return sum;
  }

  [[nodiscard]] bool takes_masks() const { return ring_.size() >= kernels::Mask::kSmallestSize; }

  void add_rows(RingOperand& operand, const Weights& weights) {
    const bool ones = are_ones(weights.values);
    if (ones && weights.slots.size() == ring_.size()) {
      add_whole(operand);
    } else if (weights.slots.back() == 0) {
      add_scaled(operand.c1(), weights.values[0]);
      add_constant(operand.c0(), weights);
    } else if (weights.slots.size() <= kFewRows) {
      add_shifted(operand, weights);
      add_constant(operand.c0(), weights);
    } else {
      add_many(operand, weights, ones);
    }
  }

  void add_whole(RingOperand& operand) {
    whole_c0_.add(operand.c0(), true);
    whole_c1_.add(operand.c1(), !operand.is_seeded());
  }

  void add_many(RingOperand& operand, const Weights& weights, bool ones) {
    if (ones && takes_masks()) {
      std::vector<std::uint64_t> bits(ring_.size() / 64);
      // Slots ascend, so a word can be built in a register, with no wait for its last store.
      std::uint64_t word = 0;
      std::uint32_t last = 0;
      for (const std::uint32_t slot : weights.slots) {
        word = (word & sign_mask(std::uint64_t{slot ^ last} - 64)) | std::uint64_t{1}
                                                                         << (slot % 64);
        bits[slot / 64] = word;
        last = slot;
      }
      masked_.add(operand, std::move(bits));
    } else {
      add_product(operand.c0(), operand.c1(), weights);
      add_constant(operand.c0(), weights);
    }
  }

  void add_constant(const Polynomial& c0, const Weights& weights) {
    for (std::size_t i = 0; i < ring_.limbs(); ++i) {
      const Modulus& q = ring_.prime(i);
      const auto limb = c0.limb(i);
      // At most 2^15 terms below 2^32 * q, so a start of 2^47 * q keeps the total positive.
      Int128 total = (Int128{q.value()} << 47U) + c0_.limb(i)[0];
      for (std::size_t k = 0; k < weights.slots.size(); ++k) {
        total += Int128{weights.values[k]} * static_cast<std::int64_t>(limb[weights.slots[k]]);
      }
      c0_.limb(i)[0] = q.reduce(static_cast<Uint128>(total));
    }
  }

  void add_scaled(const Polynomial& c1, std::int64_t weight) {
    for (std::size_t i = 0; i < ring_.limbs(); ++i) {
      const Modulus& q = ring_.prime(i);
      kernels::scale_add(started(c1_).limb(i), c1.limb(i), q.lift(weight), q);
    }
  }

  void add_shifted(RingOperand& operand, const Weights& weights) {
    for (std::size_t i = 0; i < ring_.limbs(); ++i) {
      const Modulus& q = ring_.prime(i);
      const auto sum = started(shifted_).limb(i);
      std::array<kernels::ConstResidues, kFewRows> unweighted;
      std::size_t count = 0;
      for (std::size_t k = 0; k < weights.slots.size(); ++k) {
        const auto copy = operand.shifted(i, weights.slots[k]);
        if (weights.values[k] == 1) {
          unweighted[count++] = copy;
        } else {
          kernels::scale_add(sum, copy, q.lift(weights.values[k]), q);
        }
      }
      kernels::add_all(sum, std::span(unweighted).first(count), q);
    }
  }

  // Also fetches c0, for `add_constant`.
  void add_product(const Polynomial& c0, const Polynomial& c1, const Weights& weights) {
    const std::size_t size = ring_.size();
    Buffer<std::uint64_t> limb(size);
    const Buffer<std::int64_t> coefficients = reversed(weights, size);
    for (std::size_t i = 0; i < ring_.limbs(); ++i) {
      kernels::lift(limb, coefficients, std::uint64_t{1} << 32U, ring_.prime(i));
      kernels::forward(limb, ring_.tables(i), {c1.limb(i), c0.limb(i)});
      kernels::multiply_add(started(c1_).limb(i), c1.limb(i), limb, ring_.prime(i));
    }
  }

  const Scheme& scheme_;
  const Ring& ring_;
  Polynomial c0_;       // one coefficient
  Polynomial c1_;       // transformed
  Polynomial shifted_;  // more of c1, as coefficients
  // Ciphertexts whose every slot counts once are added up first, and weighted together.
  BatchedSum whole_c0_;
  BatchedSum whole_c1_;
  MaskedSum masked_;
};

}  // namespace

std::unique_ptr<Operand> Scheme::operand(const Ciphertext& ciphertext) const {
  return std::make_unique<RingOperand>(ring(), rlwe::cast(ciphertext));
}

std::unique_ptr<Accumulator> Scheme::accumulator() const {
  return std::make_unique<RingAccumulator>(*this);
}

}  // namespace hecache::bgv
