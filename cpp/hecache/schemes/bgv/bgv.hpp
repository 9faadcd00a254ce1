#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "hecache/schemes/abilities.hpp"
#include "hecache/schemes/rlwe/scheme.hpp"

namespace hecache::bgv {

// BGV with one value in each coefficient: c0 + c1*s = m + t*v, for the plaintext modulus t.
class Scheme final : public rlwe::Scheme, public ModularValues {
 public:
  // t is a power of two up to 2^62, or odd and below 2^60, and coprime to q. Throws
  // std::invalid_argument otherwise, or if q has no room for the noise of a fresh ciphertext.
  Scheme(std::shared_ptr<const Ring> ring, std::uint64_t plaintext_modulus);
  static std::shared_ptr<Scheme> read(Reader& reader);

  [[nodiscard]] std::uint64_t plaintext_modulus() const override { return error_factor(); }

  [[nodiscard]] SchemeTag tag() const override { return SchemeTag::kBgv; }
  [[nodiscard]] std::string name() const override { return "BGV"; }
  [[nodiscard]] std::size_t slots() const override { return ring().size(); }
  [[nodiscard]] std::size_t ciphertext_memory(std::size_t count) const override;

  [[nodiscard]] Bounds limits() const override { return limits_; }
  [[nodiscard]] Bounds weigh(const Ciphertext& ciphertext, const Norms& norms) const override;

  void add_plain(Ciphertext& ciphertext, const Message& message) const override;
  [[nodiscard]] bool try_add(Ciphertext& sum, const Ciphertext& other) const override;
  [[nodiscard]] std::unique_ptr<Ciphertext> copy(const Ciphertext& ciphertext) const override;
  void multiply(Ciphertext& ciphertext, std::int64_t factor) const override;
  [[nodiscard]] std::unique_ptr<Operand> operand(const Ciphertext& ciphertext) const override;
  [[nodiscard]] std::unique_ptr<Accumulator> accumulator() const override;

  void write(Writer& writer) const override;
  void write_ciphertext(Writer& writer, const Ciphertext& ciphertext,
                        std::size_t count) const override;
  [[nodiscard]] std::unique_ptr<Ciphertext> read_ciphertext(Reader& reader,
                                                            std::size_t count) const override;

  [[nodiscard]] std::unique_ptr<rlwe::Ciphertext> blank(double noise) const override;
  void decode(const rlwe::Ciphertext& ciphertext, SecretPolynomial& phase,
              Plaintext out) const override;

 private:
  Bounds limits_;
  std::vector<std::uint64_t> radices_;  // 1, q0, q0*q1, ... modulo t
};

// Whether the ciphertext has a stored form in format version 1.
bool is_plain(const rlwe::Ciphertext& ciphertext);

}  // namespace hecache::bgv
