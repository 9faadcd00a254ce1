#include "hecache/kernels/mask.hpp"

#include <bit>
#include <stdexcept>

namespace hecache::kernels {

Mask::Mask(std::span<const std::uint32_t> exponents, std::size_t size) : bytes_(size / 8) {
  std::uint32_t all = 0;
  for (const std::uint32_t exponent : exponents) all |= exponent;
  if (size < kSmallestSize || !std::has_single_bit(size) || all >= size) {
    throw std::invalid_argument("a mask does not fit its ring");
  }
  const std::size_t count = bytes_.size();
  const int shift = std::countr_zero(count);
  std::uint8_t* bytes = bytes_.data();
  for (const std::uint32_t exponent : exponents) {
    // 1 / X^i = -X^(size - i), except at i = 0.
    const std::size_t power = (size - exponent) & (size - 1);
    bytes[power & (count - 1)] |= static_cast<std::uint8_t>(1U << (power >> shift));
  }
  has_constant_ = (bytes[0] & 1U) != 0;
  bytes[0] &= 0xfeU;
}

}  // namespace hecache::kernels
