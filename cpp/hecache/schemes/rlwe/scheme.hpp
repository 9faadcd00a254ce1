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

// How a c1 is stored.
inline constexpr std::uint8_t kWholeMask = 0;
inline constexpr std::uint8_t kSeededMask = 1;
inline constexpr std::uint8_t kSumOfSeeds = 2;
std::uint8_t form_of_mask(const Ciphertext& ciphertext);
// More would take longer to expand than their smaller size is worth.
inline constexpr std::size_t kMaxSeeds = 255;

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

  // c1 alone. Its form is the caller's to store.
  void write_mask(Writer& writer, const Ciphertext& ciphertext) const;
  void read_mask(Reader& reader, Ciphertext& ciphertext, std::uint8_t form) const;

 protected:
  // Throws std::invalid_argument if the ring is past the security table.
  Scheme(std::shared_ptr<const Ring> ring, std::uint64_t error_factor);

  // The polynomials alone. `sum` must be no wider than `other`.
  void add_polynomials(Ciphertext& sum, const Ciphertext& other) const;

 private:
  std::shared_ptr<const Ring> ring_;
  std::uint64_t error_factor_;
};

}  // namespace hecache::rlwe
