#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <random>
#include <vector>

#include "decrypted.hpp"
#include "hecache/base/errors.hpp"
#include "hecache/columns/encrypt.hpp"
#include "hecache/columns/factored_sum.hpp"
#include "hecache/columns/forms.hpp"
#include "hecache/columns/own_slots.hpp"
#include "hecache/schemes/bgv/bgv.hpp"
#include "hecache/schemes/rlwe/keys.hpp"
#include "hecache/schemes/rlwe/noise.hpp"
#include "hecache/wire/column_format.hpp"

namespace hecache::testing {
namespace {

struct FactoredCase {
  unsigned prime_bits;
  unsigned plaintext_bits;
  std::size_t rows;
  std::size_t groups;
  std::int64_t weight;
};

// A store beside the numbers that it should hold.
struct Known {
  Store store;
  std::vector<Int128> numbers;
};

Store stored_and_read(const Store& store) {
  const Store* pointer = &store;
  return wire::read_column(
             to_bytes([&](Writer& writer) { wire::write_column(writer, {}, {&pointer, 1}); }))
      .stores.front();
}

class FactoredSums : public ::testing::TestWithParam<FactoredCase> {
 protected:
  std::vector<std::int64_t> random(std::size_t count, std::int64_t low, std::int64_t high) {
    std::vector<std::int64_t> out(count);
    std::ranges::generate(out, [&] { return std::uniform_int_distribution(low, high)(rng_); });
    return out;
  }

  Known fresh(const Encrypter& encrypter) {
    const auto values = random(9000, -(1LL << 62), 1LL << 62);
    return {encrypt_integers(encrypter, values, {2, true}, job_), {values.begin(), values.end()}};
  }

  // Of random rows, some repeated and some left out.
  Known summed(const Known& source, std::size_t rows, std::size_t groups, std::int64_t weight) {
    const auto slots = random(rows, -1, std::ssize(source.numbers) - 1);
    const auto ids = random(rows, -1, static_cast<std::int64_t>(groups) - 1);
    const auto weights = random(rows, -weight, weight);
    std::vector<Int128> numbers(groups);
    for (std::size_t row = 0; row < rows; ++row) {
      if (slots[row] < 0 || ids[row] < 0) continue;
      numbers[std::size_t(ids[row])] += source.numbers[std::size_t(slots[row])] * weights[row];
    }
    const SumTerm term{{&source.store, {slots.data(), 0, rows}}, weights};
    return {factored_sums({&term, 1}, {ids, groups}, job_), numbers};
  }

  void expect_right(const Known& known) {
    EXPECT_LE(known.store.summarize().load, 1);
    EXPECT_TRUE(numbers_in(*key_, known.store) == known.numbers);
    EXPECT_TRUE(numbers_in(*key_, stored_and_read(known.store)) == known.numbers);
  }

  // Each explicit sum's noise, as a share of what its bound allows.
  double fullest_noise(const Store& sums) {
    const auto& scheme = dynamic_cast<const bgv::Scheme&>(sums.scheme());
    double fullest = 0;
    for (const auto& block : sums.blocks()) {
      for (const Part& part : block->parts) {
        SecretPolynomial phase = key_->phase(rlwe::cast(*part.ciphertext));
        const auto digits = scheme.ring().mixed_radix(phase);
        const Int128 whole = digits[0] + Int128{digits[1]} * scheme.ring().primes()[0];
        const double noise = std::round(double(whole) / double(scheme.plaintext_modulus()));
        fullest = std::max(fullest, std::abs(noise) / part.ciphertext->bounds.noise);
      }
    }
    return fullest / rlwe::kTailFactor;
  }

  std::shared_ptr<rlwe::SecretKey> key_ = rlwe::SecretKey::generate(
      std::make_shared<bgv::Scheme>(Ring::with_bits(4096, std::vector(2, GetParam().prime_bits)),
                                    std::uint64_t{1} << GetParam().plaintext_bits));
  std::mt19937_64 rng_{GetParam().rows};
  Job job_{2};
};

TEST_P(FactoredSums, EqualPlainArithmeticInEveryForm) {
  const FactoredCase& test = GetParam();
  for (const Known& rows : {fresh(*key_), fresh(*key_->public_key())}) {
    const Known sums = summed(rows, test.rows, test.groups, test.weight);
    ASSERT_TRUE(sums.store.has_factored());
    expect_right(sums);

    // With more rows than sums the map is nested, and with few it is flattened.
    for (const std::size_t count : {2 * test.groups, std::size_t{1}}) {
      const Known again = summed(sums, count, 3, 2);
      expect_right(again);
      const Store worked_out = explicit_form(again.store, job_);
      EXPECT_FALSE(worked_out.has_factored());
      expect_right({worked_out, again.numbers});
      EXPECT_LT(fullest_noise(worked_out), 1);
    }
  }
}

TEST_P(FactoredSums, KeepOnlyTheSlotsThatAreChosen) {
  const FactoredCase& test = GetParam();
  const Known rows = fresh(*key_->public_key());
  for (const Known& source : {rows, summed(rows, test.rows, test.groups + 5, test.weight)}) {
    const std::vector<std::int64_t> slots{3, -1, 0, 3};
    std::vector<std::int64_t> places(slots.size());
    const Store own = stored_and_read(
        own_slots({&source.store, {slots.data(), 0, slots.size()}}, {}, places, job_));
    std::vector<Int128> expected(own.size());
    expected[std::size_t(places[0])] = source.numbers[3];
    expected[std::size_t(places[2])] = source.numbers[0];
    EXPECT_EQ(places[1], -1);
    EXPECT_EQ(places[3], places[0]);
    EXPECT_EQ(contents_of(own).numbers, 2U);
    EXPECT_TRUE(numbers_in(*key_, own) == expected);
  }
}

INSTANTIATE_TEST_SUITE_P(Shapes, FactoredSums,
                         ::testing::Values(FactoredCase{50, 62, 20000, 7, 1},
                                           FactoredCase{50, 62, 9000, 5000, 1},
                                           FactoredCase{50, 62, 3000, 30, 1LL << 32},
                                           FactoredCase{50, 62, 1, 3, 1},
                                           FactoredCase{30, 36, 200, 4, 3}));

TEST(FactoredBounds, AreThoseOfTheExplicitSum) {
  const auto key = rlwe::SecretKey::generate(std::make_shared<bgv::Scheme>(
      Ring::with_bits(4096, std::vector(2, 50U)), std::uint64_t{1} << 62U));
  Job job;
  const std::vector<std::int64_t> values(10000, 7);
  const Store rows = encrypt_integers(*key->public_key(), values, {}, job);
  std::vector<std::int64_t> ids(values.size());
  std::vector<std::int64_t> weights(values.size());
  for (std::size_t row = 0; row < ids.size(); ++row) {
    ids[row] = row % 100 == 0 ? 1 : 0;
    weights[row] = std::int64_t(row % 7) - 3;
  }
  const SumTerm term{{&rows, {nullptr, 0, ids.size()}}, weights};
  const Store direct = weighted_sums({&term, 1}, {ids, 2}, job);
  const Store worked_out = explicit_form(factored_sums({&term, 1}, {ids, 2}, job), job);
  for (std::size_t group = 0; group < 2; ++group) {
    const Bounds& expected = direct.blocks()[group]->parts.at(0).ciphertext->bounds;
    const Bounds& found = worked_out.blocks()[group]->parts.at(0).ciphertext->bounds;
    EXPECT_GE(found.value, expected.value);
    EXPECT_GE(found.noise, expected.noise);
    // A smaller group takes one share of the largest one's bounds for both.
    if (group == 0) {
      EXPECT_LT(found.load(expected), 1.001);
    }
  }
}

}  // namespace
}  // namespace hecache::testing
