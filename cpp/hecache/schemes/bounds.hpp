#pragma once

#include <algorithm>

namespace hecache {

// Bounds are doubles, so each step errs on the safe side by more than its rounding can lose.
constexpr double round_up(double x) { return x * (1 + 0x1p-36); }

// Public limits on what a ciphertext holds. They follow from the operations, never from the data.
struct Bounds {
  double value = 0;  // no slot's magnitude is larger
  double noise = 0;  // in the scheme's own measure
  double error = 0;  // no slot decrypts further from its true value; 0 on exact schemes

  // Holds for the sum of two ciphertexts, even if their noise is correlated.
  friend Bounds operator+(const Bounds& a, const Bounds& b) {
    return {round_up(a.value + b.value), round_up(a.noise + b.noise), round_up(a.error + b.error)};
  }

  // The share of `limits` that is used. Up to 1, decryption is right.
  [[nodiscard]] double load(const Bounds& limits) const {
    return std::max(value / limits.value, noise / limits.noise);
  }
};

// Of a vector of weights.
struct Norms {
  double l1 = 0;
  double l2 = 0;
};

}  // namespace hecache
