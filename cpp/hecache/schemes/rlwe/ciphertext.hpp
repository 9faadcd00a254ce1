#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "hecache/kernels/kernels.hpp"
#include "hecache/ring/ring.hpp"
#include "hecache/schemes/scheme.hpp"

namespace hecache::rlwe {

struct WeightedSeed {
  Seed seed;
  std::int64_t weight;
};

// Under the secret s, c0 + c1 * s is the message plus noise.
class Ciphertext : public hecache::Ciphertext {
 public:
  // Coefficients, so that adding a message needs no transform. Where a coefficient is a slot, only
  // those in use are kept, and the rest of the message is gone even for the holder of s.
  Polynomial c0;
  // Transformed, so that a product needs none either. Empty while `seed` stands for it, or the
  // weighted sum of `seeds`.
  Polynomial c1;
  std::optional<Seed> seed;
  std::vector<WeightedSeed> seeds;
  // Empty, or for each slot whether its coefficient of c0 was dropped. Nobody can decrypt such a
  // slot, and it counts as a zero.
  std::vector<bool> dropped;
  bool slots_are_coefficients = false;
  // The noise bound holds for each slot alone, and not for combinations as noise.hpp has it. A
  // weighted sum's noise then grows with the sum of the weights' magnitudes.
  bool correlated = false;

  // c1, which is expanded into `scratch` if need be.
  const Polynomial& mask(const Ring& ring, Polynomial& scratch) const {
    if (!is_seeded()) return c1;
    if (scratch.empty()) scratch = expansion(ring);
    return scratch;
  }

  [[nodiscard]] bool is_seeded() const { return seed || !seeds.empty(); }

  void expand_seed(const Ring& ring) {
    if (is_seeded()) c1 = expansion(ring);
    seed.reset();
    seeds.clear();
  }

  [[nodiscard]] std::size_t memory() const override {
    return sizeof(*this) + c0.bytes() + c1.bytes() + seeds.size() * sizeof(WeightedSeed) +
           dropped.size() / 8;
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

 private:
  [[nodiscard]] Polynomial expansion(const Ring& ring) const {
    if (seed) return ring.expand(*seed);
    Polynomial sum = ring.zero(ring.size());
    for (const auto& [each, weight] : seeds) {
      const Polynomial term = ring.expand(each);
      for (std::size_t i = 0; i < ring.limbs(); ++i) {
        kernels::scale_add(sum.limb(i), term.limb(i), ring.prime(i).lift(weight), ring.prime(i));
      }
    }
    return sum;
  }
};

inline Ciphertext& cast(hecache::Ciphertext& any) { return dynamic_cast<Ciphertext&>(any); }
inline const Ciphertext& cast(const hecache::Ciphertext& any) {
  return dynamic_cast<const Ciphertext&>(any);
}

}  // namespace hecache::rlwe
