#include "hecache/base/cipher.hpp"

#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/kdf.h>
#include <openssl/params.h>

#include <algorithm>
#include <mutex>
#include <string>

#include "hecache/base/errors.hpp"
#include "hecache/base/fork.hpp"

namespace hecache {
namespace {

// Fetched on load: a fetch takes locks inside OpenSSL that a forked child might find held.
const EVP_CIPHER* const kCounter = EVP_CIPHER_fetch(nullptr, "AES-256-CTR", nullptr);
const EVP_CIPHER* const kGcm = EVP_CIPHER_fetch(nullptr, "AES-256-GCM", nullptr);
const EVP_CIPHER* const kBlocks = EVP_CIPHER_fetch(nullptr, "AES-256-ECB", nullptr);
EVP_KDF* const kHkdf = EVP_KDF_fetch(nullptr, "HKDF", nullptr);
const EVP_MD* const kSha256 = EVP_MD_fetch(nullptr, "SHA2-256", nullptr);

const unsigned char* raw(const std::byte* bytes) {
  return reinterpret_cast<const unsigned char*>(bytes);
}
unsigned char* raw(std::byte* bytes) { return reinterpret_cast<unsigned char*>(bytes); }

const EVP_CIPHER* algorithm(Cipher::Mode mode) {
  if (mode == Cipher::Mode::kBlocks) return kBlocks;
  return mode == Cipher::Mode::kCounter ? kCounter : kGcm;
}

OSSL_PARAM octets(const char* name, Bytes bytes) {
  // OpenSSL only reads a parameter that is being set.
  return OSSL_PARAM_construct_octet_string(name, const_cast<std::byte*>(bytes.data()),
                                           bytes.size());
}

}  // namespace

void check_openssl(int result) {
  if (result == 1) return;
  const char* reason = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();
  throw Error(std::string("OpenSSL failed (") + (reason != nullptr ? reason : "no reason given") +
              "); check its installation and configuration");
}

std::array<std::byte, 32> sha256(Bytes data) {
  std::array<std::byte, 32> digest{};
  check_openssl(
      EVP_Digest(data.data(), data.size(), raw(digest.data()), nullptr, kSha256, nullptr));
  return digest;
}

SecretBuffer<std::byte> derive_key(Bytes secret, Bytes salt, Bytes info) {
  const std::unique_ptr<EVP_KDF_CTX, void (*)(EVP_KDF_CTX*)> context(EVP_KDF_CTX_new(kHkdf),
                                                                     EVP_KDF_CTX_free);
  check_openssl(context ? 1 : 0);
  std::string digest = "SHA2-256";
  const std::array parameters{OSSL_PARAM_construct_utf8_string("digest", digest.data(), 0),
                              octets("key", secret), octets("salt", salt), octets("info", info),
                              OSSL_PARAM_construct_end()};
  SecretBuffer<std::byte> key(32);
  // HKDF fetches its hash and its MAC anew each time.
  const std::scoped_lock lock(process_mutex());
  check_openssl(EVP_KDF_derive(context.get(), raw(key.data()), key.size(), parameters.data()));
  return key;
}

Cipher::Cipher(Mode mode, std::span<const std::byte, 32> key)
    : context_(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free) {
  if (!context_) throw std::bad_alloc();
  constexpr std::array<unsigned char, 16> kStart{};
  check_openssl(EVP_CipherInit_ex2(context_.get(), algorithm(mode), raw(key.data()), kStart.data(),
                                   mode == Mode::kGcmDecrypt ? 0 : 1, nullptr));
}

void Cipher::update(Bytes in, std::byte* out) {
  constexpr std::size_t kStep = std::size_t{1} << 30U;  // OpenSSL counts in int
  for (std::size_t at = 0; at < in.size(); at += kStep) {
    int written = 0;
    check_openssl(EVP_CipherUpdate(context_.get(), out != nullptr ? raw(out + at) : nullptr,
                                   &written, raw(in.data() + at),
                                   static_cast<int>(std::min(kStep, in.size() - at))));
  }
}

Cipher::Tag Cipher::tag() {
  Tag tag{};
  int written = 0;
  check_openssl(EVP_CipherFinal_ex(context_.get(), raw(tag.data()), &written));
  check_openssl(EVP_CIPHER_CTX_ctrl(context_.get(), EVP_CTRL_AEAD_GET_TAG, sizeof tag, tag.data()));
  return tag;
}

bool Cipher::verify(Tag tag) {
  check_openssl(EVP_CIPHER_CTX_ctrl(context_.get(), EVP_CTRL_AEAD_SET_TAG, sizeof tag, tag.data()));
  int written = 0;
  return EVP_CipherFinal_ex(context_.get(), raw(tag.data()), &written) == 1;
}

}  // namespace hecache
