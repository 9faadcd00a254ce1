#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <random>
#include <string>
#include <vector>

#include "hecache/base/errors.hpp"
#include "hecache/columns/decrypt.hpp"
#include "hecache/columns/encrypt.hpp"
#include "hecache/schemes/bgv/bgv.hpp"
#include "hecache/schemes/ckks/ckks.hpp"
#include "hecache/schemes/paillier/keys.hpp"
#include "hecache/schemes/rlwe/keys.hpp"
#include "hecache/sql/blob.hpp"
#include "hecache/sql/factor.hpp"
#include "hecache/sql/functions.hpp"
#include "hecache/wire/blob_format.hpp"
#include "hecache/wire/envelope.hpp"

namespace hecache::testing {
namespace {

using namespace std::literals;
using Row = std::vector<sql::Value>;
using Values = std::vector<std::int64_t>;

bool same(const Fraction& a, const Fraction& b) {
  return a.numerator * b.denominator == b.numerator * a.denominator;
}

template <class Function>
std::string aggregate(const std::vector<Row>& rows) {
  Function function;
  for (const Row& row : rows) function.add(row);
  return function.finish().value_or("");
}

TEST(Factors, AreReadExactly) {
  const std::vector<std::pair<sql::Value, Fraction>> cases = {
      {"-0.070"sv, {-7, 100}},
      {"+.5"sv, {1, 2}},
      {"12.E+2"sv, {1200, 1}},
      {"1.5/-4.5"sv, {-1, 3}},
      {"9223372036854775808"sv, {Integer(1) << 63, 1}},
      {"0.0000000000000000001"sv, {1, power(10, 19)}},
      {std::numeric_limits<std::int64_t>::min(), {-(Integer(1) << 63), 1}},
      {0.1, {1, 10}},
      {1e23, {power(10, 23), 1}},
      {5e-324, {5, power(10, 324)}}};
  for (const auto& [value, expected] : cases) {
    EXPECT_TRUE(same(sql::to_fraction(value), expected));
    const auto quick = sql::to_short_decimal(value);
    EXPECT_TRUE(!quick || same(quick->fraction(), expected));
  }
  for (const sql::Value& bad : Row{""sv, "."sv, "-"sv, "1e"sv, "1.2.3"sv, " 1"sv, "1/0"sv,
                                   "1/2/3"sv, std::numeric_limits<double>::infinity()}) {
    EXPECT_FALSE(sql::to_short_decimal(bad));
    EXPECT_THROW(sql::to_fraction(bad), std::invalid_argument);
  }
  EXPECT_THROW(sql::to_fraction("1e99999999999"sv), CapacityError);
  EXPECT_THROW(sql::to_fraction(std::string(2000, '9')), CapacityError);
}

class Functions : public ::testing::TestWithParam<std::string> {
 protected:
  static std::shared_ptr<SecretKey> generate() {
    if (GetParam() == "Paillier") {
      return std::make_shared<paillier::SecretKey>(paillier::Trapdoor::generate(2048, 1));
    }
    if (GetParam() == "CKKS") {
      return rlwe::SecretKey::generate(
          std::make_shared<ckks::Scheme>(Ring::with_bits(8192, std::vector(4, 50U)), 64));
    }
    // With little room, so that sums fill their parts.
    return rlwe::SecretKey::generate(
        std::make_shared<bgv::Scheme>(Ring::with_bits(4096, std::vector(2, 50U)), 1ULL << 44U));
  }

  [[nodiscard]] std::string encrypted(const Values& values) const {
    Job job;
    return sql::to_blob(encrypt_integers(*key_, values, {}, job), Family::kInteger, 1);
  }

  [[nodiscard]] Fraction decrypted(const std::string& blob, std::size_t slot = 0) const {
    Numbers numbers = wire::read_numbers(sql::blob_bytes(blob));
    Fraction total{numbers.scale.offset, numbers.scale.denominator};
    for (std::size_t k = 0; k < numbers.blocks.size(); ++k) {
      const Store store(numbers.context, {std::make_shared<Block>(std::move(numbers.blocks[k]))});
      Values planes(plane_count(store) * store.size());
      Job job;
      decrypt_planes(*key_, store, planes, job);
      for (std::size_t i = 0; i < plane_count(store); ++i) {
        total.numerator += numbers.scale.multipliers[k] * planes[i * store.size() + slot] << 32 * i;
      }
    }
    return total;
  }

  std::int64_t random(std::int64_t low, std::int64_t high) {
    return std::uniform_int_distribution(low, high)(rng_);
  }

  std::shared_ptr<SecretKey> key_ = generate();
  std::mt19937_64 rng_{GetParam().size()};
};

// More multipliers than there are free lanes, more blocks than are held at once, repeated slots,
// and weights that overflow 64 bits as products or as sums.
TEST_P(Functions, WeightedSumsEqualPlainIntegers) {
  sql::WeightedSum sum;
  Integer expected;
  for (std::int64_t block = 0; block < 40; ++block) {
    Values values(7);
    std::ranges::generate(values, [&] { return random(-(1LL << 31), 1LL << 31); });
    const std::int64_t multiplier = block % 13 - 3;
    const std::int64_t most = block % 10 == 0 ? INT64_MAX : 1000;
    std::vector<Row> rows;
    for (int row = 0; row < 12; ++row) {
      const std::int64_t slot = random(0, 6);
      const std::int64_t weight = random(-most, most);
      const bool halved = random(0, 3) == 0;
      rows.push_back({slot, weight, halved ? "0.5"sv : "1"sv});
      expected += Integer(values[std::size_t(slot)]) * multiplier * weight * (halved ? 1 : 2);
    }
    sum.add(Row{sql::Multiply()(Row{encrypted(values), multiplier}).value_or(""),
                aggregate<sql::CollectWeights>(rows)});
  }
  EXPECT_TRUE(same(decrypted(sum.finish().value_or("")), {expected, 2}));
}

TEST_P(Functions, AddWorksSlotBySlotAcrossScales) {
  const std::string third = sql::Multiply()(Row{encrypted({1, -2}), "1/3"sv}).value_or("");
  std::string sum = encrypted({10, 20});
  for (int i = 0; i < 4; ++i) sum = sql::Add()(Row{sum, third}).value_or("");
  EXPECT_TRUE(same(decrypted(sum, 0), {34, 3}));
  EXPECT_TRUE(same(decrypted(sum, 1), {52, 3}));
  EXPECT_EQ(wire::read_numbers(sql::blob_bytes(sum)).blocks.size(), 2);
}

TEST_P(Functions, RefuseTooManyScales) {
  const std::string one = encrypted({1});
  const auto sum_reciprocals = [&] {
    sql::Sum sum;
    for (std::size_t i = 1; i <= Scale::kMaxTerms + 1; ++i) {
      sum.add(Row{sql::Multiply()(Row{one, "1/" + std::to_string(i)}).value_or("")});
    }
  };
  EXPECT_THROW(sum_reciprocals(), CapacityError);
}

// Anyone can correct a checksum, so the parser must stand whatever is behind one.
TEST_P(Functions, GiveAResultOrAKnownErrorForAnyChangedByte) {
  const std::vector blobs = {encrypted({1, 2, 3}),
                             aggregate<sql::CollectWeights>({{0L, "2.5"sv}, {2L, -300L}})};
  int refused = 0;
  for (std::size_t which = 0; which < 2; ++which) {
    const std::size_t covered = blobs[which].size() - sizeof(Cipher::Tag);
    for (std::size_t at = 0; at < std::min<std::size_t>(covered, 360); ++at) {
      std::vector changed = blobs;
      const auto bytes = std::as_writable_bytes(std::span(changed[which]));
      bytes[at] ^= std::byte(random(1, 255));
      std::ranges::copy(wire::checksum(bytes.first(covered)), bytes.subspan(covered).begin());
      try {
        EXPECT_FALSE(aggregate<sql::WeightedSum>({{changed[0], changed[1]}}).empty());
      } catch (const Error&) {
        ++refused;
      } catch (const std::invalid_argument&) {
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, 40);
}

INSTANTIATE_TEST_SUITE_P(Sql, Functions, ::testing::Values("BGV", "CKKS", "Paillier"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace hecache::testing
