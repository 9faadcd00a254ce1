// Smuche (Zhao, "Smuche: Scalar-Multiplicative Caching in Homomorphic Encryption", 2023).
//
//   offline  C[i] = Enc(r^-i) for i up to the precision, reused for ever
//   online   round(m * r^i) * C[i] + Z, for the coarsest pivot that is fine enough for m
//
// As published Z is (b*x, a*x), which anyone with the public key (b, a) can cancel. Repaired, it
// has errors in both halves, and so is a single-use encryption of zero.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "hecache/caches/paper_cache.hpp"

namespace hecache {

class Smuche final : public PaperCache {
 public:
  // radix^precision is at most 2^31. An exact scheme has integers alone, and so only C[0].
  Smuche(const std::shared_ptr<const Key>& key, const Form& form, std::int64_t radix,
         std::size_t precision);

  // No result has a seed for its c1, even under a secret key.
  [[nodiscard]] std::unique_ptr<Ciphertext> encrypt(const Message& message) const override;

 private:
  struct Product {
    std::size_t pivot;
    std::int64_t multiplier;
  };

  // Under an imported key, of a result within `bound` from a pivot no finer than 1 / steps, but
  // for its rounding. They follow the message's bound, since few contexts have room for 2^31.
  [[nodiscard]] Bounds imported_bounds(double bound, std::int64_t steps) const;
  [[nodiscard]] Product nearest_product(double value) const;
  [[nodiscard]] std::unique_ptr<Ciphertext> randomised(Product product, const Bounds& bounds) const;

  std::shared_ptr<const Key> public_;
  std::int64_t radix_;
  std::int64_t steps_;  // radix^precision
  // Those of the worst value, since a result's own would give its multiplier away.
  Bounds integer_bounds_;
  Bounds real_bounds_;
  // Under an imported key, of the coarsest pivot and the finest.
  Bounds coarsest_;
  Bounds finest_;
};

}  // namespace hecache
