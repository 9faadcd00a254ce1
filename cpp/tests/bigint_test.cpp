#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <set>
#include <stdexcept>

#include "hecache/bigint/fixed_base.hpp"
#include "hecache/bigint/random.hpp"

namespace hecache::testing {
namespace {

TEST(Integer, RoundsDownAsPythonDoes) {
  EXPECT_TRUE(Integer(-7) / 2 == -4);
  EXPECT_TRUE(Integer(-8) / 2 == -4);
  EXPECT_TRUE(Integer(-7) % 5 == 3);
  EXPECT_TRUE(Integer(-7) >> 1 == -4);
  EXPECT_TRUE(Integer(-7).low_bits(4) == 9);
  EXPECT_TRUE(balanced_mod(3, 7) == 3);
  EXPECT_TRUE(balanced_mod(4, 7) == -3);
}

TEST(Integer, ThrowsWhereGmpWouldAbort) {
  EXPECT_THROW(Integer(1) / 0, std::domain_error);
  EXPECT_THROW(Integer(1) % 0, std::domain_error);
  EXPECT_THROW(power_mod(2, -1, 4), std::domain_error);
  EXPECT_THROW(secret_power_mod(2, 3, 4), std::domain_error);
  EXPECT_FALSE(inverse_mod(2, 4).has_value());
}

TEST(Integer, BytesAreLittleEndian) {
  const Integer value = (Integer(5) << 64) + 258;
  std::array<std::uint8_t, 11> bytes{};
  bytes.fill(0xFF);
  const auto field = std::as_writable_bytes(std::span(bytes));
  value.to_bytes(field);
  EXPECT_EQ(bytes, (std::array<std::uint8_t, 11>{2, 1, 0, 0, 0, 0, 0, 0, 5, 0, 0}));
  EXPECT_TRUE(Integer::from_bytes(field) == value);
  EXPECT_THROW(value.to_bytes(field.first(8)), std::length_error);
  EXPECT_FALSE(value.to_int64().has_value());
}

TEST(Integer, WipesWordsThatItNoLongerUses) {
  Integer value = (Integer(1) << 640) - 1;
  value -= value - 1;
  const std::span words(mpz_limbs_read(value.raw()), value.memory() / 8);
  ASSERT_GE(words.size(), 10U);
  value.wipe();
  EXPECT_TRUE(std::ranges::all_of(words, [](auto word) { return word == 0; }));
}

TEST(RandomIntegers, CoverTheirRangeAndNoMore) {
  Generator generator(Seed{});
  std::set<Integer> below;
  std::set<Integer> primes;
  std::size_t longest = 0;
  for (int i = 0; i < 200; ++i) {
    below.insert(random_below(generator, 5));
    primes.insert(random_prime(generator, 8, PrimeForm::kBlumFactor));
    longest = std::max(longest, random_bits(generator, 70).bits());
  }
  EXPECT_TRUE(below == (std::set<Integer>{0, 1, 2, 3, 4}));
  EXPECT_TRUE(primes == (std::set<Integer>{199, 211, 223, 227, 239, 251}));
  EXPECT_EQ(longest, 70U);
}

// Any power of the base decrypts as well as the right one, so round trips cannot check this.
TEST(FixedBase, UsesEveryBitOfTheExponent) {
  Generator generator(Seed{});
  const Integer prime = random_prime(generator, 80);
  const Integer modulus = power(prime, 3);
  const Integer base = random_below(generator, modulus);
  const FixedBase table(base, prime * prime, prime, 1025);
  for (const Integer& exponent :
       {Integer(0), (Integer(1) << 1025) - 1, random_bits(generator, 1025)}) {
    EXPECT_TRUE(table.power(exponent) == power_mod(base, exponent, modulus));
  }
  EXPECT_THROW((void)table.power(Integer(1) << 2000), std::domain_error);
}

}  // namespace
}  // namespace hecache::testing
