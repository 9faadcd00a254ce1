#include "hecache/columns/group_sums.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "hecache/base/errors.hpp"
#include "hecache/columns/decrypt.hpp"
#include "hecache/columns/encrypt.hpp"
#include "hecache/schemes/bgv/bgv.hpp"
#include "hecache/schemes/rlwe/keys.hpp"
#include "hecache/sql/blob.hpp"
#include "hecache/sql/functions.hpp"
#include "hecache/wire/blob_format.hpp"

namespace hecache::testing {
namespace {

class ManyGroups : public ::testing::Test {
 protected:
  using ByGroup = std::map<std::uint32_t, Integer>;

  [[nodiscard]] std::string blob_of(const std::vector<std::int64_t>& values) const {
    Job job;
    return sql::to_blob(encrypt_integers(*key_->public_key(), values, {}, job), Family::kInteger,
                        1);
  }

  [[nodiscard]] std::shared_ptr<Numbers> block_of(const std::vector<std::int64_t>& values) const {
    return std::make_shared<Numbers>(wire::read_numbers(sql::blob_bytes(blob_of(values))));
  }

  // The numerators, after a trip through the stored form.
  [[nodiscard]] ByGroup opened(const GroupSums& given) const {
    const GroupSums sums = wire::read_group_sums(
        to_bytes([&](Writer& writer) { wire::write_group_sums(writer, given); }));
    ByGroup totals;
    for (std::size_t i = 0; i < sums.offsets.size(); ++i) {
      totals[sums.offset_groups[i]] = sums.offsets[i];
    }
    for (const auto& [multiplier, groups, store] : sums.terms) {
      std::vector<std::int64_t> planes(plane_count(store) * store.size());
      Job job;
      decrypt_planes(*key_, store, planes, job);
      for (std::size_t i = 0; i < planes.size(); ++i) {
        totals[groups[i % groups.size()]] += multiplier * planes[i] << 32 * (i / groups.size());
      }
    }
    return totals;
  }

  std::int64_t draw(std::int64_t low, std::int64_t high) {
    return std::uniform_int_distribution(low, high)(rng_);
  }

  // Twelve blocks with scales of their own, and weights in sevenths of up to `bits` bits.
  GroupSums checked_sums(std::uint32_t groups, std::size_t batch_memory, unsigned bits) {
    constexpr std::int64_t kCommon = 7L * 6;
    StreamingGroupSums stream(batch_memory);
    ByGroup expected;
    for (std::int64_t block = 0; block < 12; ++block) {
      std::vector<std::int64_t> values(9);
      std::ranges::generate(values, [&] { return draw(-(1LL << 31), 1LL << 31); });
      const auto numbers = block_of(values);
      const std::int64_t multiplier = block % 4 == 0 ? -15 : 10;
      const std::int64_t denominator = block < 6 ? 2 : 3;
      numbers->scale = {Family::kInteger, values.size(), denominator, block, {multiplier}};
      GroupWeights weights;
      for (std::uint32_t row = 0; row < 20; ++row) {
        const auto group = static_cast<std::uint32_t>(draw(0, groups - 1)) * 1000;
        const auto slot = static_cast<std::uint32_t>(draw(0, 8));
        const Integer weight = (Integer(draw(-3, 3)) << (bits - 3)) + 1;
        const std::int64_t below = row < 5 ? 1 : 7;
        weights.add(group, {below, {slot}, {}, {weight}});
        expected[group] +=
            weight * (values[slot] * multiplier + block) * (kCommon / below / denominator);
      }
      weights.tidy();
      stream.add(numbers, std::move(weights));
    }
    GroupSums sums = std::move(stream).finish();
    EXPECT_TRUE(sums.denominator == kCommon);
    EXPECT_TRUE(opened(sums) == expected);
    return sums;
  }

  // With little room, so that sums fill their parts.
  std::shared_ptr<SecretKey> key_ = rlwe::SecretKey::generate(
      std::make_shared<bgv::Scheme>(Ring::with_bits(4096, std::vector(2, 50U)), 1ULL << 44U));
  std::mt19937_64 rng_{std::mt19937_64::default_seed + key_->context().scheme->slots()};
};

TEST_F(ManyGroups, TakeTheSmallerFormAndOneTermForAllScales) {
  for (const std::uint32_t groups : {2U, 60U}) {
    const GroupSums sums = checked_sums(groups, StreamingGroupSums::kMaxMemory, 3);
    ASSERT_EQ(sums.terms.size(), 1);
    EXPECT_EQ(sums.terms[0].store.has_factored(), groups == 60);
  }
}

TEST_F(ManyGroups, AreExactAcrossBatchesAndWithWideWeights) {
  for (const std::uint32_t groups : {2U, 60U}) {
    EXPECT_GT(checked_sums(groups, 1, 3).terms.size(), 1);
    checked_sums(groups, 400'000, 62);
    checked_sums(groups, 400'000, 100);
  }
}

TEST_F(ManyGroups, KeepNoBlockOnceTheyAreExplicit) {
  StreamingGroupSums stream(1);
  std::vector<std::weak_ptr<Numbers>> given;
  for (std::int64_t value = 1; value <= 6; ++value) {
    const auto numbers = block_of({value, 100});
    given.push_back(numbers);
    GroupWeights weights;
    weights.add(4, {1, {0}, {1}, {}});
    stream.add(numbers, std::move(weights));
  }
  EXPECT_TRUE(std::ranges::all_of(given, [](const auto& each) { return each.expired(); }));
  const GroupSums sums = std::move(stream).finish();
  EXPECT_TRUE(opened(sums) == ByGroup({{4, 21}}));
  EXPECT_EQ(sums.terms.at(0).store.summarize().ciphertexts, 1);
}

TEST_F(ManyGroups, StoreARepeatedBlockOnce) {
  const std::string block = blob_of({5});
  sql::SumGroups sums;
  for (std::int64_t group = 0; group < 10; ++group) {
    sql::CollectGroupWeights map;
    map.add(std::vector<sql::Value>{group, 0L, group + 1});
    sums.add(std::vector<sql::Value>{block, map.finish().value_or("")});
  }
  const std::string result = sums.finish().value_or("");
  EXPECT_LT(result.size(), block.size() + 1000);
  EXPECT_TRUE(opened(wire::read_group_sums(sql::blob_bytes(result))).at(9) == 50);
}

TEST_F(ManyGroups, ListARepeatedPairOnce) {
  sql::CollectGroupWeights map;
  for (std::int64_t row = 0; row < 70'000; ++row) {
    map.add(std::vector<sql::Value>{row % 2, row % 4 / 3 * 9, 0.5});
  }
  const std::string blob = map.finish().value_or("");
  const GroupWeights weights = wire::read_group_weights(sql::blob_bytes(blob));
  EXPECT_EQ(weights.slots, std::vector<std::uint32_t>({0, 0, 9}));
  EXPECT_EQ(weights.groups, std::vector<std::uint32_t>({0, 1, 1}));
  EXPECT_TRUE(weights.weights[0] == weights.denominator * 17'500);
  EXPECT_TRUE(weights.weights[2] == weights.denominator * 8'750);
}

TEST_F(ManyGroups, RefuseWhatWouldFillTheServersMemory) {
  const auto ones = [](std::uint32_t groups) {
    GroupWeights weights;
    for (; weights.groups.size() < groups; weights.weights.push(1)) {
      weights.groups.push_back(static_cast<std::uint32_t>(weights.groups.size()));
    }
    weights.slots.resize(groups);
    return weights;
  };
  // One long weight makes all the others as long.
  EXPECT_THROW(ones(300'000).weights.push(Integer(1) << 4000), CapacityError);

  GroupWeights weights = ones(100'000);
  weights.add(0, {1, {0}, {}, {Integer(1) << 4000}});
  const auto sum = [&] { StreamingGroupSums(1).add(block_of({1}), std::move(weights)); };
  EXPECT_THROW(sum(), CapacityError);
}

}  // namespace
}  // namespace hecache::testing
