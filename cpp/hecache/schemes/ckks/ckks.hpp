// CKKS with real slots: c0 + c1*s = 2^scale * encode(values) + v. docs/reference/ckks.md derives
// the bounds.
//
// The fields of Bounds mean:
//   value  No slot's magnitude times 2^scale is larger, so it measures how full q is.
//   noise  For clear w, the slots' errors times w add up to at most noise * |w|_2. The scale is
//          divided out, and the roundings of encoding and decoding are included.
//   error  0 if the slots are integers, which decryption then rounds back exactly. Otherwise
//          kErrorPerNoise * noise, plus whatever error the values had before they were encrypted.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "hecache/schemes/abilities.hpp"
#include "hecache/schemes/ckks/encoder.hpp"
#include "hecache/schemes/rlwe/scheme.hpp"

namespace hecache::ckks {

// Decryption rounds reals to a step of 2 to 4 times the noise, so as not to hand the noise out.
inline constexpr double kErrorPerNoise = 3;

// Either packed, or a scalar: one value in the constant coefficient, which is all that c0 keeps.
class Ciphertext final : public rlwe::Ciphertext {
 public:
  [[nodiscard]] bool is_scalar() const { return c0.width() == 1; }

  int scale_bits = 0;  // the scheme's own, except in a sum or a product with a ratio
};

inline Ciphertext& cast(hecache::Ciphertext& any) { return dynamic_cast<Ciphertext&>(any); }
inline const Ciphertext& cast(const hecache::Ciphertext& any) {
  return dynamic_cast<const Ciphertext&>(any);
}

class Scheme final : public rlwe::Scheme, public RatioProducts {
 public:
  // Throws std::invalid_argument unless the scale has 40 to 128 bits, and q has 106 bits more.
  Scheme(std::shared_ptr<const Ring> ring, unsigned scale_bits);
  static std::shared_ptr<Scheme> read(Reader& reader);

  [[nodiscard]] int scale_bits() const { return scale_bits_; }
  // The scale at which a sum encodes small weights.
  [[nodiscard]] int weight_bits() const { return weight_bits_; }
  [[nodiscard]] const Encoder& encoder() const { return encoder_; }

  [[nodiscard]] SchemeTag tag() const override { return SchemeTag::kCkks; }
  [[nodiscard]] std::string name() const override { return "CKKS"; }
  [[nodiscard]] bool is_exact() const override { return false; }
  [[nodiscard]] std::size_t slots() const override { return encoder_.slots(); }
  [[nodiscard]] std::size_t ciphertext_memory(std::size_t count) const override;

  [[nodiscard]] Bounds limits() const override { return limits_; }
  [[nodiscard]] Bounds weigh(const hecache::Ciphertext& ciphertext,
                             const Norms& norms) const override;
  [[nodiscard]] Grid grid(const hecache::Ciphertext& ciphertext) const override;

  // One value makes a scalar of a zero.
  void add_plain(hecache::Ciphertext& ciphertext, const Message& message) const override;
  // A zero can be added to anything. Otherwise scalars go with scalars, and integers with integers.
  [[nodiscard]] bool try_add(hecache::Ciphertext& sum,
                             const hecache::Ciphertext& other) const override;
  [[nodiscard]] std::unique_ptr<hecache::Ciphertext> copy(
      const hecache::Ciphertext& ciphertext) const override;
  void multiply(hecache::Ciphertext& ciphertext, std::int64_t factor) const override;
  void multiply_ratio(hecache::Ciphertext& ciphertext, const Ratio& ratio) const override;
  [[nodiscard]] std::unique_ptr<Operand> operand(
      const hecache::Ciphertext& ciphertext) const override;
  [[nodiscard]] std::unique_ptr<Accumulator> accumulator() const override;

  void write(Writer& writer) const override;
  void write_ciphertext(Writer& writer, const hecache::Ciphertext& ciphertext,
                        std::size_t count) const override;
  [[nodiscard]] std::unique_ptr<hecache::Ciphertext> read_ciphertext(
      Reader& reader, std::size_t count) const override;

  [[nodiscard]] std::unique_ptr<rlwe::Ciphertext> blank(double noise) const override;
  void decode(const rlwe::Ciphertext& ciphertext, SecretPolynomial& phase,
              Plaintext out) const override;

 private:
  Encoder encoder_;
  int scale_bits_;
  int weight_bits_;
  Bounds limits_;
};

}  // namespace hecache::ckks
