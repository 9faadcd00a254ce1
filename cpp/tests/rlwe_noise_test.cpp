// A round trip also passes with no noise, no secret or no mask at all. These tests take keys and
// ciphertexts apart with schoolbook arithmetic, and bound each random ingredient from both sides.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <cstdint>
#include <numbers>
#include <vector>

#include "hecache/kernels/kernels.hpp"
#include "hecache/schemes/bgv/bgv.hpp"
#include "hecache/schemes/rlwe/keys.hpp"
#include "hecache/schemes/rlwe/noise.hpp"
#include "tests/statistics.hpp"

namespace hecache::testing {
namespace {

using Limb = std::vector<std::uint64_t>;
using Reals = std::vector<double>;

constexpr std::size_t kSize = 4096;
constexpr std::uint64_t kT = std::uint64_t{1} << 62U;

class Noise : public ::testing::Test {
 protected:
  Noise() {
    const auto bytes = to_bytes([&](Writer& writer) { key_->write(writer); });
    for (const std::byte byte : std::span(bytes).last(kSize)) {
      secret_.push_back(static_cast<std::int8_t>(byte));
    }
  }

  [[nodiscard]] const rlwe::PublicKey& public_key() const {
    return dynamic_cast<const rlwe::PublicKey&>(*key_->public_key());
  }

  [[nodiscard]] Limb coefficients(const Polynomial& transformed) const {
    Limb out(transformed.limb(0).begin(), transformed.limb(0).end());
    kernels::inverse(out, ring_.tables(0));
    return out;
  }

  // (c0 + c1*s) / t modulo the first prime, which is small only if the noise is.
  [[nodiscard]] Reals noise(std::span<const std::uint64_t> c0, const Limb& c1) const {
    Reals out;
    const std::uint64_t inverse_t = q_.inverse(q_.reduce(kT));
    for (std::size_t k = 0; k < c0.size(); ++k) {
      auto total = static_cast<std::int64_t>(c0[k]);  // 2^12 terms below 2^50
      for (std::size_t i = 0; i <= k; ++i) total += std::int64_t(c1[i]) * secret_[k - i];
      for (std::size_t i = k + 1; i < kSize; ++i) {
        total -= std::int64_t(c1[i]) * secret_[kSize + k - i];
      }
      out.push_back(centred(q_.multiply(q_.lift(total), inverse_t)));
    }
    return out;
  }

  [[nodiscard]] Reals noise(Ciphertext& any) const {
    rlwe::Ciphertext& ciphertext = rlwe::cast(any);
    ciphertext.expand_seed(ring_);
    return noise(ciphertext.c0.limb(0), coefficients(ciphertext.c1));
  }

  [[nodiscard]] Reals key_error() const {
    return noise(coefficients(public_key().b()), coefficients(public_key().a()));
  }

  // For this key, of each coefficient of e*u + e0 + s*e1.
  [[nodiscard]] double public_key_variance() const {
    return kSize * (mean_square(key_error()) * kTernaryVariance +
                    mean_square(as_reals(secret_)) * kErrorVariance) +
           kErrorVariance;
  }

  [[nodiscard]] double centred(std::uint64_t residue) const {
    return residue > q_.value() / 2 ? -double(q_.value() - residue) : double(residue);
  }

  static std::unique_ptr<Ciphertext> zeros(const Key& key) {
    const std::vector<std::int64_t> values(kSize);
    return key.encrypt({std::span(values), 0});
  }

  std::shared_ptr<bgv::Scheme> scheme_ =
      std::make_shared<bgv::Scheme>(Ring::with_bits(kSize, std::vector{50U, 50U}), kT);
  const Ring& ring_ = scheme_->ring();
  const Modulus& q_ = ring_.prime(0);
  std::shared_ptr<rlwe::SecretKey> key_ = rlwe::SecretKey::generate(scheme_);
  std::vector<std::int64_t> secret_;
};

// The relative error of a variance from n samples is about sqrt(2 / n).
double tolerance(std::size_t samples) { return kSigmas * std::sqrt(2.0 / double(samples)); }

TEST_F(Noise, TheSecretIsTernaryAndThePublicKeyHasAnError) {
  for (const int value : {-1, 0, 1}) {
    EXPECT_TRUE(is_plausible(std::size_t(std::ranges::count(secret_, value)), kSize, 1.0 / 3));
  }
  const Reals error = key_error();
  EXPECT_NEAR(mean_square(error) / kErrorVariance, 1, tolerance(kSize));
  EXPECT_LT(correlation_score(error, as_reals(secret_)), kSigmas);
}

TEST_F(Noise, SecretKeyCiphertextsHaveFreshErrors) {
  const Reals first = noise(*zeros(*key_));
  const Reals second = noise(*zeros(*key_));
  EXPECT_NEAR(mean_square(first) / kErrorVariance, 1, tolerance(kSize));
  EXPECT_LT(correlation_score(first, second), kSigmas);
  EXPECT_LT(correlation_score(first, key_error()), kSigmas);
}

TEST_F(Noise, PublicKeyCiphertextsHaveThePredictedVariance) {
  constexpr std::size_t kCiphertexts = sample_size(16);
  double variance = 0;
  Reals previous;
  for (std::size_t i = 0; i < kCiphertexts; ++i) {
    const Reals current = noise(*zeros(public_key()));
    variance += mean_square(current) / kCiphertexts;
    // The key colours the noise, which widens both statistics by up to sqrt(2).
    if (i > 0) {
      EXPECT_LT(correlation_score(previous, current), kSigmas * std::numbers::sqrt2);
    }
    previous = current;
  }
  // Without u or e1 the ratio would be a half.
  EXPECT_NEAR(variance / public_key_variance(), 1, tolerance(kCiphertexts * kSize / 2));
}

// e0 is lost in that variance, but under a public key of (0, 0) both errors stand alone.
TEST_F(Noise, BothHalvesOfACiphertextGetTheirOwnError) {
  const auto ciphertext = zeros(rlwe::PublicKey(scheme_, ring_.zero(kSize), ring_.zero(kSize)));
  const Limb none(kSize);
  const Reals e0 = noise(rlwe::cast(*ciphertext).c0.limb(0), none);
  const Reals e1 = noise(coefficients(rlwe::cast(*ciphertext).c1), none);
  EXPECT_NEAR(mean_square(e0) / kErrorVariance, 1, tolerance(kSize));
  EXPECT_NEAR(mean_square(e1) / kErrorVariance, 1, tolerance(kSize));
  EXPECT_LT(correlation_score(e0, e1), kSigmas);
}

TEST_F(Noise, CiphertextsAndPublicKeysLookUniform) {
  const auto under_secret = zeros(*key_);
  const auto under_public = zeros(public_key());
  rlwe::cast(*under_secret).expand_seed(ring_);
  for (const Polynomial* polynomial : std::initializer_list<const Polynomial*>{
           &rlwe::cast(*under_secret).c0, &rlwe::cast(*under_secret).c1,
           &rlwe::cast(*under_public).c0, &rlwe::cast(*under_public).c1, &public_key().a(),
           &public_key().b()}) {
    for (std::size_t limb = 0; limb < 2; ++limb) {
      std::array<std::size_t, 8> bins{};
      for (const std::uint64_t residue : polynomial->limb(limb)) {
        ++bins.at(residue * 8 / ring_.prime(limb).value());
      }
      for (const std::size_t count : bins) EXPECT_TRUE(is_plausible(count, kSize, 1.0 / 8));
    }
    EXPECT_FALSE(std::ranges::equal(polynomial->limb(0), polynomial->limb(1)));
  }
}

// Weights that follow one root of unity meet the key where it is largest: the worst case.
TEST_F(Noise, TheBoundCoversTheWorstWeightsForThisKey) {
  const Reals error = key_error();
  std::vector<std::complex<double>> roots;
  roots.reserve(2 * kSize);
  for (std::size_t k = 0; k < 2 * kSize; ++k) {
    roots.push_back(std::polar(1.0, std::numbers::pi * double(k) / kSize));
  }
  double worst = 0;
  for (std::size_t root = 1; root < kSize; root += 2) {
    std::complex<double> at_error;
    std::complex<double> at_secret;
    for (std::size_t i = 0; i < kSize; ++i) {
      at_error += error[i] * roots[i * root % (2 * kSize)];
      at_secret += double(secret_[i]) * roots[i * root % (2 * kSize)];
    }
    worst = std::max(worst, std::norm(at_error) * kTernaryVariance +
                                (std::norm(at_secret) + 1) * kErrorVariance);
  }
  const double bound = zeros(public_key())->bounds.noise;
  EXPECT_GT(worst, 3 * public_key_variance());  // so an average-case bound would not do
  EXPECT_LT(std::sqrt(worst), bound);
  EXPECT_GT(std::sqrt(worst), bound / 8);
}

}  // namespace
}  // namespace hecache::testing
