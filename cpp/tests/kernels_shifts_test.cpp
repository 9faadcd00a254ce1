#include <stdexcept>

#include "hecache/kernels/shifts.hpp"
#include "kernels_fixture.hpp"

namespace hecache::kernels::testing {
namespace {

class KernelShifts : public EverySet {
 protected:
  static constexpr std::size_t kSize = 4 * kShiftPadding;

  Vector padded_residues(const Modulus& q) {
    Vector padded = residues(kSize + kShiftPadding, q.value());
    pad_for_shifts(padded, q);
    return padded;
  }

  // The words wrap, so the result is known modulo q only while they do not overflow.
  void expect_sum(const std::vector<ShiftedCopy>& copies, const Modulus& q) {
    Vector sum = residues(kSize, q.value());
    Vector expected(kSize);
    for (std::size_t i = 0; i < kSize; ++i) {
      Int128 total = sum[i];
      for (const ShiftedCopy& copy : copies) {
        const std::size_t at = i + copy.shift;
        total += Int128{copy.padded[at % kSize]} * copy.weight * (at / kSize == 1 ? -1 : 1);
      }
      expected[i] = mod(total, q.value());
    }
    Guarded out(sum, random_() % 8);
    add_shifted(out.span(), copies, expected);
    for (std::uint64_t& word : out.span()) word = mod(static_cast<std::int64_t>(word), q.value());
    EXPECT_TRUE(out.holds(expected));
  }
};
HECACHE_FOR_EVERY_SET(KernelShifts);

TEST_P(KernelShifts, AddsACopyAtEveryShift) {
  const Modulus q(two_to(60) - 1);
  const Vector padded = padded_residues(q);
  for (std::uint32_t shift = 0; shift < 2 * kSize && !HasFailure(); ++shift) {
    expect_sum({{padded.data(), shift, 1}}, q);
    expect_sum({{padded.data(), shift, 7}}, q);
  }
}

TEST_P(KernelShifts, AddsAnyNumberInAnyOrder) {
  for (const auto& [bits, largest] : {std::pair{50U, 1U}, {50U, 150U}, {24U, UINT32_MAX}}) {
    const Modulus q(two_to(bits) - 1);
    const Vector sources[] = {padded_residues(q), padded_residues(q), padded_residues(q)};
    for (std::vector<ShiftedCopy> copies; copies.size() < 50;) {
      expect_sum(copies, q);
      const auto any_shift = static_cast<std::uint32_t>(random_() % (2 * kSize));
      const std::uint32_t shift = copies.size() % 5 == 4 ? copies[0].shift : any_shift;
      const auto weight = static_cast<std::uint32_t>(largest - random_() % largest);
      copies.push_back({sources[random_() % 3].data(), shift, weight});
    }
  }
}

TEST_P(KernelShifts, RefusesWhatDoesNotFit) {
  const Modulus q(65537);
  const Vector padded = padded_residues(q);
  Vector sum(kSize);
  const ShiftedCopy too_far[] = {{padded.data(), 2 * kSize, 1}};
  EXPECT_THROW(add_shifted(sum, too_far), std::invalid_argument);
  EXPECT_THROW(add_shifted(std::span(sum).subspan(1), {}), std::invalid_argument);
  EXPECT_THROW(pad_for_shifts(std::span(sum).first(kShiftPadding), q), std::invalid_argument);
}

}  // namespace
}  // namespace hecache::kernels::testing
