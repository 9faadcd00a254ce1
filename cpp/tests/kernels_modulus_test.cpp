#include <stdexcept>

#include "kernels_fixture.hpp"

namespace hecache::kernels::testing {
namespace {

TEST(KernelModulus, RefusesEvenTinyAndHugeValues) {
  for (const std::uint64_t value : Vector{0, 1, 2, 4096, two_to(60), two_to(60) + 1, UINT64_MAX}) {
    EXPECT_THROW(Modulus{value}, std::invalid_argument) << value;
  }
}

TEST(KernelModulus, MatchesWideDivision) {
  std::mt19937_64 random = repeatable_random();
  for (const std::uint64_t value : boundary_moduli()) {
    SCOPED_TRACE(value);
    const Modulus q(value);
    EXPECT_EQ(value >> (q.bits() - 1), 1U);
    Vector words = {0, 1, value / 2, value - 1, value, two_to(63) - 1, two_to(63), UINT64_MAX};
    while (words.size() < 40) words.push_back(random());
    for (const std::uint64_t x : words) {
      const std::uint64_t a = x % value;
      ASSERT_EQ(q.lift(static_cast<std::int64_t>(x)), mod(static_cast<std::int64_t>(x), value));
      ASSERT_EQ(q.fraction(a), (Uint128{a} << 64) / value);
      for (const std::uint64_t y : words) {
        const std::uint64_t b = y % value;
        const Uint128 wide = Uint128{x} << 64 | y;
        ASSERT_EQ(q.reduce(wide), wide % value);
        ASSERT_EQ(q.add(a, b), mod(Int128{a} + b, value));
        ASSERT_EQ(q.subtract(a, b), mod(Int128{a} - b, value));
        ASSERT_EQ(q.multiply(a, b), mod(Int128{a} * b, value));
      }
    }
  }
}

TEST(KernelModulus, RaisesAndInverts) {
  EXPECT_EQ(Modulus(1001).power(0, 0), 1U);
  EXPECT_EQ(Modulus(1001).power(2, 10), 23U);
  for (const std::uint64_t prime : boundary_primes(2)) {
    const Modulus q(prime);
    for (const std::uint64_t a : Vector{1, 2, prime / 3, prime - 1}) {
      EXPECT_EQ(q.multiply(a, q.inverse(a)), 1U);
    }
  }
}

TEST(KernelModulus, TellsPrimesFromComposites) {
  for (std::uint64_t n = 3; n < 10000; n += 2) {
    bool prime = true;
    for (std::uint64_t d = 3; d * d <= n; d += 2) prime = prime && n % d != 0;
    ASSERT_EQ(Modulus(n).is_prime(), prime) << n;
  }
  EXPECT_TRUE(Modulus(two_to(60) - 93).is_prime());
  // Strong pseudoprimes to the first 4, 5, 6 and 8 prime bases.
  for (const std::uint64_t n : Vector{3215031751, 2152302898747, 3474749660383, 341550071728321}) {
    EXPECT_FALSE(Modulus(n).is_prime()) << n;
  }
}

}  // namespace
}  // namespace hecache::kernels::testing
