// OpenSSL's ciphers, with errors as exceptions.
#pragma once

#include <openssl/types.h>

#include <array>
#include <cstddef>
#include <memory>
#include <span>

#include "hecache/base/buffer.hpp"
#include "hecache/base/bytes.hpp"

namespace hecache {

// Throws Error, with OpenSSL's reason, unless `result` is 1.
void check_openssl(int result);

std::array<std::byte, 32> sha256(Bytes data);

// 32 bytes of HKDF-SHA256 (RFC 5869).
SecretBuffer<std::byte> derive_key(Bytes secret, Bytes salt, Bytes info);

// One message under AES-256. kBlocks is the bare permutation, for use as a pseudorandom function.
class Cipher {
 public:
  enum class Mode : unsigned char { kCounter, kGcmEncrypt, kGcmDecrypt, kBlocks };
  using Tag = std::array<std::byte, 16>;

  // The counter, or GCM's 96-bit nonce, starts at zero, so a key must serve one message only.
  Cipher(Mode mode, std::span<const std::byte, 32> key);

  // GCM: data that is authenticated but not encrypted. It comes before any `apply`.
  void authenticate(Bytes data) { update(data, nullptr); }
  void apply(Bytes in, std::span<std::byte> out) { update(in, out.data()); }
  Tag tag();
  [[nodiscard]] bool verify(Tag tag);

 private:
  void update(Bytes in, std::byte* out);

  std::unique_ptr<EVP_CIPHER_CTX, void (*)(EVP_CIPHER_CTX*)> context_;
};

}  // namespace hecache
