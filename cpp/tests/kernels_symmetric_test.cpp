#include <gtest/gtest.h>

#include <cstdint>
#include <stdexcept>
#include <vector>

#include "hecache/kernels/symmetric.hpp"
#include "kernels_fixture.hpp"

namespace hecache::kernels::testing {
namespace {

class SymmetricKernels : public EverySet {
 protected:
  std::vector<std::int64_t> signed_residues(std::size_t count, std::uint64_t q) {
    std::vector<std::int64_t> out;
    for (const std::uint64_t x : residues(count, q)) {
      out.push_back(static_cast<std::int64_t>(random_() % 2 == 0 ? x : 0 - x));
    }
    return out;
  }

  void check(std::size_t size, std::uint64_t q) {
    const NttTables tables(size, Modulus(q), smallest_root(size, Modulus(q)));
    const auto low = signed_residues(size / 2, q);
    const auto high = signed_residues(size / 2, q);
    const Symmetric w{low, high, random_() % q};
    Vector whole(size);
    for (std::size_t k = 0; k < size / 2; ++k) {
      whole[k] = mod(low[k] + Int128{high[k]} * w.factor, q);
      if (k != 0) whole[size - k] = mod(-Int128{whole[k]}, q);
    }

    const Vector a = residues(size, q);
    const Vector b = residues(size, q);
    Vector expected = residues(size, q);
    Guarded sum(expected, 1);
    std::uint64_t constant = 0;
    for (std::size_t k = 0; k < size; ++k) {
      expected[k] = (expected[k] + whole[k]) % q;
      constant = mod(constant + (k == 0 ? 1 : -1) * Int128{b[k]} * whole[(size - k) % size], q);
    }
    add_symmetric(sum.span(), w, tables);
    ASSERT_TRUE(sum.holds(expected));

    forward(whole, tables);
    for (std::size_t k = 0; k < size; ++k)
      expected[k] = mod(expected[k] + Int128{a[k]} * whole[k], q);
    Vector scratch(size);
    EXPECT_EQ(multiply_symmetric_add(sum.span(), a, b, w, tables, scratch), constant);
    EXPECT_TRUE(sum.holds(expected));
    EXPECT_THROW(add_symmetric(sum.span().first(size / 2), w, tables), std::invalid_argument);
  }
};
HECACHE_FOR_EVERY_SET(SymmetricKernels);

TEST_P(SymmetricKernels, MatchTheWholePolynomialUnderEveryKindOfPrime) {
  for (const std::uint64_t q : boundary_primes(2048)) check(1024, q);
}

TEST_P(SymmetricKernels, MatchTheWholePolynomialAtEverySize) {
  for (std::size_t size = 2048; size <= 32768; size *= 2) {
    for (const unsigned bits : {50U, 60U}) check(size, prime_near(bits, -65536));
  }
}

}  // namespace
}  // namespace hecache::kernels::testing
