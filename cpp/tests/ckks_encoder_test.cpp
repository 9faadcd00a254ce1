#include <gmpxx.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <random>
#include <stdexcept>
#include <vector>

#include "hecache/kernels/kernels.hpp"
#include "hecache/schemes/ckks/encoder.hpp"
#include "kernels_fixture.hpp"

namespace hecache::testing {
namespace {

constexpr unsigned kPlaces = 256;

mpz_class wide(Int128 x) {
  return (mpz_class(static_cast<long>(x >> 64)) << 64) + static_cast<unsigned long>(x);
}

// The matrix cos(pi * k * 5^j / 2n) times 2^256, from square roots alone.
class Cosines {
 public:
  explicit Cosines(std::size_t size) : table_(4 * size), powers_(size, 1) {
    const mpz_class one = mpz_class(1) << kPlaces;
    table_[0] = one;
    for (std::size_t m = 1; m < size; m *= 2) table_[1] = sqrt((one + table_[1]) << (kPlaces - 1));
    for (std::size_t i = 2; i < table_.size(); ++i) {
      table_[i] = ((2 * table_[1] * table_[i - 1]) >> kPlaces) - table_[i - 2];
    }
    for (std::size_t j = 1; j < size; ++j) powers_[j] = powers_[j - 1] * 5 % table_.size();
  }

  [[nodiscard]] const mpz_class& at(std::size_t j, std::size_t k) const {
    return table_[k * powers_[j] % table_.size()];
  }

 private:
  std::vector<mpz_class> table_;
  std::vector<std::size_t> powers_;
};

double distance(const mpz_class& actual, const mpz_class& scaled) {
  return std::abs(mpz_class(actual - (scaled >> kPlaces)).get_d());
}

// The leading 53 bits of `rest`, which loses them.
double take_part(mpz_class& rest) {
  const double part = rest.get_d();
  rest -= mpz_class(part);
  return part;
}

using kernels::available_sets;
using CosineSums = kernels::testing::EverySet;
HECACHE_FOR_EVERY_SET(CosineSums);

TEST_P(CosineSums, MatchTheNaiveSumsWithinTheStatedError) {
  for (const std::size_t n : {512UL, 4096UL, 16384UL}) {
    const auto& transform = ckks::CosineTransform::get(n);
    const Cosines cosines(n);
    const Int128 most = Int128{1} << transform.slot_bits();
    ckks::Planes planes(n);
    // Random slots, then equal ones and a fast wave, where the sums in between are largest. In the
    // last pattern the lower parts are as large as they can be, and grow fastest.
    for (int pattern = 0; pattern < 4; ++pattern) {
      std::vector<mpz_class> slots(n);
      for (std::size_t j = 0; j < n; ++j) {
        const Int128 random = static_cast<Int128>(Uint128{random_()} << 64U | random_()) % most;
        const Int128 size = pattern == 3 ? (Int128{1} << 75) - (Int128{1} << 37) - 1 : most;
        mpz_class rest =
            wide(pattern == 0 ? random : size * (pattern == 1 ? 1 : sgn(cosines.at(j, n - 1))));
        for (const std::size_t part : {0UL, 1UL}) {
          slots[j] += mpz_class(planes.slots(part)[transform.position(j)] = take_part(rest));
        }
      }
      transform.from_slots(planes);
      std::vector<mpz_class> coefficients(n);
      for (std::size_t k = 0; k < n; ++k) {
        for (std::size_t part = 0; part < 3; ++part) {
          coefficients[k] += mpz_class(planes.coefficients(part)[k]);
        }
      }
      for (std::size_t step = 0; step < 12; ++step) {
        const std::size_t k = step < 3 ? step * n / 2 - step / 2 : random_() % n;
        mpz_class sum;
        for (std::size_t j = 0; j < n; ++j) sum += cosines.at(j, k) * slots[j];
        ASSERT_LE(distance(coefficients[k], sum), 288.0 * static_cast<double>(n)) << n << ' ' << k;
      }

      // These coefficients have the slots that were put in.
      for (std::size_t k = 0; k < n; ++k) {
        mpz_class rest = coefficients[k] /= k == 0 ? n : n / 2;
        for (std::size_t part = 0; part < 3; ++part) planes.coefficients(part)[k] = take_part(rest);
      }
      transform.to_slots(planes);
      const auto slot = [&](std::size_t j) {
        mpz_class sum;
        for (std::size_t part = 0; part < 3; ++part) {
          sum += mpz_class(planes.slots(part)[transform.position(j)]);
        }
        return sum;
      };
      for (std::size_t step = 0; step < 12; ++step) {
        const std::size_t j = step < 2 ? step * (n - 1) : random_() % n;
        mpz_class sum;
        for (std::size_t k = 0; k < n; ++k) sum += cosines.at(j, k) * coefficients[k];
        ASSERT_LE(distance(slot(j), sum), 12.0 * static_cast<double>(n));
      }
      // Each coefficient is off by under 578, so this checks all of them too.
      for (std::size_t j = 0; j < n; ++j) {
        ASSERT_LE(distance(slot(j), slots[j] << kPlaces), 590.0 * static_cast<double>(n));
      }
    }
  }
}

TEST(CosineTransform, RefusesOtherSizes) {
  for (const std::size_t n : {0UL, 1UL, 256UL, 1000UL, 32768UL}) {
    EXPECT_THROW(ckks::CosineTransform::get(n), std::invalid_argument);
  }
}

class CkksEncoder : public kernels::testing::EverySet {
 protected:
  std::vector<double> random_values(double bound) {
    std::vector<double> out(encoder_.slots());
    for (double& x : out) x = std::uniform_real_distribution(-bound, bound)(random_);
    out.front() = bound;
    out.back() = -bound;
    return out;
  }

  Polynomial encoded(const std::vector<double>& values, double bound, int scale_bits) {
    Polynomial out = ring_->zero(ring_->size());
    encoder_.add(out, {std::span(values), bound}, scale_bits);
    return out;
  }

  static SecretPolynomial secret(const Polynomial& polynomial) {
    SecretPolynomial out(polynomial.limbs(), polynomial.width());
    for (std::size_t i = 0; i < out.limbs(); ++i) {
      std::ranges::copy(polynomial.limb(i), out.limb(i).begin());
    }
    return out;
  }

  std::shared_ptr<const Ring> ring_ = Ring::with_bits(1024, std::vector{60U, 30U, 50U, 50U, 45U});
  ckks::Encoder encoder_{*ring_};
};
HECACHE_FOR_EVERY_SET(CkksEncoder);

TEST_P(CkksEncoder, SlotsAreTheValuesAtThePowersOfFive) {
  const auto values = random_values(1);
  const std::size_t size = ring_->size();
  std::vector<std::int64_t> coefficients(size);
  kernels::center(coefficients, encoded(values, 1, 40).limb(0), ring_->prime(0));
  for (std::size_t j = 0, power = 1; j < values.size(); ++j, power = power * 5 % (2 * size)) {
    double real = 0;
    double imaginary = 0;
    for (std::size_t k = 0; k < size; ++k) {
      const double angle = std::numbers::pi * double(k * power % (2 * size)) / double(size);
      real += std::cos(angle) * static_cast<double>(coefficients[k]);
      imaginary += std::sin(angle) * static_cast<double>(coefficients[k]);
    }
    ASSERT_NEAR(real * 0x1p-40, values[j], 1e-9);
    ASSERT_NEAR(imaginary * 0x1p-40, 0, 1e-13);
  }
}

TEST_P(CkksEncoder, CoefficientsAreWithinTheStatedError) {
  const Cosines cosines(encoder_.slots());
  auto values = random_values(0x1p31);
  for (double& x : values) x = std::rint(x);
  for (const int scale : {0, 17, 18, 64, 66, 67, 93, 94, 95, 128, 190}) {
    SecretPolynomial residues = secret(encoded(values, 0x1p31, scale));
    const auto digits = ring_->mixed_radix(residues);
    double worst = 0;
    for (std::size_t k = 0; k < ring_->size(); k += 7) {
      mpz_class actual;
      for (std::size_t i = ring_->limbs(); i-- > 0;) {
        actual = actual * ring_->primes()[i] + digits[i * ring_->size() + k];
      }
      mpz_class sum;
      for (std::size_t j = 0; j < values.size(); ++j) sum += cosines.at(j, k) * long(values[j]);
      const mpz_class off = (actual << kPlaces) - (sum << unsigned(scale)) / values.size();
      worst = std::max(worst, std::abs(off.get_d()) * 0x1p-256);
    }
    EXPECT_LE(worst, encoder_.coefficient_error(0x1p31, scale)) << scale;
    EXPECT_GT(worst, 0.4) << scale;
  }
}

TEST_P(CkksEncoder, IntegersOfAnyLengthAreKept) {
  const std::vector<std::int64_t> values = {INT64_MAX, INT64_MIN, (1LL << 53) + 1, -1, 0};
  std::vector<Int128> steps(values.size());
  Polynomial packed = ring_->zero(ring_->size());
  encoder_.add(packed, {std::span(values), 0x1p63}, 40);
  ASSERT_TRUE(encoder_.decode(secret(packed), 0x1p104, 40, steps));
  EXPECT_TRUE(std::ranges::equal(steps, values));
  for (const int scale : {0, 40, 62, 100}) {
    for (const std::int64_t& value : values) {
      Polynomial constant = ring_->zero(1);
      encoder_.add_constant(constant, {std::span(&value, 1), 0x1p63}, scale);
      const Modulus& q = ring_->prime(0);
      EXPECT_EQ(constant.limb(0)[0], q.multiply(q.lift(value), q.power(2, unsigned(scale))));
    }
  }
}

TEST_P(CkksEncoder, WeightsEncodeAsTheirDenseVectorDoes) {
  const std::vector<std::uint32_t> slots = {0, 3, 511};
  const std::vector<std::int64_t> weights = {5, -7, 1};
  std::vector<double> dense(encoder_.slots());
  for (std::size_t i = 0; i < slots.size(); ++i) dense[slots[i]] = double(weights[i]);
  const Polynomial expected = encoded(dense, 8, 90);
  ckks::Encoding encoding = encoder_.encode({slots, weights}, 8, 90);
  Polynomial actual = ring_->zero(ring_->size());
  for (std::size_t i = 0; i < ring_->limbs(); ++i) {
    kernels::add_symmetric(actual.limb(i), encoding.modulo(ring_->prime(i)), ring_->tables(i));
    EXPECT_TRUE(std::ranges::equal(actual.limb(i), expected.limb(i)));
  }
  EXPECT_THROW((void)encoder_.encode({slots, weights}, 6, 90), std::invalid_argument);
}

TEST_P(CkksEncoder, DecodesAtAnyScale) {
  for (const int scale : {50, 80, 84, 85, 86, 149, 150, 190}) {
    const auto values = random_values(0x1p31);
    std::vector<Int128> steps(values.size());
    const SecretPolynomial polynomial = secret(encoded(values, 0x1p31, scale));
    const double bound = std::ldexp(0x1p31 + 1, scale);
    ASSERT_TRUE(encoder_.decode(polynomial, bound, scale - 30, steps));
    for (std::size_t j = 0; j < values.size(); ++j) {
      ASSERT_EQ(static_cast<double>(steps[j]), values[j] * 0x1p30) << scale;
    }
    EXPECT_FALSE(encoder_.decode(polynomial, bound / 2, scale - 30, steps));
    EXPECT_FALSE(encoder_.decode(polynomial, bound / 0x1p20, scale - 30, steps));
  }
}

TEST_P(CkksEncoder, AProductOfPolynomialsMultipliesTheirSlots) {
  const auto a = random_values(8);
  const auto b = random_values(8);
  Polynomial x = encoded(a, 8, 60);
  Polynomial y = encoded(b, 8, 60);
  for (std::size_t i = 0; i < ring_->limbs(); ++i) {
    kernels::forward(x.limb(i), ring_->tables(i));
    kernels::forward(y.limb(i), ring_->tables(i));
    kernels::multiply(x.limb(i), x.limb(i), y.limb(i), ring_->prime(i));
    kernels::inverse(x.limb(i), ring_->tables(i));
  }
  std::vector<Int128> steps(a.size());
  ASSERT_TRUE(encoder_.decode(secret(x), 0x1p127, 70, steps));
  for (std::size_t j = 0; j < a.size(); ++j) {
    ASSERT_NEAR(static_cast<double>(steps[j]) * 0x1p-50, a[j] * b[j], 1e-13);
  }
}

TEST_P(CkksEncoder, RefusesWhatDoesNotFit) {
  EXPECT_THROW(encoded({1, -2.5}, 2, 40), std::invalid_argument);
  EXPECT_THROW(encoded({1, std::nan("")}, 2, 40), std::invalid_argument);
  EXPECT_THROW(encoded(std::vector(encoder_.slots() + 1, 0.0), 2, 40), std::invalid_argument);
}

}  // namespace
}  // namespace hecache::testing
