// Authenticated encryption of many short messages under one key. OpenSSL's EVP interface spends far
// longer on starting a message than on a short one's blocks, so these modes call its AES directly.
// Each object serves one thread, and wipes its key.
#pragma once

#include <openssl/modes.h>
#include <openssl/types.h>

#include <array>
#include <cstddef>
#include <memory>
#include <span>

#include "hecache/base/bytes.hpp"

namespace hecache {

// A block of AES, and so also a tag.
using AesBlock = std::array<std::byte, 16>;

// The forward permutation, under a key of 16 or 32 bytes. Its calls cannot throw, since OpenSSL's C
// code makes some of them; `check` throws if any has failed.
class Aes {
 public:
  explicit Aes(Bytes key);

  void encrypt(const void* in, void* out, std::size_t blocks) noexcept;
  // Counter mode. Only the last 32 bits count, and they wrap. `out` may be `in`.
  void apply_stream(const AesBlock& counter, Bytes in, std::byte* out) noexcept;
  void check() const;

 private:
  std::unique_ptr<EVP_CIPHER_CTX, void (*)(EVP_CIPHER_CTX*)> context_;
  bool failed_ = false;
};

// OpenSSL's GCM (NIST SP 800-38D), with no associated data. A message has at most 2^36 - 32 bytes.
class Gcm {
 public:
  using Nonce = std::array<std::byte, 12>;

  explicit Gcm(Bytes key);
  Gcm(const Gcm&) = delete;
  Gcm& operator=(const Gcm&) = delete;
  ~Gcm() = default;

  // Encrypts in place, and returns the tag. A nonce must serve one message only.
  AesBlock seal(const Nonce& nonce, std::span<std::byte> text);
  // Decrypts `text` to `out`, which is wiped if the tag is wrong.
  [[nodiscard]] bool open(const Nonce& nonce, Bytes text, const AesBlock& tag, std::byte* out);

 private:
  Aes aes_;
  std::unique_ptr<GCM128_CONTEXT, void (*)(GCM128_CONTEXT*)> context_;
};

// SIV (RFC 5297). A message has at most 2^35 bytes.
class Siv {
 public:
  // The key has 32 or 64 bytes. Every message gets the same associated data.
  explicit Siv(Bytes key, std::span<const Bytes> associated = {});
  Siv(const Siv&) = delete;
  Siv& operator=(const Siv&) = delete;
  ~Siv();

  // Encrypts in place, and returns the synthetic IV.
  AesBlock seal(std::span<std::byte> text);
  // Decrypts `text` to `out`, which is wiped if the IV is wrong.
  [[nodiscard]] bool open(Bytes text, const AesBlock& iv, std::byte* out);

 private:
  // CMAC (RFC 4493) of the text, with `mask` XORed onto its last 16 bytes if there is one.
  AesBlock cmac(Bytes text, const AesBlock* mask = nullptr);
  AesBlock s2v(Bytes text);
  void apply_stream(AesBlock iv, Bytes in, std::byte* out);

  Aes mac_;
  Aes stream_;
  struct {
    AesBlock whole;       // CMAC's K1
    AesBlock partial;     // CMAC's K2
    AesBlock associated;  // S2V's D, before the text
  } derived_{};
};

}  // namespace hecache
