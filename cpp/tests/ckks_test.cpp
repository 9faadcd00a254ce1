#include "hecache/schemes/ckks/ckks.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <random>
#include <stdexcept>
#include <vector>

#include "hecache/base/errors.hpp"
#include "hecache/schemes/rlwe/keys.hpp"

namespace hecache::testing {
namespace {

using Reals = std::vector<double>;

class Ckks : public ::testing::Test {
 protected:
  static std::unique_ptr<Ciphertext> encrypted(const Key& key, const Reals& values, double bound) {
    return key.encrypt({std::span(values), bound});
  }

  [[nodiscard]] Reals decrypted(const Ciphertext& ciphertext, std::size_t count) const {
    Reals out(count);
    key_->decrypt(ciphertext, std::span(out));
    return out;
  }

  // The slots before decryption rounds them, less `expected` in each.
  [[nodiscard]] Reals noise_of(const Ciphertext& any, std::size_t count, Int128 expected) const {
    const ckks::Ciphertext& ciphertext = ckks::cast(any);
    const int scale = ciphertext.scale_bits;
    std::vector<Int128> steps(count);
    const double bound = any.bounds.value + std::ldexp(any.bounds.noise, scale);
    EXPECT_TRUE(scheme_->encoder().decode(key_->phase(ciphertext), bound, scale - 60, steps));
    Reals out;
    for (const Int128 x : steps) out.push_back(static_cast<double>(x - (expected << 60)) * 0x1p-60);
    return out;
  }

  std::shared_ptr<ckks::Scheme> scheme_ =
      std::make_shared<ckks::Scheme>(Ring::with_bits(8192, std::vector(4, 50U)), 64);
  std::shared_ptr<rlwe::SecretKey> key_ = rlwe::SecretKey::generate(scheme_);
  std::shared_ptr<const Key> public_ = key_->public_key();
  std::size_t slots_ = scheme_->slots();
};

TEST_F(Ckks, SlotNoiseIsWhatTheModelPredictsAndWithinItsBound) {
  const auto n = static_cast<double>(slots_);
  const double public_variance = kErrorVariance * (1 + 4 * n * kTernaryVariance);
  for (const auto& [key, variance] : {std::pair(public_.get(), public_variance),
                                      std::pair<const Key*, double>(key_.get(), kErrorVariance)}) {
    double squares = 0;
    for (int round = 0; round < 8; ++round) {
      const auto ciphertext = encrypted(*key, Reals(slots_, 0x1p31), 0x1p31);
      for (const double noise : noise_of(*ciphertext, slots_, Int128{1} << 31)) {
        ASSERT_LE(std::abs(noise), ciphertext->bounds.noise);
        squares += noise * noise;
      }
    }
    EXPECT_NEAR(squares * 0x1p128 / (8 * n) / (n * variance), 1, 0.1);
  }
}

TEST_F(Ckks, TheNoiseOfASumIsWithinItsBound) {
  std::mt19937_64 rng(slots_);
  std::vector<std::int64_t> values(slots_);
  for (auto& x : values) x = rng() % 2 == 0 ? 1LL << 31 : -(1LL << 31);
  for (const Key* key : std::vector<const Key*>{public_.get(), key_.get()}) {
    const auto source = key->encrypt({std::span<const std::int64_t>(values), 0x1p31});
    for (const unsigned bits : {1U, 2U, 7U, 10U}) {
      for (const std::uint32_t stride : {1U, 3U, 4000U}) {
        std::vector<std::uint32_t> slots;
        std::vector<std::int64_t> weights;
        Int128 expected = 0;
        for (std::uint32_t slot = 0; slot < slots_; slot += stride) {
          slots.push_back(slot);
          weights.push_back(static_cast<std::int64_t>(rng() >> (64 - bits) | 1U));
          expected += Int128{weights.back()} * values[slot];
        }
        const auto accumulator = scheme_->accumulator();
        accumulator->add(*scheme_->operand(*source), {slots, weights});
        const auto sums = accumulator->finish({});
        ASSERT_EQ(sums.size(), 1U);
        EXPECT_EQ(ckks::cast(*sums[0]).c0.width(), 1U);
        std::vector<Int128> total(1);
        key_->decrypt(*sums[0], std::span(total));
        EXPECT_TRUE(total[0] == expected);
        if (std::ldexp(sums[0]->bounds.value, -ckks::cast(*sums[0]).scale_bits) < 0x1p47) {
          EXPECT_LE(std::abs(noise_of(*sums[0], 1, expected)[0]), sums[0]->bounds.noise);
        }
      }
    }
  }
}

TEST_F(Ckks, SingleValuesAddToEachOtherAndToZeros) {
  const auto zero = [&] { return encrypted(*public_, Reals(2), 0); };
  const auto sum = zero();
  for (const double value : {1.5, -0.25, 1e6}) {
    ASSERT_TRUE(scheme_->try_add(*sum, *encrypted(*public_, {value}, 1e6)));
  }
  ASSERT_TRUE(scheme_->try_add(*sum, *zero()));
  const Reals more = {0.125};
  scheme_->add_plain(*sum, {std::span(more), 1});
  EXPECT_EQ(decrypted(*sum, 1), Reals{1000001.375});
  EXPECT_GT(sum->bounds.error, 0);
  EXPECT_LT(sum->bounds.error, 1e-13);
}

TEST_F(Ckks, PackedValuesAddSlotBySlot) {
  const auto sum = encrypted(*key_, {1, 2, 3}, 4);
  ASSERT_TRUE(scheme_->try_add(*sum, *encrypted(*public_, {0.5, -2}, 4)));
  EXPECT_EQ(decrypted(*sum, 4), (Reals{1.5, 0, 3, 0}));
}

TEST_F(Ckks, FormsThatDifferAreKeptApart) {
  const std::vector<std::int64_t> whole = {7};
  const auto scalar = encrypted(*key_, {1}, 4);
  const auto packed = encrypted(*key_, {1, 2}, 4);
  EXPECT_FALSE(scheme_->try_add(*scalar, *packed));
  EXPECT_FALSE(scheme_->try_add(*packed, *scalar));
  EXPECT_FALSE(scheme_->try_add(*scalar, *key_->encrypt({std::span(whole), 7})));
  EXPECT_EQ(decrypted(*scalar, 1), Reals{1});
  EXPECT_THROW(encrypted(*key_, {1}, 0x1p90), CapacityError);
}

TEST_F(Ckks, AnotherKeyOrAnAlteredCiphertextIsNoticed) {
  const auto other = rlwe::SecretKey::generate(scheme_);
  for (const std::size_t count : {1UL, 5UL}) {
    EXPECT_THROW((void)decrypted(*encrypted(*other, Reals(count), 1), count), CorruptDataError);
    const auto altered = encrypted(*key_, Reals(count), 1);
    ckks::cast(*altered).c0.limb(3)[0] ^= 1U;
    EXPECT_THROW((void)decrypted(*altered, count), CorruptDataError);
  }
}

}  // namespace
}  // namespace hecache::testing
