#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace hecache::kernels {

// A sum of distinct powers of 1/X, modulo X^size + 1. It has to be public, since the kernel that
// takes it reads addresses that depend on it.
class Mask {
 public:
  static constexpr std::size_t kSmallestSize = 2048;

  // `size` is a power of two. Throws std::invalid_argument if it is too small, or not above every
  // exponent.
  Mask(std::span<const std::uint32_t> exponents, std::size_t size);
  // The same from a bit for every exponent below the size: bit i % 64 of word i / 64 for i.
  static Mask from_bits(std::span<const std::uint64_t> bits);

  [[nodiscard]] std::size_t size() const { return 8 * bytes_.size(); }
  // Whether 1 is a term.
  [[nodiscard]] bool has_constant() const { return has_constant_; }
  // The other terms. Bit j of byte i stands for -X^(i + j * size / 8).
  [[nodiscard]] const std::uint8_t* bytes() const { return bytes_.data(); }

 private:
  explicit Mask(std::size_t size);

  std::vector<std::uint8_t> bytes_;
  bool has_constant_ = false;
};

}  // namespace hecache::kernels
