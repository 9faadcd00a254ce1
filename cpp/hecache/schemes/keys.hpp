// What caches and columns know of keys.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <string>

#include "hecache/base/bytes.hpp"
#include "hecache/schemes/scheme.hpp"

namespace hecache {

using KeyId = std::array<std::byte, 16>;

std::string to_hex(const KeyId& id);

// A scheme under one key: all that a server knows.
struct Context {
  std::shared_ptr<const Scheme> scheme;
  KeyId key_id{};

  // Throws WrongKeyError unless ciphertexts of the two can be mixed.
  void require_same(const Context& other) const;
};

// Anything that encrypts: a key or a cache. Safe to call from several threads.
class Encrypter {
 public:
  virtual ~Encrypter() = default;

  [[nodiscard]] virtual const Context& context() const = 0;
  // The most values in a message.
  [[nodiscard]] virtual std::size_t slots() const { return context().scheme->slots(); }
  // About the memory of what `encrypt` makes of `count` values.
  [[nodiscard]] virtual std::size_t ciphertext_memory(std::size_t count) const {
    return context().scheme->ciphertext_memory(count);
  }
  [[nodiscard]] virtual std::unique_ptr<Ciphertext> encrypt(const Message& message) const = 0;
};

// An encryption of zero that nobody has seen. Two messages added to the same one would give away
// their difference, so it cannot be copied, is consumed by its one use, and otherwise wipes itself.
class FreshZero {
 public:
  explicit FreshZero(std::unique_ptr<Ciphertext> zero) : zero_(std::move(zero)) {}
  FreshZero(FreshZero&&) = default;
  FreshZero& operator=(FreshZero&&) = delete;
  ~FreshZero() {
    if (zero_ && !forgotten_) zero_->wipe();
  }

  // In a forked child. Only destruction may follow.
  void forget() noexcept {
    zero_->forget();
    forgotten_ = true;
  }

  [[nodiscard]] std::size_t memory() const { return zero_->memory(); }
  std::unique_ptr<Ciphertext> encrypt(const Scheme& scheme, const Message& message) &&;
  // Makes `sum` as random as a fresh ciphertext. Returns what Scheme::try_add does.
  [[nodiscard]] bool try_add_to(const Scheme& scheme, Ciphertext& sum) &&;

 private:
  std::unique_ptr<Ciphertext> zero_;
  bool forgotten_ = false;
};

class Key : public Encrypter {
 public:
  [[nodiscard]] virtual FreshZero encrypt_zero() const = 0;
  // A fresh zero plus the message, which is also all that the zero pool does.
  [[nodiscard]] std::unique_ptr<Ciphertext> encrypt(const Message& message) const override {
    return encrypt_zero().encrypt(*context().scheme, message);
  }
  // The key without its scheme.
  virtual void write(Writer& writer) const = 0;

 protected:
  // The id of a public key: the start of the SHA-256 hash of its tag, its scheme and itself.
  [[nodiscard]] KeyId fingerprint(const Scheme& scheme) const;
};

class SecretKey : public Key {
 public:
  [[nodiscard]] virtual std::shared_ptr<const Key> public_key() const = 0;
  // Fills `out` from the first slots. Throws CorruptDataError if they contradict the bounds.
  virtual void decrypt(const Ciphertext& ciphertext, Plaintext out) const = 0;
};

// What SecretKey::decrypt throws.
[[noreturn]] void throw_out_of_bounds();

}  // namespace hecache
