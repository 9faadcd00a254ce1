#include <gmpxx.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <numbers>
#include <random>
#include <stdexcept>
#include <vector>

#include "hecache/random/gaussian_loop.hpp"
#include "hecache/schemes/openfhe/embedding.hpp"
#include "hecache/schemes/openfhe/interop.hpp"
#include "hecache/schemes/openfhe/keys.hpp"
#include "hecache/schemes/openfhe/slot_order.hpp"

namespace hecache::openfhe {
namespace {

Parameters parameters_for(Kind kind, std::size_t size, const std::vector<unsigned>& bits) {
  const auto ring = Ring::with_bits(size, bits);
  Parameters out;
  out.kind = kind;
  out.ring_size = size;
  out.primes.assign(ring->primes().begin(), ring->primes().end());
  for (std::size_t i = 0; i < ring->limbs(); ++i) out.roots.push_back(ring->tables(i).root());
  out.plaintext_modulus = kind == Kind::kBgv ? 65537 : 38;
  out.noise_scale = kind == Kind::kBgv ? 65537 : 1;
  out.key_tag = "tag";
  return out;
}

Parameters usual(Kind kind) { return parameters_for(kind, 4096, {50, 38, 20}); }

SecretKey key_for(const Parameters& parameters) {
  Generator generator;
  return {Scheme::make(parameters), sample_ternary(generator, parameters.ring_size), nullptr};
}

TEST(OpenFheScheme, ErrorsFollowTheDiscreteGaussian) {
  constexpr std::size_t kCount = 1U << 22U;
  constexpr int kTail = 13;
  const auto bin = [](double x) {
    return static_cast<std::size_t>(std::clamp<double>(x + kTail, 0, 2 * kTail));
  };
  Generator generator;
  std::array<double, 2 * kTail + 1> counts{};
  for (const std::int8_t sample : sample_gaussian(generator, kCount)) ++counts.at(bin(sample));
  std::array<double, 2 * kTail + 1> expected{};
  for (int x = -40; x <= 40; ++x) {
    expected.at(bin(x)) +=
        kCount * std::exp(-x * x / (2 * 3.19 * 3.19)) / (3.19 * std::sqrt(2 * std::numbers::pi));
  }
  double chi_squared = 0;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    chi_squared += std::pow(counts[i] - expected[i], 2) / expected[i];
  }
  // With 26 degrees of freedom, each side fails about once in 10^9 runs.
  EXPECT_LT(chi_squared, 95);
  EXPECT_GT(chi_squared, 2);
}

TEST(OpenFheScheme, TheGaussianTableIsWithinOneOfItsDefinition) {
  const auto wide = [](double x) { return mpf_class(x, 256); };
  // exp(-1 / (2 * deviation^2)), by its series. Its power k^2 is the weight of k.
  mpf_class base = wide(0);
  mpf_class term = wide(1);
  for (int k = 1; k < 40; ++k) {
    base += term;
    term /= wide(-2 * k) * kGaussianDeviation * kGaussianDeviation;
  }
  std::vector<mpf_class> above(80, wide(0));
  for (std::size_t k = above.size() - 1; k > 0; --k) {
    mpf_pow_ui(term.get_mpf_t(), base.get_mpf_t(), k * k);
    above[k - 1] = above[k] + 2 * term;
  }
  for (std::size_t k = 0; k < above.size(); ++k) {
    const long stored = k < gaussian::kLargest ? gaussian::kTails.at(k) : 0;
    term = above[k] / (1 + above[0]) * 0x1p62 - stored;
    EXPECT_LT(std::abs(term.get_d()), 1) << k;
  }
}

TEST(OpenFheScheme, EveryKernelSetDrawsTheSameErrors) {
  const auto draw = [](std::string_view set) {
    kernels::select_set(set);
    Generator generator(Seed{});
    const SmallPolynomial samples = sample_gaussian(generator, 10007);
    return std::vector<std::int8_t>(samples.begin(), samples.end());
  };
  const std::string_view active = kernels::active_set();
  const auto expected = draw("portable");
  for (const std::string_view set : kernels::available_sets())
    EXPECT_EQ(draw(set), expected) << set;
  kernels::select_set(active);
}

TEST(OpenFheScheme, TheEmbeddingMatchesItsDefinitionWithinItsBound) {
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed)
  std::uniform_real_distribution<double> uniform(-1, 1);
  for (const std::size_t n : {1U, 2U, 4U, 8U, 16U, 512U}) {
    std::vector<double> given(2 * n);
    for (double& part : given) part = uniform(random);
    std::vector<double> parts = given;
    const Complexes values{std::span(parts).first(n), std::span(parts).last(n)};
    const Embedding embedding(n);
    embedding.to_slots(values);

    // The rounding of this plain sum counts against the bound too.
    double error = 0;
    double norm = 0;
    const auto powers = powers_of_five(n, 4 * n);
    for (std::size_t j = 0; j < n; ++j) {
      std::complex<double> slot;
      for (std::size_t k = 0; k < n; ++k) {
        const auto turns =
            static_cast<double>(k * powers[j] % (4 * n)) / static_cast<double>(4 * n);
        slot += std::complex(given[k], given[n + k]) *
                std::polar(1.0, 2 * std::numbers::pi * std::remainder(turns, 1));
      }
      const std::size_t place = embedding.place(j);
      error += std::norm(slot - std::complex(parts[place], parts[n + place]));
      norm += std::norm(slot);
    }
    EXPECT_LE(std::sqrt(error / norm), embedding.relative_error()) << n;

    embedding.to_coefficients(values, 4);
    for (std::size_t k = 0; k < 2 * n; ++k) EXPECT_NEAR(parts[k], 4 * given[k], 1e-13) << n;
  }
}

TEST(OpenFheScheme, SecurityEndsAtThe2018Limits) {
  EXPECT_NO_THROW(Scheme::make(parameters_for(Kind::kBgv, 4096, {50, 39, 20})));
  EXPECT_THROW(Scheme::make(parameters_for(Kind::kBgv, 4096, {50, 40, 20})), std::invalid_argument);
  Parameters switching = usual(Kind::kBgv);
  switching.extra_primes = {65537};
  EXPECT_THROW(Scheme::make(switching), std::invalid_argument);
}

TEST(OpenFheScheme, WhatCannotBeMatchedIsRefusedByName) {
  const auto refuses = [](Kind kind, const char* name, const auto& change) {
    Parameters parameters = usual(kind);
    change(parameters);
    try {
      Scheme::make(parameters);
      ADD_FAILURE() << name;
    } catch (const std::invalid_argument& problem) {
      EXPECT_NE(std::string(problem.what()).find(name), std::string::npos) << problem.what();
    }
  };
  refuses(Kind::kBgv, "ring dimension", [](auto& p) { p.ring_size = 65536; });
  refuses(Kind::kBgv, "roots", [](auto& p) { p.roots[0] = p.primes[0] - p.roots[0]; });
  refuses(Kind::kBgv, "plaintext root", [](auto& p) { p.plaintext_root = 3; });
  refuses(Kind::kBgv, "PlaintextModulus", [](auto& p) { p.noise_scale = p.plaintext_modulus = 2; });
  refuses(Kind::kBgv, "StandardDeviation", [](auto& p) { p.standard_deviation = 3.2; });
  refuses(Kind::kBgv, "ScalingTechnique", [](auto& p) { p.scaling = Scaling::kFixedAuto; });
  refuses(Kind::kBgv, "key tag", [](auto& p) { p.key_tag.clear(); });
  refuses(Kind::kCkks, "BatchSize", [](auto& p) { p.batch_size = 12; });
  refuses(Kind::kCkks, "BatchSize", [](auto& p) { p.batch_size = 4096; });
}

TEST(OpenFheScheme, TheKeyIdFollowsTheParametersAndTheTagAlone) {
  Parameters parameters = usual(Kind::kBgv);
  const KeyId id = key_for(parameters).context().key_id;
  parameters.opaque.resize(3);
  parameters.batch_size = parameters.ring_size;
  EXPECT_EQ(Scheme::make(parameters)->key_id(), id);
  parameters.key_tag = "other";
  EXPECT_NE(Scheme::make(parameters)->key_id(), id);
}

TEST(OpenFheScheme, AddsSlotBySlotUntilTheBoundsAreSpent) {
  const SecretKey key = key_for(usual(Kind::kBgv));
  const hecache::Scheme& scheme = *key.context().scheme;
  const std::array<std::int64_t, 3> values = {16000, -16000, 7};
  const auto sum = key.encrypt({values, 16000});
  const auto other = key.public_key()->encrypt_zero().encrypt(scheme, {values, 16000});
  ASSERT_TRUE(scheme.try_add(*sum, *other));
  EXPECT_FALSE(scheme.try_add(*sum, *other));
  EXPECT_THROW(scheme.add_plain(*sum, {values, 16000}), CapacityError);
  std::array<std::int64_t, 4> slots{};
  key.decrypt(*sum, std::span<std::int64_t>(slots));
  EXPECT_EQ(slots, (std::array<std::int64_t, 4>{32000, -32000, 14, 0}));
}

TEST(OpenFheScheme, AnotherSecretUnderTheSameTagIsNoticed) {
  for (const Kind kind : {Kind::kBgv, Kind::kCkks}) {
    const SecretKey key = key_for(usual(kind));
    const SecretKey other = key_for(usual(kind));
    std::array<std::int64_t, 1> integers = {5};
    std::array<double, 1> reals{};
    const Plaintext out = kind == Kind::kBgv ? Plaintext(integers) : Plaintext(reals);
    const auto own = key.encrypt({integers, 100});
    const auto foreign = import_ciphertext(key.context(), data_of(*own));
    EXPECT_NO_THROW(key.decrypt(*foreign, out));
    EXPECT_THROW(other.decrypt(*own, out), CorruptDataError);
    EXPECT_THROW(other.decrypt(*foreign, out), CapacityError);
  }
}

TEST(OpenFheScheme, MalformedCiphertextsAreRefused) {
  for (const Kind kind : {Kind::kBgv, Kind::kCkks}) {
    const SecretKey key = key_for(usual(kind));
    const std::array<std::int64_t, 1> values = {5};
    const auto good = key.encrypt({values, 100});
    const auto refuses = [&](const auto& change) {
      CiphertextData data = data_of(*good);
      change(data);
      EXPECT_THROW(import_ciphertext(key.context(), std::move(data)), CorruptDataError);
    };
    refuses([](auto& data) { data.elements.pop_back(); });
    refuses([](auto& data) { data.elements[1] = Polynomial(2, 4096); });
    refuses([](auto& data) { data.elements[1].limb(2)[9] = 1U << 20U; });
    refuses([](auto& data) {
      data.scaling_factor_int = 0;
      data.scaling_factor = NAN;
    });
  }
}

}  // namespace
}  // namespace hecache::openfhe
