#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "hecache/base/buffer.hpp"
#include "hecache/kernels/symmetric.hpp"
#include "hecache/ring/ring.hpp"
#include "hecache/schemes/ckks/cosine_transform.hpp"
#include "hecache/schemes/scheme.hpp"

namespace hecache::ckks {

// The integer coefficients of a constant, or the first n = N/2 of a polynomial m with real slots.
// The others follow from m[n] = 0 and m[N - k] = -m[k].
class Encoding {
 public:
  // From `count` wide numbers, each times 2^(bits - 125) and rounded.
  Encoding(std::span<const double> planes, std::size_t count, int bits);

  // The coefficients modulo q. The result lasts until the next call.
  kernels::Symmetric modulo(const Modulus& q);

 private:
  [[nodiscard]] std::span<const std::int64_t> digit(std::size_t i) const {
    return digits_.span().subspan(i * count_, count_);
  }

  std::size_t count_;
  unsigned power_;  // of two, by which the digits are yet to be multiplied
  SecretBuffer<std::int64_t> digits_;
  SecretBuffer<std::int64_t> reduced_;  // for moduli and lengths where the digits will not do
};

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
  // The polynomial with these weights times 2^scale_bits in their slots, and 0 in the others. It
  // throws as `add` does.
  [[nodiscard]] Encoding encode(const Weights& weights, double bound, int scale_bits) const;
  // How far from the true one any of these can leave a coefficient.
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
