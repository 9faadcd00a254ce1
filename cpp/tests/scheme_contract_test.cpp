// What the caches rely on in every base scheme.
#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <limits>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "hecache/base/errors.hpp"
#include "hecache/schemes/bgv/bgv.hpp"
#include "hecache/schemes/ckks/ckks.hpp"
#include "hecache/schemes/paillier/keys.hpp"
#include "hecache/schemes/rlwe/keys.hpp"

namespace hecache::testing {
namespace {

using Integers = std::vector<std::int64_t>;

std::shared_ptr<SecretKey> generate(const std::string& name) {
  if (name == "BGV") {
    return rlwe::SecretKey::generate(
        std::make_shared<bgv::Scheme>(Ring::with_bits(4096, std::vector(2, 50U)), 1ULL << 50U));
  }
  if (name == "CKKS") {
    return rlwe::SecretKey::generate(
        std::make_shared<ckks::Scheme>(Ring::with_bits(8192, std::vector(4, 50U)), 64));
  }
  return std::make_shared<paillier::SecretKey>(paillier::Trapdoor::generate(2048, 1));
}

const SecretKey& key_of(const std::string& name) {
  static std::map<std::string, std::shared_ptr<SecretKey>> keys;
  if (!keys.contains(name)) keys[name] = generate(name);
  return *keys[name];
}

class SchemeContract : public ::testing::TestWithParam<std::string> {
 protected:
  static std::unique_ptr<Ciphertext> encrypted(const Key& key, const Integers& values) {
    return key.encrypt({std::span(values), 100});
  }

  [[nodiscard]] Integers decrypted(const Ciphertext& ciphertext, std::size_t count = 1) const {
    if (scheme_.is_exact()) {
      Integers out(count);
      key_.decrypt(ciphertext, std::span(out));
      return out;
    }
    std::vector<Int128> steps(count);
    key_.decrypt(ciphertext, std::span(steps));
    return {steps.begin(), steps.end()};
  }

  const SecretKey& key_ = key_of(GetParam());
  std::shared_ptr<const Key> public_ = key_.public_key();
  const Scheme& scheme_ = *key_.context().scheme;
};

TEST_P(SchemeContract, ProductOfACopyLeavesTheOriginal) {
  for (const Key* key : {public_.get(), static_cast<const Key*>(&key_)}) {
    for (const Integers& values : {Integers{-7}, Integers{100, 0, -100}}) {
      const auto original = encrypted(*key, values);
      for (const std::int64_t factor : {0, 1, -1, 3, -1'000'003}) {
        const auto product = scheme_.copy(*original);
        EXPECT_EQ(decrypted(*product, values.size()), values);
        scheme_.multiply(*product, factor);
        Integers expected = values;
        for (std::int64_t& value : expected) value *= factor;
        EXPECT_EQ(decrypted(*product, values.size()), expected);
        const double size = std::abs(static_cast<double>(factor));
        EXPECT_GE(product->bounds.value, original->bounds.value * size);
        EXPECT_GE(product->bounds.noise, original->bounds.noise * size);
      }
      EXPECT_EQ(decrypted(*original, values.size()), values);
    }
  }
}

TEST_P(SchemeContract, ProductsAddUpLikeAnyCiphertext) {
  const auto pivot = encrypted(*public_, {8});
  auto sum = encrypted(key_, {5});
  for (const std::int64_t factor : {-2, 0, 11}) {
    const auto product = scheme_.copy(*pivot);
    scheme_.multiply(*product, factor);
    ASSERT_TRUE(scheme_.try_add(*sum, *product));
  }
  const Integers one{1};
  scheme_.add_plain(*sum, {std::span(one), 1});
  EXPECT_EQ(decrypted(*sum), Integers{78});
}

TEST_P(SchemeContract, EveryProductIsRightUntilOneIsRefused) {
  const auto ciphertext = encrypted(*public_, {100});
  EXPECT_THROW(scheme_.multiply(*ciphertext, std::numeric_limits<std::int64_t>::min()),
               CapacityError);
  std::int64_t expected = 100;
  for (; ciphertext->bounds.load(scheme_.limits()) < 0.499; expected *= -2) {
    ASSERT_EQ(decrypted(*ciphertext), Integers{expected});
    scheme_.multiply(*ciphertext, -2);
  }
  const double before = ciphertext->bounds.value;
  EXPECT_THROW(scheme_.multiply(*ciphertext, 3), CapacityError);
  EXPECT_EQ(ciphertext->bounds.value, before);
  EXPECT_EQ(decrypted(*ciphertext), Integers{expected});
}

TEST_P(SchemeContract, TheDefaultsRefuseByName) {
  const auto ciphertext = encrypted(key_, {1});
  EXPECT_THROW(std::ignore = scheme_.Scheme::copy(*ciphertext), std::invalid_argument);
  try {
    scheme_.Scheme::multiply(*ciphertext, 2);
    FAIL();
  } catch (const std::invalid_argument& problem) {
    EXPECT_TRUE(std::string(problem.what()).starts_with(GetParam()));
  }
}

INSTANTIATE_TEST_SUITE_P(Bases, SchemeContract, ::testing::Values("BGV", "CKKS", "Paillier"),
                         [](const auto& test) { return test.param; });

TEST(SchemeContractOnReals, AProductKeepsItsErrorBound) {
  const SecretKey& key = key_of("CKKS");
  const std::vector values{0.375};
  const auto ciphertext = key.public_key()->encrypt({std::span(values), 1});
  key.context().scheme->multiply(*ciphertext, -1'000'000);
  std::vector<double> out(1);
  key.decrypt(*ciphertext, std::span(out));
  EXPECT_NEAR(out[0], -375'000, ciphertext->bounds.error);
  EXPECT_TRUE(ciphertext->bounds.error > 0 && ciphertext->bounds.error < 1e-6);
}

}  // namespace
}  // namespace hecache::testing
