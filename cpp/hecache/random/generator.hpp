#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "hecache/base/buffer.hpp"
#include "hecache/base/cipher.hpp"

namespace hecache {

using Seed = std::array<std::byte, 32>;

// 256 bits from the operating system.
Seed system_seed();

// The AES-256-CTR key stream of a seed. Each encryption makes its own generator and drops it, so
// no random state exists for a fork, a copy or another thread to repeat.
class Generator {
 public:
  // Seeded by the operating system.
  Generator();
  // For values that are made again later, such as the uniform half of a ciphertext.
  explicit Generator(const Seed& seed);

  void fill_bytes(std::span<std::byte> out);
  template <class T>
  void fill(std::span<T> out) {
    fill_bytes(std::as_writable_bytes(out));
  }

 private:
  void fill_from_schedule(std::span<std::byte> out);

  // OpenSSL's cipher; or, on a processor with VAES, the round keys and the bytes given so far.
  std::optional<Cipher> stream_;
  SecretBuffer<std::byte> schedule_;
  std::uint64_t position_ = 0;
};

}  // namespace hecache
