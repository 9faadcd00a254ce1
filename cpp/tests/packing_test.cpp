// Evaluation keys and packing. The noise is measured with the secret key, from both sides.
#include "hecache/schemes/bgv/packing.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <numbers>
#include <numeric>
#include <vector>

#include "hecache/columns/pack.hpp"
#include "hecache/schemes/rlwe/keys.hpp"
#include "hecache/schemes/rlwe/noise.hpp"
#include "tests/statistics.hpp"

namespace hecache::packing_tests {
namespace {

using Blocks = std::vector<std::shared_ptr<const Block>>;
using Numbers = std::vector<std::int64_t>;
using Sums = std::vector<const rlwe::Ciphertext*>;
using testing::kSigmas;
using testing::mean_square;

class SumPacking : public ::testing::Test {
 protected:
  static constexpr std::size_t kSize = 4096;
  static constexpr std::uint64_t kT = std::uint64_t{1} << 62U;

  [[nodiscard]] std::unique_ptr<Ciphertext> encrypt(std::int64_t value) const {
    return key_->public_key()->encrypt({std::span(&value, 1), std::abs(double(value))});
  }

  // Each part is a value and a shift. `noise` is a share of the limit that the parts claim.
  [[nodiscard]] std::shared_ptr<const Block> sum(
      const std::vector<std::pair<std::int64_t, unsigned>>& parts, double noise = 0) const {
    auto block = std::make_shared<Block>();
    for (const auto& [value, shift] : parts) {
      block->parts.push_back({encrypt(value), shift});
      if (noise > 0) block->parts.back().ciphertext->bounds.noise = noise * limit_;
    }
    return block;
  }

  Store packed(const Blocks& blocks) { return pack({key_->context(), blocks}, *evaluation_, job_); }

  [[nodiscard]] Numbers numbers(const Store& store) const {
    Numbers out;
    for (const auto& block : store.blocks()) {
      Numbers totals(block->count);
      Numbers slots(block->count);
      for (const auto& [ciphertext, shift] : block->parts) {
        EXPECT_EQ(rlwe::cast(*ciphertext).c0.width(), block->count);
        EXPECT_LE(ciphertext->bounds.load(scheme_->limits()), 1);
        key_->decrypt(*ciphertext, slots);
        for (std::size_t i = 0; i < slots.size(); ++i) totals[i] += slots[i] << shift;
      }
      out.insert(out.end(), totals.begin(), totals.end());
    }
    return out;
  }

  // Of a ciphertext of zeros.
  [[nodiscard]] std::vector<double> noise(const rlwe::Ciphertext& ciphertext) const {
    const Modulus& q = scheme_->ring().prime(0);
    SecretPolynomial phase = key_->phase(ciphertext);
    kernels::scale(phase.limb(0), phase.limb(0), q.inverse(q.reduce(kT)), q);
    Numbers out(phase.width());
    kernels::center(out, phase.limb(0), q);
    return testing::as_reals(out);
  }

  std::shared_ptr<bgv::Scheme> scheme_ =
      std::make_shared<bgv::Scheme>(Ring::with_bits(kSize, std::vector{50U, 50U}), kT);
  double limit_ = scheme_->limits().noise;
  std::shared_ptr<rlwe::SecretKey> key_ = rlwe::SecretKey::generate(scheme_);
  Job job_{2};
  std::shared_ptr<bgv::EvaluationKey> evaluation_ = bgv::EvaluationKey::generate(*key_, job_);
};

TEST(Automorphism, SubstitutesAPowerOfX) {
  const auto ring = Ring::with_bits(1024, std::vector{26U});
  for (const std::size_t exponent : {3U, 33U, 1025U, 2047U}) {
    std::vector<std::uint64_t> values(1024);
    std::iota(values.begin(), values.end(), 1);
    std::vector<std::uint64_t> expected(1024);
    for (std::size_t i = 0; i < 1024; ++i) {
      const std::size_t power = i * exponent % 2048;
      expected[power % 1024] = power < 1024 ? values[i] : ring->prime(0).value() - values[i];
    }
    std::vector<std::uint64_t> image(1024);
    kernels::forward(values, ring->tables(0));
    bgv::Automorphism(1024, exponent).apply(image, values);
    kernels::inverse(image, ring->tables(0));
    EXPECT_EQ(image, expected);
  }
}

TEST(LargestSpectrum, EqualsTheDefinition) {
  constexpr std::size_t kSize = 128;
  Generator generator(Seed{});
  const std::vector errors{sample_error(generator, kSize), sample_error(generator, kSize)};
  double largest = 0;
  for (std::size_t root = 1; root < 2 * kSize; root += 2) {
    double total = 0;
    for (const SmallPolynomial& error : errors) {
      std::complex<double> value;
      for (std::size_t i = 0; i < kSize; ++i) {
        value += double(error[i]) * std::polar(1.0, std::numbers::pi * double(i * root) / kSize);
      }
      total += std::norm(value);
    }
    largest = std::max(largest, total);
  }
  EXPECT_NEAR(bgv::largest_spectrum(errors) / largest, 1, 1e-9);
}

TEST_F(SumPacking, TheNoiseOfIdenticalSumsIsFreshAndWithinItsBound) {
  EXPECT_EQ(evaluation_->digit_bits(), 17U);
  constexpr std::size_t kCount = testing::sample_size(1024);
  const auto zero = encrypt(0);
  const Sums sums(kCount, &rlwe::cast(*zero));
  const auto result = bgv::pack_sums(sums, *evaluation_, job_);
  EXPECT_FALSE(result->correlated);
  const std::vector<double> first = noise(*result);
  const double deviation = std::sqrt(mean_square(first));
  EXPECT_LT(deviation, result->bounds.noise);
  EXPECT_GT(deviation, result->bounds.noise / 12);

  // The bound also covers combinations of slots, such as their total.
  const double total = std::accumulate(first.begin(), first.end(), 0.0);
  EXPECT_LT(std::abs(total), kSigmas * result->bounds.noise * std::sqrt(double(kCount)) / 2);
  // With fixed digits, a second run would repeat the noise.
  const std::vector<double> second = noise(*bgv::pack_sums(sums, *evaluation_, job_));
  EXPECT_LT(testing::correlation_score(first, second), 2 * kSigmas);
}

// Noise that is large and equal in all the sums passes through, and adds up in a later total.
TEST_F(SumPacking, TheBoundCoversFullyCorrelatedSums) {
  const std::int64_t zero = 0;
  std::unique_ptr<Ciphertext> loud;
  do {
    loud = key_->encrypt({std::span(&zero, 1), 0});
  } while (std::abs(noise(rlwe::cast(*loud)).front()) < 6);
  scheme_->multiply(*loud, 1 << 27);
  const auto& source = rlwe::cast(*loud);
  const auto result = bgv::pack_sums(Sums(16, &source), *evaluation_, job_);
  ASSERT_FALSE(result->correlated);
  const double switches = evaluation_->packing_noise(16);
  EXPECT_NEAR(result->bounds.noise / std::hypot(4 * source.bounds.noise, switches), 1, 1e-6);
  for (const double each : noise(*result)) {
    EXPECT_NEAR(each, noise(source).front(), 1.5 * switches);
  }
}

TEST_F(SumPacking, LoudSumsGetABoundForEachSlot) {
  const Store store = packed(Blocks(9, sum({{-5, 0}}, 0.5)));
  EXPECT_EQ(numbers(store), Numbers(9, -5));
  ASSERT_EQ(store.blocks().size(), 1U);
  const auto& result = rlwe::cast(*store.blocks()[0]->parts[0].ciphertext);
  EXPECT_TRUE(result.correlated);
  EXPECT_GT(result.bounds.noise, 0.501 * limit_);
  EXPECT_LT(result.bounds.noise, 0.51 * limit_);
}

TEST_F(SumPacking, AFullSumKeepsItsOwnBlock) {
  const auto full = sum({{1, 0}, {2, 4}}, 1);
  const Store store = packed({sum({{7, 0}}), sum({{8, 0}}), full, full, sum({{9, 0}}), sum({})});
  EXPECT_EQ(numbers(store), (Numbers{7, 8, 33, 33, 9, 0}));
  ASSERT_EQ(store.blocks().size(), 4U);
  EXPECT_NE(store.blocks()[1], store.blocks()[2]);
  EXPECT_THROW(bgv::pack_sums(Sums(2, &rlwe::cast(*full->parts[0].ciphertext)), *evaluation_, job_),
               CapacityError);
}

TEST_F(SumPacking, PartsLineUpByShiftAndRepeat) {
  const auto twice = sum({{3, 8}, {-1, 0}, {4, 8}});
  auto seeded = std::make_shared<Block>();
  const std::int64_t value = 11;
  seeded->parts.push_back({key_->encrypt({std::span(&value, 1), 20}), 0});
  const Store store = packed({sum({}), twice, seeded, sum({{1, 40}}), twice, sum({}), sum({})});
  EXPECT_EQ(numbers(store), (Numbers{0, 1791, 11, 1LL << 40, 1791, 0, 0}));
  ASSERT_EQ(store.blocks().size(), 1U);
  std::vector<std::pair<unsigned, double>> parts;
  for (const Part& part : store.blocks()[0]->parts) {
    parts.emplace_back(part.shift, part.ciphertext->bounds.value);
  }
  EXPECT_EQ(parts, (decltype(parts){{0, 20}, {8, 3}, {8, 4}, {40, 1}}));
}

TEST_F(SumPacking, ZerosAloneNeedNoCiphertext) {
  EXPECT_EQ(packed({}).size(), 0U);
  const Store store = packed(Blocks(3, sum({})));
  EXPECT_EQ(numbers(store), Numbers(3));
  EXPECT_EQ(store.blocks().size(), 3U);
}

TEST_F(SumPacking, ABlockEndsWhenItsSlotsAreFull) {
  Blocks blocks(kSize + 2, sum({}));
  Numbers expected(blocks.size());
  for (const std::size_t slot : {std::size_t{0}, kSize / 2, kSize - 1, kSize + 1}) {
    expected[slot] = std::int64_t(slot) + 1;
    blocks[slot] = sum({{expected[slot], 0}});
  }
  const Store store = packed(blocks);
  EXPECT_EQ(numbers(store), expected);
  EXPECT_EQ(store.start(1), std::int64_t{kSize});
}

TEST_F(SumPacking, ABlockEndsBeforeItHasTooManyParts) {
  // With no mask, they take little memory.
  const auto wide = [&](unsigned first) {
    auto block = std::make_shared<Block>();
    for (unsigned k = 0; k <= Block::kMaxParts / 2; ++k) {
      auto zero = scheme_->blank(0);
      zero->c0 = scheme_->ring().zero(1);
      block->parts.push_back({std::move(zero), first + k});
    }
    return block;
  };
  EXPECT_EQ(packed({wide(0), wide(4000)}).blocks().size(), 2U);
}

}  // namespace
}  // namespace hecache::packing_tests
