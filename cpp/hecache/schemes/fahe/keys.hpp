#pragma once

#include <array>
#include <cstddef>
#include <memory>

#include "hecache/bigint/words.hpp"
#include "hecache/schemes/fahe/fahe.hpp"
#include "hecache/schemes/keys.hpp"

namespace hecache::fahe {

// Names a secret key, by a salted hash of it. It cannot encrypt.
class PublicKey final : public Key {
 public:
  using Digest = std::array<std::byte, 32>;

  PublicKey(const std::shared_ptr<const Scheme>& scheme, const Digest& digest);
  static std::shared_ptr<PublicKey> read(const std::shared_ptr<const Scheme>& scheme,
                                         Reader& reader);

  [[nodiscard]] const Context& context() const override { return context_; }
  // Throws std::invalid_argument.
  [[nodiscard]] FreshZero encrypt_zero() const override;
  void write(Writer& writer) const override { writer.put<Digest>(digest_); }

 private:
  Digest digest_;
  Context context_;
};

class SecretKey final : public hecache::SecretKey {
 public:
  // `secret` is the stored form, in words: four of salt, pos, and then p.
  SecretKey(std::shared_ptr<const Scheme> scheme, words::Secret secret);
  static std::shared_ptr<SecretKey> generate(const std::shared_ptr<const Scheme>& scheme);
  static std::shared_ptr<SecretKey> read(const std::shared_ptr<const Scheme>& scheme,
                                         Reader& reader);

  [[nodiscard]] const Context& context() const override { return public_->context(); }
  [[nodiscard]] std::shared_ptr<const Key> public_key() const override { return public_; }
  [[nodiscard]] FreshZero encrypt_zero() const override;
  void decrypt(const hecache::Ciphertext& ciphertext, Plaintext out) const override;
  void write(Writer& writer) const override { writer.bytes(std::as_bytes(secret_.span())); }

 private:
  [[nodiscard]] unsigned position() const;
  [[nodiscard]] words::View prime() const;

  std::shared_ptr<const Scheme> scheme_;
  words::Secret secret_;
  words::Secret quotient_limit_;  // floor(2^gamma / p)
  words::Reducer reducer_;
  std::shared_ptr<const PublicKey> public_;
};

}  // namespace hecache::fahe
