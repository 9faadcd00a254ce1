// FAHE1 and FAHE2 (Cominetti and Simplicio, 2020): symmetric, additive encryption from the
// approximate common divisor problem. A ciphertext is p * q + M for a secret prime p, where M is
//
//   | noise: lambda - pos bits | m: message bits | zeros: alpha bits | noise: pos bits |
//
// In FAHE1 pos is lambda, so a sum of m can grow upwards. In FAHE2 it is secret.
//
// A subtraction would borrow from m, so nothing is ever subtracted. m is a value plus a public
// bias, and terms with negative weights are added up in a ciphertext of their own.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "hecache/base/buffer.hpp"
#include "hecache/schemes/scheme.hpp"

namespace hecache::fahe {

struct Parameters {
  unsigned variant;  // 1 or 2
  unsigned lambda;
  unsigned message_bits;
  unsigned alpha;
  bool as_published;
};

// One slot, whose value is m - bias, or the opposite if `negated`. Both follow from public bounds
// and weights alone. `bounds.noise` counts terms, each as often as its weight says.
struct Ciphertext final : hecache::Ciphertext {
  explicit Ciphertext(std::size_t width) : number(width) {}

  [[nodiscard]] std::size_t memory() const override { return sizeof(*this) + number.bytes(); }
  void wipe() noexcept override;
  void forget() noexcept override;

  Buffer<std::uint64_t> number;
  std::uint64_t bias = 0;  // m is from 0 to twice this
  bool negated = false;
  // The lowest bit of m. It is a secret in FAHE2, so only a FreshZero has it, until it is used.
  unsigned message_shift = 0;
};

inline Ciphertext& cast(hecache::Ciphertext& any) { return dynamic_cast<Ciphertext&>(any); }
inline const Ciphertext& cast(const hecache::Ciphertext& any) {
  return dynamic_cast<const Ciphertext&>(any);
}

class Scheme final : public hecache::Scheme {
 public:
  // Throws std::invalid_argument for parameters out of range.
  explicit Scheme(const Parameters& parameters);
  static std::shared_ptr<Scheme> read(Reader& reader);

  [[nodiscard]] const Parameters& parameters() const { return parameters_; }
  // The bits of p, and of a fresh ciphertext.
  [[nodiscard]] unsigned eta() const { return eta_; }
  [[nodiscard]] std::size_t gamma() const { return gamma_; }
  // The words of every ciphertext, with room for the carries of a sum.
  [[nodiscard]] std::size_t width() const;
  // The bits that a sum of m may fill.
  [[nodiscard]] unsigned sum_bits() const;

  [[nodiscard]] SchemeTag tag() const override { return SchemeTag::kFahe; }
  [[nodiscard]] std::string name() const override;
  [[nodiscard]] std::size_t slots() const override { return 1; }
  [[nodiscard]] std::size_t ciphertext_memory(std::size_t count) const override;

  [[nodiscard]] Bounds limits() const override { return limits_; }
  [[nodiscard]] Bounds weigh(const hecache::Ciphertext& ciphertext,
                             const Norms& norms) const override;

  // Only to a fresh zero, and only once.
  void add_plain(hecache::Ciphertext& ciphertext, const Message& message) const override;
  [[nodiscard]] bool try_add(hecache::Ciphertext& sum,
                             const hecache::Ciphertext& other) const override;

  [[nodiscard]] std::unique_ptr<Operand> operand(
      const hecache::Ciphertext& ciphertext) const override;
  [[nodiscard]] std::unique_ptr<Accumulator> accumulator() const override;

  void write(Writer& writer) const override;
  void write_ciphertext(Writer& writer, const hecache::Ciphertext& ciphertext,
                        std::size_t count) const override;
  [[nodiscard]] std::unique_ptr<hecache::Ciphertext> read_ciphertext(
      Reader& reader, std::size_t count) const override;

 private:
  Parameters parameters_;
  unsigned eta_;
  std::size_t gamma_;
  Bounds limits_;
};

}  // namespace hecache::fahe
