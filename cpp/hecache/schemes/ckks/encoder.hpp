#pragma once

#include <cstddef>
#include <span>

#include "hecache/ring/ring.hpp"
#include "hecache/schemes/ckks/cosine_transform.hpp"
#include "hecache/schemes/scheme.hpp"

namespace hecache::ckks {

// Real numbers in the N/2 slots of a polynomial, and back. Slot j of m is the real part of
// m(z^(5^j)) for z = exp(i * pi / N), as in OpenFHE. Polynomials are in coefficient form.
//
// A scale is a power of two. For any other, multiply the values by it and use 0 bits.
class Encoder {
 public:
  // The ring must outlive the encoder, which is cheap to make.
  explicit Encoder(const Ring& ring);

  [[nodiscard]] std::size_t slots() const { return transform_.size(); }

  // Adds the polynomial whose first slots are the values times 2^scale_bits, and whose others are
  // 0. Throws std::invalid_argument, and changes nothing, if a value is past the message's bound.
  void add(Polynomial& sum, const Message& message, int scale_bits) const;
  // Likewise adds a constant, which is the message's one value in every slot.
  void add_constant(Polynomial& sum, const Message& message, int scale_bits) const;
  // How far from the true one either can leave a coefficient.
  [[nodiscard]] double coefficient_error(double bound, int scale_bits) const;

  // Before it is rounded, a decoded slot is off by less than this share of `bound`, or of the step.
  static constexpr double kDecodingError = 0x1p-88;
  // The first slots, each as the nearest number of steps of 2^step_bits. A polynomial of width 1 is
  // a constant. Returns false unless all are within `bound`, and `bound` within 2^108 steps.
  [[nodiscard]] bool decode(const SecretPolynomial& polynomial, double bound, int step_bits,
                            std::span<Int128> out) const;

 private:
  const Ring& ring_;
  const CosineTransform& transform_;
};

}  // namespace hecache::ckks
