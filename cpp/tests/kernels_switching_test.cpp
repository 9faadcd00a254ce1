// The kernels of key switching.
#include <algorithm>
#include <functional>
#include <stdexcept>

#include "kernels_fixture.hpp"

namespace hecache::kernels::testing {
namespace {

class KernelSwitching : public EverySet {};
HECACHE_FOR_EVERY_SET(KernelSwitching);

std::vector<std::int64_t> reference_digits(const Vector& values, const Vector& uniform,
                                           const Vector& coins, unsigned bits, const Modulus& q) {
  const std::size_t digits = (q.bits() + bits - 1) / bits;
  const Int128 base = two_to(bits);
  std::vector<std::int64_t> out(digits * values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    Int128 rest = Int128{values[i]} - (values[i] + uniform[i] >= q.value() ? q.value() : 0);
    for (std::size_t k = 0; k + 1 < digits; ++k) {
      const Int128 remainder = mod(rest, two_to(bits));
      const Int128 digit =
          remainder - (remainder + (coins[i] >> (k * bits)) % base >= base ? base : 0);
      out[k * values.size() + i] = static_cast<std::int64_t>(digit);
      rest = (rest - digit) / base;
    }
    out[(digits - 1) * values.size() + i] = static_cast<std::int64_t>(rest);
  }
  return out;
}

TEST_P(KernelSwitching, CutsDigits) {
  for (const std::uint64_t value : boundary_moduli()) {
    const Modulus q(value);
    for (const unsigned bits : {1U, 2U, 17U, 25U, 30U, 59U, 60U}) {
      for (const std::size_t count : {0U, 1U, 7U, 8U, 37U}) {
        const Vector values = residues(count, value);
        const Vector uniform = residues(count, value);
        Vector coins(count, count == 7 ? ~std::uint64_t{0} : 0);
        if (count > 8) std::ranges::generate(coins, std::ref(random_));
        const auto expected = reference_digits(values, uniform, coins, bits, q);
        Guarded out(std::vector<std::int64_t>(expected.size()), count % 3);
        random_digits(out.span(), values, uniform, coins, bits, q);
        EXPECT_TRUE(out.holds(expected)) << value << " " << bits << " " << count;
        for (const std::int64_t digit : expected)
          ASSERT_LE(std::abs(digit), std::int64_t{1} << bits);
      }
    }
  }
}

// The noise bound of packing rests on this. Every choice of the coins is tried.
TEST_P(KernelSwitching, EveryDigitHasMeanZero) {
  const Modulus q(53);
  Vector uniform;
  Vector coins;
  for (std::uint64_t i = 0; i < 16 * q.value(); ++i) {
    uniform.push_back(i / 16);
    coins.push_back(i % 16);
  }
  std::vector<std::int64_t> digits(3 * coins.size());
  for (std::uint64_t x = 0; x < q.value(); ++x) {
    random_digits(digits, Vector(coins.size(), x), uniform, coins, 2, q);
    std::int64_t totals[3] = {};
    for (std::size_t i = 0; i < coins.size(); ++i) {
      Int128 whole = 0;
      for (std::size_t k = 3; k-- > 0;) {
        totals[k] += digits[k * coins.size() + i];
        whole = 4 * whole + digits[k * coins.size() + i];
      }
      ASSERT_EQ(mod(whole, q.value()), x);
    }
    for (const std::int64_t total : totals) EXPECT_EQ(total, 0) << x;
  }
}

TEST_P(KernelSwitching, AddsPairsOfProducts) {
  for (const std::uint64_t q : boundary_moduli()) {
    for (const std::size_t term_count : {0U, 1U, 2U, 3U, 4U, 5U, 6U, 13U}) {
      for (const std::size_t count : {0U, 3U, 8U, 133U}) {
        // Eight entries are all at the top of the range, where the totals are largest.
        const auto draw = [&] { return count == 8 ? Vector(count, q - 1) : residues(count, q); };
        Vector first = draw();
        Vector second = draw();
        Guarded first_out(first, 1);
        Guarded second_out(second, 2);
        std::vector<Vector> arrays(3 * term_count);
        std::ranges::generate(arrays, draw);
        std::vector<PairTerm> terms;
        for (std::size_t k = 0; k < arrays.size(); k += 3) {
          terms.push_back({arrays[k], arrays[k + 1], arrays[k + 2]});
          for (std::size_t i = 0; i < count; ++i) {
            first[i] = mod(Int128{arrays[k][i]} * arrays[k + 1][i] + first[i], q);
            second[i] = mod(Int128{arrays[k][i]} * arrays[k + 2][i] + second[i], q);
          }
        }
        multiply_add_pairs(first_out.span(), second_out.span(), terms, Modulus(q));
        EXPECT_TRUE(first_out.holds(first) && second_out.holds(second)) << q << " " << term_count;
      }
    }
  }
}

TEST_P(KernelSwitching, HalvesAButterfly) {
  for (const std::uint64_t q : boundary_moduli()) {
    for (const std::size_t count : kLengths) {
      const Vector x = residues(count, q);
      const Vector y = residues(count, q);
      const Vector w = residues(count, q);
      Vector sum;
      Vector difference;
      for (std::size_t i = 0; i < count; ++i) {
        const Int128 product = mod(Int128{y[i]} * w[i], q);
        sum.push_back(mod((x[i] + product) * (q / 2 + 1), q));
        difference.push_back(mod((x[i] - product) * (q / 2 + 1), q));
      }
      Guarded sum_out(Vector(count), 1);
      Guarded in_place(y, 3);
      half_butterfly(sum_out.span(), in_place.span(), x, in_place.span(), w, Modulus(q));
      EXPECT_TRUE(sum_out.holds(sum) && in_place.holds(difference)) << q << " " << count;
    }
  }
}

TEST_P(KernelSwitching, RefusesWrongShapes) {
  const Modulus q(53);
  Vector four(4);
  Vector other(4);
  const Vector five(5);
  std::vector<std::int64_t> digits(8);
  EXPECT_THROW(random_digits(digits, four, four, four, 2, q), std::invalid_argument);
  EXPECT_THROW(random_digits(digits, four, four, four, 0, q), std::invalid_argument);
  EXPECT_THROW(half_butterfly(four, other, four, other, five, q), std::invalid_argument);
  const std::vector<PairTerm> terms{{five, five, five}};
  EXPECT_THROW(multiply_add_pairs(four, other, terms, q), std::invalid_argument);
}

}  // namespace
}  // namespace hecache::kernels::testing
