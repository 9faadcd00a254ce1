#include "hecache/base/aead.hpp"

#include <openssl/crypto.h>
#include <openssl/evp.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <new>
#include <stdexcept>

#include "hecache/base/cipher.hpp"
#include "hecache/base/memory.hpp"

namespace hecache {
namespace {

constexpr std::size_t kAesBytes = sizeof(AesBlock);

// Fetched on load: a fetch takes locks inside OpenSSL that a forked child might find held.
const EVP_CIPHER* const kAes128 = EVP_CIPHER_fetch(nullptr, "AES-128-ECB", nullptr);
const EVP_CIPHER* const kAes256 = EVP_CIPHER_fetch(nullptr, "AES-256-ECB", nullptr);

const unsigned char* as_chars(const void* bytes) {
  return static_cast<const unsigned char*>(bytes);
}
unsigned char* as_chars(void* bytes) { return static_cast<unsigned char*>(bytes); }

AesBlock load_block(const void* bytes) {
  AesBlock block;
  std::memcpy(block.data(), bytes, kAesBytes);
  return block;
}

AesBlock operator^(AesBlock a, const AesBlock& b) {
  for (std::size_t i = 0; i < kAesBytes; ++i) a[i] ^= b[i];
  return a;
}

// Multiplies by x in GF(2^128), with no branch on the block.
AesBlock doubled(const AesBlock& block) {
  AesBlock out{};
  for (std::size_t i = 0; i + 1 < kAesBytes; ++i) out[i] = block[i] << 1U | block[i + 1] >> 7U;
  const auto carry = std::to_integer<unsigned>(block[0] >> 7U);
  out.back() = block.back() << 1U ^ static_cast<std::byte>((0U - carry) & 0x87U);
  return out;
}

// Fewer than 16 bytes, then a one bit, then zeros.
AesBlock filled_block(Bytes part) {
  AesBlock block{};
  std::ranges::copy(part, block.begin());
  block[part.size()] = std::byte{0x80};
  return block;
}

// OpenSSL hands back, as a pointer to const, the cipher that it was given.
Aes& aes_of(const void* key) { return *static_cast<Aes*>(const_cast<void*>(key)); }

void gcm_block(const unsigned char* in, unsigned char* out, const void* key) {
  aes_of(key).encrypt(in, out, 1);
}

void gcm_stream(const unsigned char* in, unsigned char* out, std::size_t blocks, const void* key,
                const unsigned char* counter) {
  aes_of(key).apply_stream(load_block(counter), std::as_bytes(std::span(in, blocks * kAesBytes)),
                           reinterpret_cast<std::byte*>(out));
}

}  // namespace

Aes::Aes(Bytes key) : context_(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free) {
  if (!context_) throw std::bad_alloc();
  if (key.size() != 16 && key.size() != 32) throw std::logic_error("AES has no such key size");
  check_openssl(EVP_EncryptInit_ex2(context_.get(), key.size() == 16 ? kAes128 : kAes256,
                                    as_chars(key.data()), nullptr, nullptr));
}

void Aes::encrypt(const void* in, void* out, std::size_t blocks) noexcept {
  const auto size = static_cast<unsigned>(blocks * kAesBytes);
  failed_ |= EVP_Cipher(context_.get(), as_chars(out), as_chars(in), size) <= 0;
}

void Aes::apply_stream(const AesBlock& counter, Bytes in, std::byte* out) noexcept {
  constexpr std::size_t kCountAt = kAesBytes - sizeof(std::uint32_t);
  std::array<AesBlock, 32> stream;
  std::uint32_t count = 0;
  std::memcpy(&count, &counter[kCountAt], sizeof count);
  count = __builtin_bswap32(count);
  for (std::size_t at = 0; at < in.size(); at += sizeof stream) {
    const std::size_t size = std::min(sizeof stream, in.size() - at);
    const std::size_t blocks = (size + kAesBytes - 1) / kAesBytes;
    for (std::size_t i = 0; i < blocks; ++i) {
      const std::uint32_t big_endian = __builtin_bswap32(count++);
      stream[i] = counter;
      std::memcpy(&stream[i][kCountAt], &big_endian, sizeof big_endian);
    }
    encrypt(stream.data(), stream.data(), blocks);
    std::size_t done = 0;
    for (; done + kAesBytes <= size; done += kAesBytes) {
      const AesBlock block = load_block(&in[at + done]) ^ stream[done / kAesBytes];
      std::memcpy(out + at + done, block.data(), kAesBytes);
    }
    for (; done < size; ++done) {
      out[at + done] = in[at + done] ^ stream[blocks - 1][done % kAesBytes];
    }
  }
}

void Aes::check() const {
  if (failed_) check_openssl(0);
}

Gcm::Gcm(Bytes key)
    : aes_(key), context_(CRYPTO_gcm128_new(&aes_, gcm_block), CRYPTO_gcm128_release) {
  if (!context_) throw std::bad_alloc();
}

AesBlock Gcm::seal(const Nonce& nonce, std::span<std::byte> text) {
  CRYPTO_gcm128_setiv(context_.get(), as_chars(nonce.data()), nonce.size());
  const int refused = CRYPTO_gcm128_encrypt_ctr32(context_.get(), as_chars(text.data()),
                                                  as_chars(text.data()), text.size(), gcm_stream);
  AesBlock tag{};
  CRYPTO_gcm128_tag(context_.get(), as_chars(tag.data()), tag.size());
  if (refused != 0) throw std::logic_error("a message is too long for GCM");
  aes_.check();
  return tag;
}

bool Gcm::open(const Nonce& nonce, Bytes text, const AesBlock& tag, std::byte* out) {
  CRYPTO_gcm128_setiv(context_.get(), as_chars(nonce.data()), nonce.size());
  const bool sound = CRYPTO_gcm128_decrypt_ctr32(context_.get(), as_chars(text.data()),
                                                 as_chars(out), text.size(), gcm_stream) == 0 &&
                     CRYPTO_gcm128_finish(context_.get(), as_chars(tag.data()), tag.size()) == 0;
  if (!sound) memory::wipe(out, text.size());
  aes_.check();
  return sound;
}

Siv::Siv(Bytes key, std::span<const Bytes> associated)
    : mac_(key.first(key.size() / 2)), stream_(key.subspan(key.size() / 2)) {
  constexpr AesBlock kZeros{};
  mac_.encrypt(kZeros.data(), derived_.whole.data(), 1);
  derived_.whole = doubled(derived_.whole);
  derived_.partial = doubled(derived_.whole);
  derived_.associated = cmac(kZeros);
  for (const Bytes data : associated) {
    derived_.associated = doubled(derived_.associated) ^ cmac(data);
  }
}

Siv::~Siv() { memory::wipe(&derived_, sizeof derived_); }

AesBlock Siv::cmac(Bytes text, const AesBlock* mask) {
  AesBlock state{};
  const auto absorb = [&](const AesBlock& block) {
    state = state ^ block;
    mac_.encrypt(state.data(), state.data(), 1);
  };
  // The mask may straddle two blocks, so those are copied.
  const std::size_t last = (text.size() + kAesBytes - 1) % kAesBytes + 1;
  const std::size_t kept = std::min(text.size(), last == kAesBytes ? last : kAesBytes + last);
  for (; text.size() > kept; text = text.subspan(kAesBytes)) absorb(load_block(text.data()));
  std::array<std::byte, 2 * kAesBytes> copy{};
  std::ranges::copy(text, copy.begin());
  if (mask != nullptr) {
    const AesBlock end = load_block(&copy[kept - kAesBytes]) ^ *mask;
    std::ranges::copy(end, &copy[kept - kAesBytes]);
  }
  Bytes rest = std::span(copy).first(kept);
  if (rest.size() > kAesBytes) {
    absorb(load_block(rest.data()));
    rest = rest.subspan(kAesBytes);
  }
  absorb(rest.size() == kAesBytes ? load_block(rest.data()) ^ derived_.whole
                                  : filled_block(rest) ^ derived_.partial);
  return state;
}

AesBlock Siv::s2v(Bytes text) {
  if (text.size() >= kAesBytes) return cmac(text, &derived_.associated);
  return cmac(doubled(derived_.associated) ^ filled_block(text));
}

void Siv::apply_stream(AesBlock iv, Bytes in, std::byte* out) {
  iv[8] &= std::byte{0x7f};
  iv[12] &= std::byte{0x7f};
  stream_.apply_stream(iv, in, out);
  stream_.check();
}

AesBlock Siv::seal(std::span<std::byte> text) {
  const AesBlock iv = s2v(text);
  mac_.check();
  apply_stream(iv, text, text.data());
  return iv;
}

bool Siv::open(Bytes text, const AesBlock& iv, std::byte* out) {
  apply_stream(iv, text, out);
  const AesBlock expected = s2v({out, text.size()});
  const bool sound = CRYPTO_memcmp(expected.data(), iv.data(), iv.size()) == 0;
  if (!sound) memory::wipe(out, text.size());
  mac_.check();
  return sound;
}

}  // namespace hecache
