// What BGV and CKKS share. They differ in how a message sits in a polynomial.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "hecache/ring/ring.hpp"
#include "hecache/schemes/rlwe/ciphertext.hpp"
#include "hecache/schemes/scheme.hpp"

namespace hecache::rlwe {

// The most bits of q for 128-bit security with a ternary secret, by the 2024 "Security Guidelines
// for Implementing Homomorphic Encryption".
unsigned secure_modulus_bits(std::size_t ring_size);

class Scheme : public hecache::Scheme {
 public:
  [[nodiscard]] const Ring& ring() const { return *ring_; }
  // What errors are multiplied by.
  [[nodiscard]] std::uint64_t error_factor() const { return error_factor_; }

  // An encryption of zero with this much noise, less its polynomials.
  [[nodiscard]] virtual std::unique_ptr<Ciphertext> blank(double noise) const = 0;
  // Takes the slots from the coefficients of c0 + c1 * s, which it may overwrite.
  virtual void decode(const Ciphertext& ciphertext, SecretPolynomial& phase,
                      Plaintext out) const = 0;

 protected:
  // Throws std::invalid_argument if the ring is past the security table.
  Scheme(std::shared_ptr<const Ring> ring, std::uint64_t error_factor);

  // The polynomials alone. `sum` must be no wider than `other`.
  void add_polynomials(Ciphertext& sum, const Ciphertext& other) const;
  // `width` is the number of coefficients of c0 that are kept.
  void write_polynomials(Writer& writer, const Ciphertext& ciphertext, std::size_t width) const;
  void read_polynomials(Reader& reader, Ciphertext& ciphertext, std::size_t width) const;

 private:
  std::shared_ptr<const Ring> ring_;
  std::uint64_t error_factor_;
};

}  // namespace hecache::rlwe
