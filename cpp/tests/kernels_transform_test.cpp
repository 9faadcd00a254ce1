#include <algorithm>
#include <stdexcept>
#include <utility>

#include "hecache/kernels/mask_product_sum.hpp"
#include "kernels_fixture.hpp"

namespace hecache::kernels::testing {
namespace {

// The point at which entry `index` of a transform evaluates its polynomial.
std::uint64_t point(std::size_t index, const NttTables& tables) {
  std::size_t reversed = 0;
  for (std::size_t bit = 1; bit < tables.size(); bit *= 2) {
    reversed = 2 * reversed + ((index & bit) != 0 ? 1 : 0);
  }
  return tables.modulus().power(tables.root(), 2 * reversed + 1);
}

std::uint64_t evaluate(const Vector& polynomial, std::uint64_t x, std::uint64_t q) {
  std::uint64_t value = 0;
  for (std::size_t i = polynomial.size(); i-- > 0;) {
    value = mod(Int128{value} * x + polynomial[i], q);
  }
  return value;
}

// Takes a polynomial modulo X^n - root^exponent to its remainders by the two factors of that, and
// so on down to its values. powers[i] is root^i.
void split(Residues values, std::size_t exponent, const Vector& powers, std::uint64_t q) {
  const std::size_t half = values.size() / 2;
  if (half == 0) return;
  for (std::size_t i = 0; i < half; ++i) {
    const std::uint64_t product = mod(Int128{values[half + i]} * powers[exponent / 2], q);
    values[half + i] = (values[i] + q - product) % q;
    values[i] = (values[i] + product) % q;
  }
  split(values.first(half), exponent / 2, powers, q);
  split(values.last(half), exponent / 2 + powers.size(), powers, q);
}

Vector reference_forward(Vector values, const NttTables& tables) {
  const std::uint64_t q = tables.modulus().value();
  Vector powers = {1};
  while (powers.size() < tables.size()) {
    powers.push_back(mod(Int128{powers.back()} * tables.root(), q));
  }
  split(values, tables.size(), powers, q);
  return values;
}

NttTables tables_for(std::size_t size, std::uint64_t prime) {
  return {size, Modulus(prime), smallest_root(size, Modulus(prime))};
}

class KernelTransform : public EverySet {
 protected:
  void expect_both_ways(const Vector& polynomial, const Vector& values, const NttTables& tables) {
    Guarded buffer(polynomial, random_() % 8);
    forward(buffer.span(), tables);
    EXPECT_TRUE(buffer.holds(values));
    inverse(buffer.span(), tables);
    EXPECT_TRUE(buffer.holds(polynomial));
  }
};
HECACHE_FOR_EVERY_SET(KernelTransform);

TEST_P(KernelTransform, EvaluatesAtOddPowersOfTheRoot) {
  for (const std::uint64_t q : Vector{12289, prime_near(50, -2048), prime_near(60, -2048)}) {
    const NttTables tables = tables_for(1024, q);
    const Vector polynomial = residues(1024, q);
    Vector values(1024);
    for (std::size_t i = 0; i < 1024; ++i) values[i] = evaluate(polynomial, point(i, tables), q);
    expect_both_ways(polynomial, values, tables);
  }
}

TEST_P(KernelTransform, MatchesTheReferenceAtEverySizeAndBoundary) {
  for (std::size_t size = 1024; size <= 32768; size *= 2) {
    Vector primes = boundary_primes(static_cast<std::int64_t>(2 * size));
    primes.push_back(65537);
    for (const std::uint64_t q : primes) {
      SCOPED_TRACE(std::to_string(size) + " modulo " + std::to_string(q));
      const NttTables tables = tables_for(size, q);
      const Vector polynomial = residues(size, q);
      expect_both_ways(polynomial, reference_forward(polynomial, tables), tables);
    }
  }
}

// Constant runs make the unreduced sums of one layer after another grow as fast as they can.
TEST_P(KernelTransform, SurvivesTheLargestLazySums) {
  for (const std::size_t size : {1024U, 4096U, 8192U}) {
    for (const std::uint64_t q : {prime_near(50, -16384), prime_near(60, -16384)}) {
      const NttTables tables = tables_for(size, q);
      for (std::size_t run = 1; run <= size; run *= 2) {
        for (const std::uint64_t level : {q - 1, q / 2}) {
          Vector pattern(size);
          for (std::size_t i = 0; i < size; ++i) pattern[i] = (i & run) == 0 ? level : q - level;
          expect_both_ways(pattern, reference_forward(pattern, tables), tables);
          Vector polynomial = pattern;
          inverse(polynomial, tables);
          EXPECT_TRUE(reference_forward(polynomial, tables) == pattern);
        }
      }
      expect_both_ways(Vector(size), Vector(size), tables);
    }
  }
}

TEST_P(KernelTransform, MultipliesByAMask) {
  for (std::size_t size = Mask::kSmallestSize; size <= 32768; size *= 2) {
    for (const std::uint64_t q : {two_to(16) + 1, prime_near(50, -65536), prime_near(60, -65536)}) {
      const NttTables tables = tables_for(size, q);
      for (const std::uint64_t quarters : Vector{0, 2, 4}) {
        SCOPED_TRACE(std::to_string(size) + " modulo " + std::to_string(q));
        std::vector<std::uint32_t> exponents;
        Vector polynomial(size);
        for (std::uint32_t i = 0; i < size; ++i) {
          if (random_() % 4 >= quarters) continue;
          exponents.push_back(i);
          polynomial[(size - i) % size] = i == 0 ? 1 : q - 1;
        }
        const Vector values = reference_forward(polynomial, tables);
        const Vector factors = residues(size, q);
        Vector expected = residues(size, q);
        Guarded sum(expected, random_() % 8);
        for (std::size_t i = 0; i < size; ++i) {
          expected[i] = mod(Int128{values[i]} * factors[i] + expected[i], q);
        }
        Vector scratch(size);
        multiply_add(sum.span(), factors, Mask(exponents, size), tables, scratch);
        EXPECT_TRUE(sum.holds(expected)) << quarters << " quarters";
      }
    }
  }
}

TEST_P(KernelTransform, AddsUpProductsWithMasks) {
  for (const std::size_t size : {Mask::kSmallestSize, std::size_t{4096}, std::size_t{16384}}) {
    for (const std::uint64_t q : {two_to(16) + 1, prime_near(50, -65536), prime_near(60, -65536)}) {
      SCOPED_TRACE(std::to_string(size) + " modulo " + std::to_string(q));
      const NttTables tables = tables_for(size, q);
      Vector expected = residues(size, q);
      Guarded sum(expected, random_() % 8);
      MaskProductSum products(tables);
      Vector scratch(size);
      for (const std::uint64_t quarters : Vector{0, 1, 4}) {
        Vector bits(size / 64);
        Vector polynomial(size);
        for (std::size_t i = 0; i < size; ++i) {
          if (random_() % 4 >= quarters) continue;
          bits[i / 64] |= two_to(i % 64);
          polynomial[(size - i) % size] = i == 0 ? 1 : q - 1;
        }
        const Vector values = reference_forward(polynomial, tables);
        const Vector factors = residues(size, q);
        // Equal products never cancel, so an unreduced sum grows as fast as it can.
        constexpr int kRepeats = 19;
        for (int k = 0; k < kRepeats; ++k) products.add(factors, Mask::from_bits(bits), scratch);
        for (std::size_t i = 0; i < size; ++i) {
          expected[i] = mod(Int128{values[i]} * factors[i] * kRepeats + expected[i], q);
        }
      }
      products.add_to(sum.span());
      EXPECT_TRUE(sum.holds(expected));
    }
  }
}

TEST_P(KernelTransform, SumsSelectedValues) {
  for (const std::uint64_t q : {std::uint64_t{3}, two_to(50) - 1, two_to(60) - 1}) {
    for (const std::size_t count : Vector{0, 1, 63, 64, 65, 523, 4096}) {
      for (const bool largest : {false, true}) {
        const Vector values = largest ? Vector(count, q - 1) : residues(count, q);
        Vector bits(count / 64 + 1);
        for (auto& word : bits) word = largest ? UINT64_MAX : random_();
        Int128 expected = 0;
        for (std::size_t i = 0; i < count; ++i) {
          if ((bits[i / 64] >> (i % 64) & 1U) != 0) expected += values[i];
        }
        EXPECT_EQ(sum_selected(values, bits, Modulus(q)), mod(expected, q)) << count;
      }
    }
  }
  EXPECT_THROW(sum_selected(Vector(65), Vector(1), Modulus(3)), std::invalid_argument);
}

TEST(KernelMask, IsTheSameFromBits) {
  constexpr std::uint32_t kSize = Mask::kSmallestSize;
  for (std::uint32_t exponent = 0; exponent < kSize; ++exponent) {
    Vector bits(kSize / 64);
    bits[exponent / 64] = two_to(exponent % 64);
    const Mask mask = Mask::from_bits(bits);
    const Mask expected(std::span(&exponent, 1), kSize);
    ASSERT_EQ(mask.has_constant(), expected.has_constant());
    ASSERT_TRUE(std::equal(mask.bytes(), mask.bytes() + kSize / 8, expected.bytes())) << exponent;
  }
}

TEST(KernelMask, RefusesWhatDoesNotFit) {
  const std::vector<std::uint32_t> exponents = {5, 2048};
  EXPECT_THROW(Mask(exponents, 2048), std::invalid_argument);
  EXPECT_THROW(Mask({}, 1024), std::invalid_argument);
  EXPECT_THROW(Mask({}, 3072), std::invalid_argument);
  EXPECT_THROW(Mask::from_bits({}), std::invalid_argument);
  EXPECT_THROW(Mask::from_bits(Vector(48)), std::invalid_argument);
  Vector sum(2048);
  Vector scratch(2048);
  EXPECT_THROW(
      multiply_add(sum, Vector(2048), Mask(exponents, 4096), tables_for(2048, 65537), scratch),
      std::invalid_argument);
}

TEST(KernelTables, ServeEverySetAndAnyRootAfterAMove) {
  const Modulus q(prime_near(50, -2048));
  NttTables original(1024, q, q.power(smallest_root(1024, q), 77));
  const NttTables tables = std::move(original);
  const Vector polynomial(1024, 5);
  const std::string_view before = active_set();
  for (const std::string_view name : available_sets()) {
    select_set(name);
    Vector values = polynomial;
    forward(values, tables);
    EXPECT_TRUE(values == reference_forward(polynomial, tables)) << name;
  }
  select_set(before);
}

TEST(KernelTables, FindTheSmallestRoot) {
  for (const std::uint64_t prime : Vector{12289, 40961, 65537}) {
    const Modulus q(prime);
    std::uint64_t root = 2;
    while (q.power(root, 1024) != prime - 1) ++root;
    EXPECT_EQ(smallest_root(1024, q), root);
  }
}

TEST(KernelTables, RefuseWhatHasNoTransform) {
  const Modulus q(786433);  // 3 * 2^18 + 1
  const std::uint64_t root = smallest_root(1024, q);
  for (const std::size_t size : {512U, 65536U}) {
    EXPECT_THROW(NttTables(size, q, smallest_root(size, q)), std::invalid_argument);
  }
  for (const std::uint64_t bad : Vector{0, 1, q.multiply(root, root), root + q.value()}) {
    EXPECT_THROW(NttTables(1024, q, bad), std::invalid_argument);
  }
  for (const std::size_t size : Vector{0, 3072, two_to(18), two_to(63)}) {
    EXPECT_THROW(smallest_root(size, q), std::invalid_argument);
  }
  EXPECT_THROW(smallest_root(1024, Modulus(12289 * 40961)), std::invalid_argument);
}

}  // namespace
}  // namespace hecache::kernels::testing
