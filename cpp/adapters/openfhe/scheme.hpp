// BGV and CKKS with one value a ciphertext, where every operation is a call into OpenFHE's wheel.
// OpenFHE tracks no bounds, so they are kept here. docs/papers/openfhe-backend.md derives them.
//
// The fields of Bounds mean:
//   value  The value's magnitude is no larger.
//   noise  No coefficient of the noise is larger: in units of t on BGV, and of the value on CKKS.
//   error  0 for an integer, which decrypts exactly. Otherwise how far it may be off.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "adapters/openfhe/calls.hpp"
#include "hecache/schemes/keys.hpp"

namespace hecache::foreign {

// What the two schemes share. Keys are OpenFHE's objects, public or private.
class OpenFheScheme : public Scheme {
 public:
  // Inside a call.
  explicit OpenFheScheme(const py::object& context);

  [[nodiscard]] std::unique_ptr<Ciphertext> encrypt(const Handle& key,
                                                    const Message& message) const;
  [[nodiscard]] std::unique_ptr<Ciphertext> encrypt_zero(const Handle& key) const;
  virtual void decrypt(const Handle& key, const Ciphertext& ciphertext, Plaintext out) const = 0;

  // Nothing is stored.
  [[nodiscard]] SchemeTag tag() const override { return SchemeTag::kNone; }
  [[nodiscard]] std::size_t slots() const override { return 1; }
  [[nodiscard]] std::size_t ciphertext_memory(std::size_t /*count*/) const override {
    return memory_;
  }
  [[nodiscard]] Bounds weigh(const Ciphertext& ciphertext, const Norms& norms) const override;

  void add_plain(Ciphertext& ciphertext, const Message& message) const override;
  [[nodiscard]] bool try_add(Ciphertext& sum, const Ciphertext& other) const override;
  [[nodiscard]] std::unique_ptr<Ciphertext> copy(const Ciphertext& ciphertext) const override;
  void multiply(Ciphertext& ciphertext, std::int64_t factor) const override;
  [[nodiscard]] std::unique_ptr<Operand> operand(const Ciphertext& ciphertext) const override;
  [[nodiscard]] std::unique_ptr<Accumulator> accumulator() const override;

  [[noreturn]] void write(Writer& writer) const override;
  void write_ciphertext(Writer& writer, const Ciphertext& ciphertext,
                        std::size_t count) const override;
  [[nodiscard]] std::unique_ptr<Ciphertext> read_ciphertext(Reader& reader,
                                                            std::size_t count) const override;

 protected:
  // These two are for use inside a call.
  [[nodiscard]] const py::object& context() const { return context_->get(); }
  [[nodiscard]] py::object decrypted(const Handle& key, const Ciphertext& ciphertext) const;

  // On CKKS. The ciphertext's scale becomes the square of a fresh one's, and its bounds are the
  // caller's to update.
  void multiply_real(Ciphertext& ciphertext, double factor) const;

  [[nodiscard]] double modulus() const { return modulus_; }

 private:
  // The bounds of a message that is encoded and then given `noise` more in each coefficient.
  [[nodiscard]] virtual Bounds message_bounds(const Message& message, double noise) const = 0;
  [[nodiscard]] virtual Bounds sum_bounds(const Bounds& a, const Bounds& b) const { return a + b; }
  // Inside a call: what Encrypt takes, and what EvalAddInPlace takes.
  [[nodiscard]] virtual py::object encode(const Message& message) const = 0;
  [[nodiscard]] virtual py::object addend(const Message& message) const { return encode(message); }

  void require_room(const Message& message, const Bounds& bounds) const;

  std::shared_ptr<const Handle> context_;
  double modulus_;
  double fresh_noise_;
  std::size_t memory_;
};

// Inside a call. `private_key` is any key of the context.
std::shared_ptr<OpenFheScheme> make_bgv(const py::object& context, const py::object& private_key);
std::shared_ptr<OpenFheScheme> make_ckks(const py::object& context);

// A new key pair in this context of OpenFHE's.
std::shared_ptr<SecretKey> keygen(const py::function& make_context, bool exact);

}  // namespace hecache::foreign
