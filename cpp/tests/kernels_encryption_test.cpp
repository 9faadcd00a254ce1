// The fused kernels against their steps taken one by one. The transform has its own tests against
// a plain reference, and the other steps are plain arithmetic here.
#include <stdexcept>

#include "kernels_fixture.hpp"

namespace hecache::kernels::testing {
namespace {

class KernelEncryption : public EverySet {
 protected:
  using Small = std::vector<std::int8_t>;

  // Half are uniform, and half are at the ends of the range.
  Small small(std::size_t count, int lowest, int highest) {
    Small values(count);
    for (auto& value : values) {
      const int any = std::uniform_int_distribution(lowest, highest)(random_);
      const int end = random_() % 2 == 0 ? lowest : highest;
      value = static_cast<std::int8_t>(random_() % 2 == 0 ? any : end);
    }
    return values;
  }

  static Vector plus_multiple(Vector sum, const Small& values, std::uint64_t factor,
                              std::uint64_t q) {
    for (std::size_t i = 0; i < sum.size(); ++i)
      sum[i] = mod(Int128{factor} * values[i] + sum[i], q);
    return sum;
  }

  static Vector plus_product(Vector sum, const Vector& a, const Vector& b, std::uint64_t q) {
    for (std::size_t i = 0; i < sum.size(); ++i) sum[i] = mod(Int128{a[i]} * b[i] + sum[i], q);
    return sum;
  }

  void expect_steps(const Vector& b, const Vector& a, const Small& u, const Small& e0,
                    const Small& e1, std::uint64_t factor, const NttTables& tables) {
    const std::uint64_t q = tables.modulus().value();
    SCOPED_TRACE(std::to_string(tables.size()) + " modulo " + std::to_string(q) + ", times " +
                 std::to_string(factor));
    const Vector zeros(tables.size());
    Vector transformed = plus_multiple(zeros, u, 1, q);
    forward(transformed, tables);
    Vector product = plus_product(zeros, b, transformed, q);
    inverse(product, tables);
    const Vector first = plus_multiple(product, e0, factor, q);
    Vector error = plus_multiple(zeros, e1, factor, q);
    forward(error, tables);

    Guarded c0(a, random_() % 8);
    Guarded c1(a, random_() % 8);
    Vector scratch = a;
    encrypt_zero(c0.span(), c1.span(), b, a, {u, e0, e1}, factor, tables, scratch);
    EXPECT_TRUE(c0.holds(first));
    EXPECT_TRUE(c1.holds(plus_product(error, a, transformed, q)));

    Guarded plain(b, random_() % 8);
    inverse_product(plain.span(), plain.span(), transformed, tables);
    EXPECT_TRUE(plain.holds(product));
    Guarded noisy(b, random_() % 8);
    inverse_noisy_product(noisy.span(), noisy.span(), transformed, e0, factor, tables);
    EXPECT_TRUE(noisy.holds(first));
  }

  void expect_steps_at_random(std::uint64_t factor, const NttTables& tables) {
    const std::size_t size = tables.size();
    const std::uint64_t q = tables.modulus().value();
    expect_steps(residues(size, q), residues(size, q), small(size, -1, 1), small(size, -128, 127),
                 small(size, -128, 127), factor, tables);
  }

  static NttTables tables_of(std::size_t size, std::uint64_t prime) {
    return {size, Modulus(prime), smallest_root(size, Modulus(prime))};
  }
};
HECACHE_FOR_EVERY_SET(KernelEncryption);

// Each size has its own number of layers in the first pass.
TEST_P(KernelEncryption, MatchesItsStepsAtEverySize) {
  for (std::size_t size = 1024; size <= 32768; size *= 2) {
    for (const std::uint64_t q : {prime_near(50, -65536), prime_near(60, -65536)}) {
      expect_steps_at_random(q / 512, tables_of(size, q));
    }
  }
}

// q / 512 is the largest factor that is not reduced.
TEST_P(KernelEncryption, MatchesItsStepsAtEveryBoundary) {
  Vector primes = boundary_primes(2048);
  primes.push_back(12289);
  for (const std::uint64_t q : primes) {
    const NttTables tables = tables_of(1024, q);
    for (const std::uint64_t factor : Vector{0, 1, q / 512, q / 512 + 1, q - 1, two_to(62)}) {
      expect_steps_at_random(factor, tables);
    }
  }
}

// Zeros could turn into a floating-point -0, and constants make unreduced sums grow fastest.
TEST_P(KernelEncryption, SurvivesConstantInputs) {
  for (const std::uint64_t q : {prime_near(50, -8192), prime_near(60, -8192)}) {
    const NttTables tables = tables_of(4096, q);
    for (const int sign : {-1, 0, 1}) {
      const Small u(4096, static_cast<std::int8_t>(sign));
      const Small e(4096, static_cast<std::int8_t>(127 * sign));
      for (const std::uint64_t level : Vector{0, q - 1}) {
        const Vector key(4096, level);
        expect_steps(key, key, u, e, e, level / 512, tables);
      }
    }
  }
}

TEST_P(KernelEncryption, RefusesAWrongLength) {
  const NttTables tables = tables_of(1024, 12289);
  Vector c0(1024);
  Vector c1(1024);
  Vector scratch(1024);
  const Vector key(1024);
  const Small whole(1024);
  const Small part(1023);
  EXPECT_THROW(encrypt_zero(c0, c1, key, key, {whole, whole, part}, 1, tables, scratch),
               std::invalid_argument);
  EXPECT_THROW(inverse_noisy_product(c0, key, key, part, 1, tables), std::invalid_argument);
  EXPECT_THROW(inverse_product(c0, key, Vector(1023), tables), std::invalid_argument);
}

}  // namespace
}  // namespace hecache::kernels::testing
