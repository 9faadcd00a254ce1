#include "hecache/schemes/bgv/bgv.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <random>
#include <stdexcept>
#include <vector>

#include "hecache/base/errors.hpp"
#include "hecache/schemes/rlwe/keys.hpp"

namespace hecache::testing {
namespace {

using Values = std::vector<std::int64_t>;

struct Parameters {
  std::size_t size;
  std::vector<unsigned> bits;
  std::uint64_t t;

  [[nodiscard]] std::shared_ptr<bgv::Scheme> scheme() const {
    return std::make_shared<bgv::Scheme>(Ring::with_bits(size, bits), t);
  }
};

Values decrypted(const SecretKey& key, const Ciphertext& ciphertext, std::size_t count) {
  Values out(count);
  key.decrypt(ciphertext, std::span(out));
  return out;
}

class Bgv : public ::testing::TestWithParam<Parameters> {
 protected:
  // Random, with both extremes first.
  Values values_up_to(std::int64_t bound, std::size_t count) {
    Values out(count);
    std::ranges::generate(out, [&] { return std::uniform_int_distribution(-bound, bound)(rng_); });
    out.front() = -bound;
    out.back() = bound;
    return out;
  }

  std::shared_ptr<bgv::Scheme> scheme_ = GetParam().scheme();
  std::shared_ptr<rlwe::SecretKey> key_ = rlwe::SecretKey::generate(scheme_);
  std::mt19937_64 rng_{GetParam().t};
};

TEST_P(Bgv, DecryptsTheLargestValuesUnderEitherKey) {
  const double limit = scheme_->limits().value;
  for (const std::size_t count : {1UL, 2UL, 777UL, scheme_->slots()}) {
    const Values values = values_up_to(static_cast<std::int64_t>(limit), count);
    const Message message{std::span(values), limit};
    EXPECT_EQ(decrypted(*key_, *key_->encrypt(message), count), values);
    EXPECT_EQ(decrypted(*key_, *key_->public_key()->encrypt(message), count), values);
  }
}

TEST_P(Bgv, RefusesAMessageThatCouldWrap) {
  const Values values = {0};
  const Message message{std::span(values), static_cast<double>(GetParam().t) / 2};
  EXPECT_THROW(std::ignore = key_->encrypt(message), CapacityError);
}

TEST_P(Bgv, AddsUntilABoundWouldBePassed) {
  const auto bound = static_cast<std::int64_t>(scheme_->limits().value / 2.5);
  const Values a = values_up_to(bound, scheme_->slots());
  const Values b = values_up_to(bound, scheme_->slots());
  const auto sum = key_->encrypt({std::span(a), static_cast<double>(bound)});
  const auto other = key_->public_key()->encrypt({std::span(b), static_cast<double>(bound)});
  Values expected(a.size());
  std::ranges::transform(a, b, expected.begin(), std::plus());

  ASSERT_TRUE(scheme_->try_add(*sum, *other));
  EXPECT_FALSE(scheme_->try_add(*sum, *other));
  EXPECT_EQ(decrypted(*key_, *sum, a.size()), expected);
}

TEST_P(Bgv, WeighsAnySetOfSlots) {
  const std::size_t size = scheme_->slots();
  if (size < 4096) return;  // these rings have no room for a block of weights
  const Values values = values_up_to(1, size);
  std::vector<std::uint32_t> all(size);
  std::iota(all.begin(), all.end(), 0U);
  const auto ciphertext = key_->encrypt({std::span(values), 1});

  // One count for each way that the accumulator has.
  for (const std::size_t count : {1UL, 2UL, 5UL, 40UL, size - 1, size}) {
    for (const bool ones : {false, true}) {
      std::vector<std::uint32_t> slots = {0};
      if (count > 1 || ones) slots.clear();
      std::ranges::sample(all, std::back_inserter(slots),
                          static_cast<std::ptrdiff_t>(count - slots.size()), rng_);
      const Values weights = ones ? Values(count, 1) : values_up_to(100, count);
      std::int64_t expected = 0;
      for (std::size_t k = 0; k < count; ++k) expected += 2 * weights[k] * values[slots[k]];

      const auto operand = scheme_->operand(*ciphertext);
      const auto accumulator = scheme_->accumulator();
      accumulator->add(*operand, {slots, weights});
      accumulator->add(*operand, {slots, weights});
      const auto sums = accumulator->finish({.value = 200.0 * static_cast<double>(count)});
      ASSERT_EQ(sums.size(), 1U);
      EXPECT_EQ(decrypted(*key_, *sums[0], 1), Values{expected}) << count;
      // Nothing but the sum is left to decrypt.
      EXPECT_EQ(rlwe::cast(*sums[0]).c0.width(), 1U);
    }
  }
}

TEST_P(Bgv, NoticesAValueOutsideItsBounds) {
  const Values values = {0, 1};
  const auto ciphertext = key_->encrypt({std::span(values), 1});
  ciphertext->bounds.value = 0;
  EXPECT_THROW(decrypted(*key_, *ciphertext, 2), CorruptDataError);
}

INSTANTIATE_TEST_SUITE_P(Rings, Bgv,
                         ::testing::Values(Parameters{1024, {26}, 17},
                                           Parameters{2048, {53}, 1ULL << 33U},
                                           Parameters{4096, {50, 50}, 1ULL << 62U},
                                           Parameters{4096, {36, 35, 35}, (1ULL << 60U) - 93},
                                           Parameters{8192, {60, 49, 60}, 1ULL << 40U},
                                           Parameters{32768, {60, 60, 50, 30}, 4294967311ULL}));

TEST(BgvParameters, StopAtTheSecurityTable) {
  const std::vector<std::pair<std::size_t, unsigned>> table = {
      {1024, 26}, {2048, 53}, {4096, 106}, {8192, 214}, {16384, 430}, {32768, 868}};
  for (const auto& [size, limit] : table) {
    const unsigned limbs = limit / 60 + 1;
    std::vector<unsigned> bits(limbs, limit / limbs);
    for (unsigned i = 0; i < limit % limbs; ++i) ++bits[i];
    EXPECT_NO_THROW(std::ignore = (Parameters{size, bits, 4}.scheme())) << size;
    ++bits.back();
    EXPECT_THROW(std::ignore = (Parameters{size, bits, 4}.scheme()), std::invalid_argument) << size;
  }
}

TEST(BgvParameters, NeedRoomForNoiseAndAUsablePlaintextModulus) {
  const std::uint64_t prime = Ring::with_bits(4096, std::vector{50U, 50U})->primes()[0];
  for (const Parameters& bad :
       {Parameters{4096, {39, 39}, 1ULL << 62U}, Parameters{4096, {50, 50}, 1ULL << 63U},
        Parameters{4096, {50, 50}, 6}, Parameters{4096, {50, 50}, 3 * prime},
        Parameters{4096, {50, 50}, 0}, Parameters{4095, {50, 50}, 4}, Parameters{4096, {}, 4},
        Parameters{8192, {61}, 4}, Parameters{65536, {50}, 4}}) {
    EXPECT_THROW(std::ignore = bad.scheme(), std::invalid_argument) << bad.size << " " << bad.t;
  }
}

}  // namespace
}  // namespace hecache::testing
