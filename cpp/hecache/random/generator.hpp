#pragma once

#include <array>
#include <cstddef>
#include <span>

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
  // Only for values that are public, such as the uniform half of a ciphertext.
  explicit Generator(const Seed& seed);

  void fill_bytes(std::span<std::byte> out);
  template <class T>
  void fill(std::span<T> out) {
    fill_bytes(std::as_writable_bytes(out));
  }

 private:
  Cipher stream_;
};

}  // namespace hecache
