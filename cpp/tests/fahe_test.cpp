#include "hecache/schemes/fahe/fahe.hpp"

#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <stdexcept>
#include <vector>

#include "hecache/base/errors.hpp"
#include "hecache/bigint/integer.hpp"
#include "hecache/bigint/words.hpp"
#include "hecache/schemes/fahe/keys.hpp"

namespace hecache::testing {
namespace {

using Words = std::vector<std::uint64_t>;

constexpr std::uint64_t kOnes = ~std::uint64_t{0};

Integer whole(words::View number) { return Integer::from_bytes(std::as_bytes(number)); }

Words some_words(std::size_t count, Generator& generator) {
  Words out(count);
  generator.fill(std::span(out));
  return out;
}

TEST(FaheWords, RemaindersAndQuotientsMatchPlainDivision) {
  Generator generator(Seed{});
  for (std::size_t size = 1; size <= 6; ++size) {
    for (const std::uint64_t top : {std::uint64_t{1}, std::uint64_t{12345}, kOnes}) {
      Words modulus = some_words(size, generator);
      modulus.back() = top;
      for (std::size_t width = size + 1; width < 150; ++width) {
        const words::Reducer reducer(modulus, width);
        for (const Words& number : {some_words(width, generator), Words(width, kOnes)}) {
          ASSERT_TRUE(whole(reducer.remainder(number)) == whole(number) % whole(modulus));
        }
        const std::size_t exponent = 64 * size + width;
        const words::Secret quotient = words::divide_power_of_two(exponent, modulus);
        ASSERT_TRUE(whole(quotient) == (Integer(1) << exponent) / whole(modulus));
        ASSERT_NE(quotient.span().back(), 0U);
      }
    }
  }
}

TEST(FaheWords, BitFieldsAtEveryOffset) {
  Generator generator(Seed{});
  const Words number = some_words(4, generator);
  for (std::size_t first = 0; first < 190; ++first) {
    const Integer upper = whole(number) >> first;
    EXPECT_EQ(words::field(number, first, 64), upper.word(0));
    EXPECT_EQ(words::field(number, first, 7), upper.word(0) % 128);

    Words changed = number;
    words::clear(changed, first, first + 70);
    EXPECT_TRUE(whole(changed) == whole(number) - (upper.low_bits(70) << first));

    Words sum(4);
    words::add_shifted(sum, kOnes, first);
    EXPECT_TRUE(whole(sum) == ((Integer(1) << 64) - 1) << first);
    EXPECT_TRUE(words::fits(sum, first + 64));
    EXPECT_FALSE(words::fits(sum, first + 63));
  }
}

TEST(FaheWords, DrawsAreUniformUpToTheLimit) {
  Generator generator(Seed{});
  const Words limit{std::uint64_t{1} << 63U, 2};  // five halves of 2^64
  std::array<int, 5> halves{};
  Words drawn(2);
  for (int i = 0; i < 10000; ++i) {
    words::draw_below(drawn, limit, generator);
    ++halves.at(words::field(drawn, 63, 64));
  }
  for (const int count : halves) EXPECT_NEAR(count, 2000, 200);
}

class Fahe : public ::testing::TestWithParam<fahe::Parameters> {
 protected:
  [[nodiscard]] std::unique_ptr<Ciphertext> encrypt(std::int64_t value, double bound) const {
    return key_->encrypt({std::span<const std::int64_t>(&value, 1), bound});
  }
  [[nodiscard]] std::int64_t decrypt(const Ciphertext& ciphertext) const {
    std::int64_t value = 0;
    key_->decrypt(ciphertext, std::span(&value, 1));
    return value;
  }

  std::shared_ptr<fahe::Scheme> scheme_ = std::make_shared<fahe::Scheme>(GetParam());
  std::shared_ptr<fahe::SecretKey> key_ = fahe::SecretKey::generate(scheme_);
};

TEST_P(Fahe, AddsUpToItsLimitsAndThenRefuses) {
  const std::int64_t terms = 1LL << (GetParam().alpha - 1);
  const std::int64_t digits = (1LL << std::min(scheme_->sum_bits() - 32, 30U)) - 1;
  for (const std::int64_t value : {1LL, 1LL << 31, -(1LL << 31)}) {
    const auto bound = static_cast<double>(std::abs(value));
    const auto sum = encrypt(value, bound);
    std::int64_t count = 1;
    while (scheme_->try_add(*sum, *encrypt(value, bound))) ++count;
    EXPECT_EQ(count, value == 1 ? terms : std::min(terms, digits));
    EXPECT_EQ(decrypt(*sum), count * value);
  }
}

TEST_P(Fahe, AMessageGoesOnlyIntoAFreshZero) {
  const auto ciphertext = encrypt(5, 8);
  EXPECT_EQ(fahe::cast(*ciphertext).message_shift, 0U);
  const std::array<std::int64_t, 1> one{1};
  EXPECT_THROW(scheme_->add_plain(*ciphertext, {one, 1}), std::invalid_argument);
  EXPECT_EQ(decrypt(*ciphertext), 5);
  EXPECT_THROW((void)encrypt(-9, 8), std::invalid_argument);
  EXPECT_THROW((void)encrypt(0, 0x1p62), CapacityError);
  EXPECT_THROW((void)key_->public_key()->encrypt_zero(), std::invalid_argument);
}

INSTANTIATE_TEST_SUITE_P(Parameters, Fahe,
                         ::testing::Values(fahe::Parameters{1, 128, 32, 12, false},
                                           fahe::Parameters{2, 128, 44, 12, false},
                                           fahe::Parameters{1, 128, 64, 6, true},
                                           fahe::Parameters{1, 32, 32, 2, true},
                                           fahe::Parameters{2, 128, 33, 2, true},
                                           fahe::Parameters{2, 256, 128, 8, true}));

}  // namespace
}  // namespace hecache::testing
