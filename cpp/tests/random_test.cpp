#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <set>
#include <vector>

#include "hecache/base/cipher.hpp"
#include "hecache/kernels/kernels.hpp"
#include "hecache/random/samplers.hpp"
#include "tests/statistics.hpp"

namespace hecache::testing {
namespace {

constexpr std::size_t kSamples = std::size_t{1} << 21U;

TEST(Generator, IsAes256InCounterMode) {
  // AES-256 of a zero block under a zero key, from NIST's known-answer tests.
  constexpr std::array<std::uint8_t, 16> kFirstBlock = {0xdc, 0x95, 0xc0, 0x78, 0xa2, 0x40,
                                                        0x89, 0x89, 0xad, 0x48, 0xa2, 0x14,
                                                        0x92, 0x84, 0x20, 0x87};
  std::array<std::uint8_t, 16> block{};
  Generator(Seed{}).fill(std::span<std::uint8_t>(block));
  EXPECT_EQ(block, kFirstBlock);
}

TEST(Generator, GivesOneStreamHoweverItIsCut) {
  const Seed seed = system_seed();
  std::vector<std::uint8_t> whole(10'000);
  std::vector<std::uint8_t> pieces(whole.size());
  Generator(seed).fill(std::span(whole));
  Generator generator(seed);
  generator.fill(std::span(pieces).first(7));
  generator.fill(std::span(pieces).subspan(7));
  EXPECT_EQ(whole, pieces);
}

// Long enough for the counter to carry into its third byte.
TEST(Generator, GivesOpenSslsStreamOnEveryKernelSet) {
  const auto previous = kernels::active_set();
  for (const auto set : kernels::available_sets()) {
    kernels::select_set(set);
    const Seed seed = system_seed();
    std::vector<std::byte> expected(1'100'000);
    Cipher(Cipher::Mode::kCounter, seed).apply(expected, expected);

    std::vector<std::byte> stream(expected.size());
    Generator generator(seed);
    std::span rest(stream);
    for (std::size_t count = 0; count < 600; ++count) {
      generator.fill(rest.first(count));
      rest = rest.subspan(count);
    }
    generator.fill(rest);
    EXPECT_TRUE(stream == expected) << set;
  }
  kernels::select_set(previous);
}

TEST(Generator, NeverRepeatsItself) {
  std::set<Seed> seen;
  for (int i = 0; i < 500; ++i) {
    Generator generator;
    for (int k = 0; k < 2; ++k) {
      Seed output{};
      generator.fill_bytes(output);
      EXPECT_TRUE(seen.insert(output).second);
    }
  }
}

void expect_independent(const SmallPolynomial& samples) {
  const std::vector<double> reals = as_reals(samples);
  for (const std::size_t lag : {1UL, 2UL, 8UL, 64UL, 1024UL, 4096UL, kSamples / 4, kSamples / 2}) {
    const std::span all(reals);
    EXPECT_LT(correlation_score(all.first(kSamples - lag), all.subspan(lag)), kSigmas) << lag;
  }
}

TEST(Samplers, SecretsAreUniformlyTernary) {
  Generator generator;
  const SmallPolynomial samples = sample_ternary(generator, kSamples);
  std::size_t total = 0;
  for (const int value : {-1, 0, 1}) {
    const auto count = static_cast<std::size_t>(std::ranges::count(samples, value));
    EXPECT_TRUE(is_plausible(count, kSamples, 1.0 / 3)) << value << ": " << count;
    total += count;
  }
  EXPECT_EQ(total, kSamples);
  expect_independent(samples);
}

TEST(Samplers, ErrorsAreCentredBinomial) {
  Generator generator;
  const SmallPolynomial samples = sample_error(generator, kSamples);
  std::size_t total = 0;
  double probability = std::ldexp(1.0, -42);
  for (int heads = 0; heads <= 42; ++heads) {
    const auto count = static_cast<std::size_t>(std::ranges::count(samples, heads - 21));
    EXPECT_TRUE(is_plausible(count, kSamples, probability)) << heads - 21 << ": " << count;
    total += count;
    probability *= (42.0 - heads) / (heads + 1);
  }
  EXPECT_EQ(total, kSamples);
  EXPECT_NEAR(mean_square(as_reals(samples)) / kErrorVariance, 1, 0.01);
  EXPECT_GE(kErrorVariance, 3.19 * 3.19);  // what the security table assumes
  expect_independent(samples);
}

TEST(Samplers, UniformResiduesCoverTheModulusEvenly) {
  // Just above a power of two, half of all words are rejected; just below, hardly any.
  for (const std::uint64_t value : {(1ULL << 40U) + 15, (1ULL << 50U) - 27, (3ULL << 58U) + 1}) {
    Generator generator;
    std::vector<std::uint64_t> samples(kSamples / 8);
    sample_uniform(generator, samples, Modulus(value));
    ASSERT_LT(std::ranges::max(samples), value);
    std::array<std::size_t, 16> high{};
    std::array<std::size_t, 16> low{};
    for (const std::uint64_t sample : samples) {
      ++high.at(sample * 16 / value);
      ++low.at(sample % 16);
    }
    for (std::size_t bin = 0; bin < 16; ++bin) {
      EXPECT_TRUE(is_plausible(high.at(bin), samples.size(), 1.0 / 16)) << value << " " << bin;
      EXPECT_TRUE(is_plausible(low.at(bin), samples.size(), 1.0 / 16)) << value << " " << bin;
    }
  }
}

}  // namespace
}  // namespace hecache::testing
