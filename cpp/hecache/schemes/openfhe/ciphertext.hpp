#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <stdexcept>

#include "hecache/base/errors.hpp"
#include "hecache/schemes/openfhe/data.hpp"
#include "hecache/schemes/scheme.hpp"

namespace hecache::openfhe {

// Under the secret s, the sum of element i times s^i is the message plus noise.
class Ciphertext final : public hecache::Ciphertext {
 public:
  static constexpr std::uint64_t kMaxDivisor = std::uint64_t{1} << 53U;
  // Stored bounds are finite. This one becomes infinite as soon as it is rounded up.
  static constexpr double kUnknownError = std::numeric_limits<double>::max();

  CiphertextData data;
  // It came from OpenFHE, so `bounds` are only the widest that can be stored.
  bool foreign = false;
  // Under CKKS: it is our own, but has spent a level on a product with a real.
  bool lowered = false;
  // Under CKKS, unless it is 0: each slot is an integer over this, and decrypts to that integer.
  std::uint64_t divisor = 0;

  // Throws CapacityError if the error could move a slot to another integer.
  void make_exact(std::uint64_t new_divisor) {
    if (new_divisor > kMaxDivisor || !(bounds.error * static_cast<double>(new_divisor) < 0.25)) {
      throw CapacityError(
          "this CKKS context is too coarse to keep these integers or decimals exact; encrypt them "
          "as floats, pass fewer decimals= or a lower bound=, raise OpenFHE's ScalingModSize, or "
          "give a paper's cache more places after the point than they have");
    }
    divisor = new_divisor;
    bounds.error = 0;
  }

  [[nodiscard]] std::size_t memory() const override {
    return sizeof(*this) + data.elements.size() * data.elements.front().bytes();
  }
  void wipe() noexcept override {
    for (Polynomial& element : data.elements) element.set_zero();
  }
  void forget() noexcept override {
    for (Polynomial& element : data.elements) element.forget();
  }
};

inline const Ciphertext& cast(const hecache::Ciphertext& any) {
  const auto* own = dynamic_cast<const Ciphertext*>(&any);
  if (own == nullptr) {
    throw std::invalid_argument(
        "the values are not under a key from OpenFHE; encrypt them with "
        "he.openfhe.import_key(...)");
  }
  return *own;
}
inline Ciphertext& cast(hecache::Ciphertext& any) { return dynamic_cast<Ciphertext&>(any); }

}  // namespace hecache::openfhe
