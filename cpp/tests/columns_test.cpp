#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <random>
#include <utility>
#include <vector>

#include "decrypted.hpp"
#include "hecache/base/errors.hpp"
#include "hecache/columns/decrypt.hpp"
#include "hecache/columns/encrypt.hpp"
#include "hecache/columns/weighted_sum.hpp"
#include "hecache/schemes/bgv/bgv.hpp"
#include "hecache/schemes/rlwe/keys.hpp"

namespace hecache::testing {
namespace {

using Values = std::vector<std::int64_t>;

struct Case {
  unsigned prime_bits;
  unsigned plaintext_bits;
  std::size_t rows;
  std::size_t groups;
  std::int64_t weight;
};

class Sums : public ::testing::TestWithParam<Case> {
 protected:
  Values random(std::size_t count, std::int64_t low, std::int64_t high) {
    Values out(count);
    std::ranges::generate(out, [&] { return std::uniform_int_distribution(low, high)(rng_); });
    return out;
  }

  std::shared_ptr<rlwe::SecretKey> key_ = rlwe::SecretKey::generate(
      std::make_shared<bgv::Scheme>(Ring::with_bits(4096, std::vector(2, GetParam().prime_bits)),
                                    std::uint64_t{1} << GetParam().plaintext_bits));
  std::mt19937_64 rng_{GetParam().rows};
};

TEST_P(Sums, EqualPlainArithmeticAndStayWithinBounds) {
  const Case& test = GetParam();
  Values values = random(9000, std::numeric_limits<std::int64_t>::min(),
                         std::numeric_limits<std::int64_t>::max());
  values[0] = std::numeric_limits<std::int64_t>::min();
  values[1] = std::numeric_limits<std::int64_t>::max();
  Job job(3);
  const Store store = encrypt_integers(*key_->public_key(), values, {.digits = 2}, job);
  ASSERT_TRUE(std::ranges::equal(numbers_in(*key_, store), values));

  Values slots = random(test.rows, -1, 8999);
  const Values weights = random(test.rows, -test.weight, test.weight);
  const Values ids = random(test.rows, -1, std::int64_t(test.groups) - 1);
  for (const bool sorted : {false, true}) {
    if (sorted) std::ranges::sort(slots);
    std::vector<Int128> expected(test.groups);
    for (std::size_t row = 0; row < test.rows; ++row) {
      if (slots[row] < 0 || ids[row] < 0) continue;
      expected[std::size_t(ids[row])] += Int128{weights[row]} * values[std::size_t(slots[row])] * 8;
    }
    const SumTerm term{{&store, {slots.data(), 0, slots.size()}}, weights, 3};
    const Store sums = weighted_sums({&term, 1}, {ids, test.groups}, job);
    EXPECT_TRUE(numbers_in(*key_, sums) == expected);
    EXPECT_LE(sums.summarize().load, 1);
  }
}

INSTANTIATE_TEST_SUITE_P(Shapes, Sums,
                         ::testing::Values(Case{50, 62, 1, 1, 1}, Case{50, 62, 30000, 1, 1},
                                           Case{50, 62, 20000, 3, 1LL << 32},
                                           Case{50, 62, 3000, 200, 1000},
                                           // Room for little noise, and then for few values.
                                           Case{41, 62, 9000, 2, 50}, Case{50, 36, 600, 2, 50}));

// A repeated row's noise adds up in step, not in quadrature.
TEST(Repeats, CountEachTime) {
  const auto key = rlwe::SecretKey::generate(
      std::make_shared<bgv::Scheme>(Ring::with_bits(4096, std::vector{50U, 50U}), 1ULL << 62U));
  Job job;
  const Store store = encrypt_integers(*key, Values{3, 7}, {}, job);
  const Values slots(100, 1);
  const Values one = {1};
  const SumTerm term{{&store, {slots.data(), 0, slots.size()}}, one};
  const Store sum = weighted_sums({&term, 1}, {}, job);

  EXPECT_TRUE(numbers_in(*key, sum) == std::vector<Int128>{700});
  EXPECT_GE(sum.blocks()[0]->parts.at(0).ciphertext->bounds.noise,
            100 * store.blocks()[0]->parts.at(0).ciphertext->bounds.noise);

  const SumTerm huge{{&store, {nullptr, 0, 2}}, one, Block::kMaxShift + 1};
  EXPECT_THROW(weighted_sums({&huge, 1}, {}, job), CapacityError);
  const SumTerm outside{{&store, {nullptr, 1, 2}}, one};
  EXPECT_THROW(weighted_sums({&outside, 1}, {}, job), std::invalid_argument);
}

TEST(Summary, GivesTheWidthOfNumbersBeyondTheRangeOfADouble) {
  const auto key = rlwe::SecretKey::generate(
      std::make_shared<bgv::Scheme>(Ring::with_bits(2048, std::vector{53U}), 1ULL << 33U));
  const auto bits = [&](const std::vector<std::pair<double, unsigned>>& bounds_and_shifts) {
    const Values zero = {0};
    const auto block = std::make_shared<Block>();
    for (const auto& [bound, shift] : bounds_and_shifts) {
      block->parts.push_back({key->encrypt({std::span(zero), bound}), shift});
    }
    return Store(key->context(), {block}).summarize().largest_bits;
  };
  EXPECT_EQ(bits({}), 0);
  EXPECT_EQ(bits({{3, 0}, {3, 2}}), 4);
  EXPECT_EQ(bits({{7, 0}, {0, Block::kMaxShift}}), 3);
  EXPECT_EQ(bits({{7, 0}, {2, 2000}, {3, 2001}}), 2003);
  EXPECT_EQ(bits({{4, Block::kMaxShift}, {7, 0}}), Block::kMaxShift + 2);
}

}  // namespace
}  // namespace hecache::testing
