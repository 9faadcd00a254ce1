// Ring-LWE keys. Below, t is the scheme's error factor, s and u are ternary, and e is an error.
#pragma once

#include <array>
#include <memory>

#include "hecache/random/samplers.hpp"
#include "hecache/schemes/keys.hpp"
#include "hecache/schemes/rlwe/scheme.hpp"

namespace hecache::rlwe {

inline constexpr std::size_t kMaxParties = 10;

// The first `width` coefficients of c1 times `factor`, which is transformed.
SecretPolynomial mask_product(const Ring& ring, const Ciphertext& ciphertext,
                              const SecretPolynomial& factor, std::size_t width);

// How a shared key was made. Its id covers this, so parties with one id saw the same ceremony.
struct Sharing {
  std::uint8_t parties = 1;
  std::array<std::byte, 32> ceremony{};
};

// (b, a) with b = t*e - a*s, both transformed. In a shared key, s and e are sums with a term from
// each of several parties.
class PublicKey final : public Key {
 public:
  PublicKey(std::shared_ptr<const Scheme> scheme, Polynomial b, Polynomial a,
            const Sharing& sharing = {});
  static std::shared_ptr<PublicKey> read(const std::shared_ptr<const Scheme>& scheme,
                                         Reader& reader);

  [[nodiscard]] const Scheme& scheme() const { return *scheme_; }
  [[nodiscard]] const Polynomial& b() const { return b_; }
  [[nodiscard]] const Polynomial& a() const { return a_; }
  [[nodiscard]] std::uint8_t parties() const { return sharing_.parties; }
  [[nodiscard]] const Sharing& sharing() const { return sharing_; }

  [[nodiscard]] const Context& context() const override { return context_; }
  // (b*u + t*e0, a*u + t*e1)
  [[nodiscard]] FreshZero encrypt_zero() const override;
  // The same, with u, e0 and e1 drawn in that order. Key records store the result and are checked
  // by making it again, so these draws are part of their format.
  [[nodiscard]] FreshZero zero_from(Generator& generator) const;
  // (b*u, a*u), with only the first coefficient of c0. It decrypts to zero, but without errors it
  // hides nothing from whoever has this key.
  [[nodiscard]] std::unique_ptr<Ciphertext> unsafe_errorless_zero() const;
  void write(Writer& writer) const override;

 private:
  std::shared_ptr<const Scheme> scheme_;
  Polynomial b_;
  Polynomial a_;
  Sharing sharing_;
  Context context_;
};

inline bool is_shared(const Key& key) {
  const auto* own = dynamic_cast<const PublicKey*>(&key);
  return own != nullptr && own->parties() > 1;
}

class SecretKey final : public hecache::SecretKey {
 public:
  SecretKey(std::shared_ptr<const PublicKey> public_key, SmallPolynomial secret);
  static std::shared_ptr<SecretKey> generate(const std::shared_ptr<const Scheme>& scheme);
  // Over a given a, with s and e drawn in that order. Stored ceremonies rely on these draws.
  static std::shared_ptr<SecretKey> generate(const std::shared_ptr<const Scheme>& scheme,
                                             Generator& generator, Polynomial a);
  static std::shared_ptr<SecretKey> read(const std::shared_ptr<const Scheme>& scheme,
                                         Reader& reader);

  // The coefficients of c0 + c1*s, as many as c0 has.
  [[nodiscard]] SecretPolynomial phase(const Ciphertext& ciphertext) const;
  // -s, transformed.
  [[nodiscard]] const SecretPolynomial& negated() const { return negated_; }

  [[nodiscard]] const Context& context() const override { return public_->context(); }
  [[nodiscard]] std::shared_ptr<const Key> public_key() const override { return public_; }
  [[nodiscard]] std::size_t ciphertext_memory(std::size_t count) const override {
    return public_->ciphertext_memory(count) - negated_.bytes();  // less the size of c1
  }
  // (t*e - a*s, a), with a uniform and kept as its seed.
  [[nodiscard]] FreshZero encrypt_zero() const override;
  void decrypt(const hecache::Ciphertext& ciphertext, Plaintext out) const override;
  void write(Writer& writer) const override;

 private:
  std::shared_ptr<const PublicKey> public_;
  SmallPolynomial secret_;
  SecretPolynomial negated_;  // -s, transformed
};

}  // namespace hecache::rlwe
