#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>

#include "hecache/ring/ring.hpp"
#include "hecache/schemes/scheme.hpp"

namespace hecache::rlwe {

// Under the secret s, c0 + c1 * s is the message plus noise.
class Ciphertext : public hecache::Ciphertext {
 public:
  // Coefficients, so that adding a message needs no transform. Where a coefficient is a slot, only
  // those in use are kept, and the rest of the message is gone even for the holder of s.
  Polynomial c0;
  // Transformed, so that a product needs none either. Empty while `seed` stands for it.
  Polynomial c1;
  std::optional<Seed> seed;
  bool slots_are_coefficients = false;
  // The noise bound holds for each slot alone, and not for combinations as noise.hpp has it. A
  // weighted sum's noise then grows with the sum of the weights' magnitudes.
  bool correlated = false;

  // c1, which is expanded into `scratch` if need be.
  const Polynomial& mask(const Ring& ring, Polynomial& scratch) const {
    if (!seed) return c1;
    if (scratch.empty()) scratch = ring.expand(*seed);
    return scratch;
  }

  void expand_seed(const Ring& ring) {
    if (seed) c1 = ring.expand(*seed);
    seed.reset();
  }

  [[nodiscard]] std::size_t memory() const override {
    return sizeof(*this) + c0.bytes() + c1.bytes();
  }

  void trim(std::size_t count) override {
    if (!slots_are_coefficients || count >= c0.width()) return;
    Polynomial kept(c0.limbs(), count);
    for (std::size_t i = 0; i < kept.limbs(); ++i) {
      std::ranges::copy(c0.limb(i).first(count), kept.limb(i).begin());
    }
    c0 = std::move(kept);
  }

  void wipe() noexcept override {
    c0.set_zero();
    c1.set_zero();
  }

  void forget() noexcept override {
    c0.forget();
    c1.forget();
  }
};

inline Ciphertext& cast(hecache::Ciphertext& any) { return dynamic_cast<Ciphertext&>(any); }
inline const Ciphertext& cast(const hecache::Ciphertext& any) {
  return dynamic_cast<const Ciphertext&>(any);
}

}  // namespace hecache::rlwe
