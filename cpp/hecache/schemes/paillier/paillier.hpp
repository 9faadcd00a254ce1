// Packed Paillier, after Ge and Zdonik (VLDB 2007). A plaintext is the sum of slot i times 2^(64
// i). Slots are signed and below 2^61, so none carries into the next and none needs a bias.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>

#include "hecache/schemes/paillier/cryptosystem.hpp"
#include "hecache/schemes/scheme.hpp"

namespace hecache::paillier {

inline constexpr std::size_t kSlotBits = 64;

// What the slots stand for. Stored in files. A number below these two is the one slot that counts.
using Selector = std::uint16_t;
inline constexpr Selector kEverySlot = 0xFFFF;  // a value each
inline constexpr Selector kTotal = 0xFFFE;      // one value: their sum

// `bounds.value` holds for what the selector picks, and also for every slot, picked or not.
class Ciphertext final : public hecache::Ciphertext {
 public:
  explicit Ciphertext(Integer c) : residue(std::move(c)) {}

  [[nodiscard]] std::size_t memory() const override { return sizeof(*this) + residue.memory(); }
  void wipe() noexcept override { residue.wipe(); }

  // Whether the plaintext is just one value modulo n^s, as in other Paillier libraries.
  [[nodiscard]] bool is_bare() const { return selector == kEverySlot && count <= 1; }

  Integer residue;
  Selector selector = kEverySlot;
  std::size_t count = 1;  // of values; with kEverySlot, any further slots are zero
};

// The argument must come from this scheme.
inline Ciphertext& cast(hecache::Ciphertext& c) { return static_cast<Ciphertext&>(c); }
inline const Ciphertext& cast(const hecache::Ciphertext& c) {
  return static_cast<const Ciphertext&>(c);
}

// Sums need n, so it is among the parameters, and each key has a scheme of its own.
class Scheme final : public hecache::Scheme {
 public:
  explicit Scheme(std::shared_ptr<const Cryptosystem> system) : system_(std::move(system)) {}
  static std::shared_ptr<Scheme> read(Reader& reader);

  [[nodiscard]] const Cryptosystem& system() const { return *system_; }
  [[nodiscard]] std::size_t modulus_bytes() const { return (system_->n().bits() + 7) / 8; }

  // Fills `out` from the signed plaintext. Throws CorruptDataError if any slot is out of bounds.
  void decode(const Ciphertext& ciphertext, const Integer& plaintext,
              std::span<std::int64_t> out) const;

  [[nodiscard]] SchemeTag tag() const override { return SchemeTag::kPaillier; }
  [[nodiscard]] std::string name() const override { return "Paillier"; }
  [[nodiscard]] std::size_t slots() const override;
  [[nodiscard]] std::size_t ciphertext_memory(std::size_t count) const override;
  [[nodiscard]] Bounds limits() const override;
  [[nodiscard]] Bounds weigh(const hecache::Ciphertext& ciphertext,
                             const Norms& norms) const override;
  void add_plain(hecache::Ciphertext& ciphertext, const Message& message) const override;
  [[nodiscard]] bool try_add(hecache::Ciphertext& sum,
                             const hecache::Ciphertext& other) const override;
  [[nodiscard]] std::unique_ptr<hecache::Ciphertext> copy(
      const hecache::Ciphertext& ciphertext) const override;
  void multiply(hecache::Ciphertext& ciphertext, std::int64_t factor) const override;
  [[nodiscard]] std::unique_ptr<Operand> operand(
      const hecache::Ciphertext& ciphertext) const override;
  [[nodiscard]] std::unique_ptr<Accumulator> accumulator() const override;
  void write(Writer& writer) const override;
  void write_ciphertext(Writer& writer, const hecache::Ciphertext& ciphertext,
                        std::size_t count) const override;
  [[nodiscard]] std::unique_ptr<hecache::Ciphertext> read_ciphertext(
      Reader& reader, std::size_t count) const override;

 private:
  [[nodiscard]] std::size_t ciphertext_bytes() const {
    return modulus_bytes() * (system_->s() + 1);
  }
  void require_room(double bound) const;

  std::shared_ptr<const Cryptosystem> system_;
};

}  // namespace hecache::paillier
