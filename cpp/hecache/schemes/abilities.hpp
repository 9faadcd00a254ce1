// What only some schemes can do. A cache that needs one of these finds it with dynamic_cast.
#pragma once

#include <cstdint>

#include "hecache/schemes/scheme.hpp"

namespace hecache {

// A clear real multiplier, numerator / denominator. The product's bounds follow from the last three
// fields alone, which the caller vouches for, so they show nothing of the first two.
struct Ratio {
  double numerator = 0;           // of magnitude below 2^62
  std::uint64_t denominator = 1;  // not 0
  double bound = 0;               // the ratio's magnitude is no larger
  double product_bound = 0;       // nor is the product's
  bool whole = false;             // the product is an integer, and is to decrypt as one
};

// CKKS.
class RatioProducts {
 public:
  virtual ~RatioProducts() = default;

  // For a ciphertext of one integer, at the scale of a fresh one. It draws no randomness. Throws
  // CapacityError, and changes nothing, if a limit would be passed.
  virtual void multiply_ratio(Ciphertext& ciphertext, const Ratio& ratio) const = 0;
};

// BGV, whose values wrap around a modulus t, and whose noise is in units of t.
class ModularValues {
 public:
  virtual ~ModularValues() = default;

  [[nodiscard]] virtual std::uint64_t plaintext_modulus() const = 0;
};

}  // namespace hecache
