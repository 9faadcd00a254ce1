// Keys from OpenFHE. Below, t is the noise scale, s and u are ternary, e is a Gaussian error and m
// the message. Every polynomial is kept transformed, as OpenFHE stores it, and the message shares
// the transform of an error.
#pragma once

#include <memory>

#include "hecache/random/samplers.hpp"
#include "hecache/schemes/keys.hpp"
#include "hecache/schemes/openfhe/scheme.hpp"

namespace hecache::openfhe {

// (b, a) with b = t*e - a*s.
class PublicKey final : public Key {
 public:
  PublicKey(std::shared_ptr<const Scheme> scheme, Polynomial b, Polynomial a);
  static std::shared_ptr<PublicKey> read(const std::shared_ptr<const Scheme>& scheme,
                                         Reader& reader);

  [[nodiscard]] const Scheme& scheme() const { return *scheme_; }
  [[nodiscard]] const Polynomial& b() const { return b_; }
  [[nodiscard]] const Polynomial& a() const { return a_; }

  [[nodiscard]] const Context& context() const override { return context_; }
  [[nodiscard]] FreshZero encrypt_zero() const override { return FreshZero(seal(nullptr)); }
  [[nodiscard]] std::unique_ptr<hecache::Ciphertext> encrypt(
      const Message& message) const override {
    return seal(&message);
  }
  // (b*u, a*u). It decrypts to zero, but without errors it hides nothing from whoever has this key.
  [[nodiscard]] std::unique_ptr<Ciphertext> unsafe_errorless_zero() const;
  void write(Writer& writer) const override;

 private:
  // (b*u + t*e0 + m, a*u + t*e1)
  [[nodiscard]] std::unique_ptr<Ciphertext> seal(const Message* message) const;

  std::shared_ptr<const Scheme> scheme_;
  Polynomial b_;
  Polynomial a_;
  Context context_;
};

class SecretKey final : public hecache::SecretKey {
 public:
  // Without a public key, it makes one.
  SecretKey(std::shared_ptr<const Scheme> scheme, SmallPolynomial secret,
            std::shared_ptr<const PublicKey> public_key);
  static std::shared_ptr<SecretKey> read(const std::shared_ptr<const Scheme>& scheme,
                                         Reader& reader);

  // Whether `key` encrypts for this secret. The id cannot tell, since it follows from the key tag.
  [[nodiscard]] bool opens(const PublicKey& key) const;

  [[nodiscard]] const Context& context() const override { return public_->context(); }
  [[nodiscard]] std::shared_ptr<const Key> public_key() const override { return public_; }
  [[nodiscard]] FreshZero encrypt_zero() const override { return FreshZero(seal(nullptr)); }
  [[nodiscard]] std::unique_ptr<hecache::Ciphertext> encrypt(
      const Message& message) const override {
    return seal(&message);
  }
  void decrypt(const hecache::Ciphertext& ciphertext, Plaintext out) const override;
  void write(Writer& writer) const override;

 private:
  // (t*e - a*s + m, a), with a uniform.
  [[nodiscard]] std::unique_ptr<Ciphertext> seal(const Message* message) const;

  std::shared_ptr<const Scheme> scheme_;
  SmallPolynomial secret_;
  SecretPolynomial negated_;  // -s
  std::shared_ptr<const PublicKey> public_;
};

}  // namespace hecache::openfhe
