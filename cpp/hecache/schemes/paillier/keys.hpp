#pragma once

#include <memory>

#include "hecache/schemes/keys.hpp"
#include "hecache/schemes/paillier/paillier.hpp"

namespace hecache::paillier {

// The scheme holds n, which is the whole key. So the same n and s always give the same key id.
class PublicKey final : public Key {
 public:
  explicit PublicKey(std::shared_ptr<const Scheme> scheme);

  [[nodiscard]] const Scheme& scheme() const {
    return static_cast<const Scheme&>(*context_.scheme);
  }
  [[nodiscard]] const Context& context() const override { return context_; }
  [[nodiscard]] FreshZero encrypt_zero() const override;
  void write(Writer& /*writer*/) const override {}

 private:
  Context context_;
};

class SecretKey final : public hecache::SecretKey {
 public:
  explicit SecretKey(Trapdoor trapdoor);
  static std::shared_ptr<SecretKey> read(const Scheme& scheme, Reader& reader);

  [[nodiscard]] const Trapdoor& trapdoor() const { return trapdoor_; }
  [[nodiscard]] const Context& context() const override { return public_->context(); }
  [[nodiscard]] FreshZero encrypt_zero() const override { return public_->encrypt_zero(); }
  [[nodiscard]] std::shared_ptr<const Key> public_key() const override { return public_; }
  void decrypt(const hecache::Ciphertext& ciphertext, Plaintext out) const override;
  void write(Writer& writer) const override;

 private:
  Trapdoor trapdoor_;
  std::shared_ptr<const PublicKey> public_;
};

}  // namespace hecache::paillier
