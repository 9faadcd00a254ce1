#include "hecache/kernels/mask.hpp"

#include <array>
#include <bit>
#include <cstring>
#include <stdexcept>

namespace hecache::kernels {
namespace {

// One step of a transposition of cells of kCellBits: rows that are kGap apart exchange cells that
// are kGap apart. `lower` has the lower cell of each such pair.
template <std::size_t kGap, std::size_t kCellBits = 1>
void exchange_bits(std::array<std::uint64_t, 8>& rows, std::uint64_t lower) {
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if ((i & kGap) != 0) continue;
    const std::uint64_t change = (rows[i] >> (kGap * kCellBits) ^ rows[i | kGap]) & lower;
    rows[i] ^= change << (kGap * kCellBits);
    rows[i | kGap] ^= change;
  }
}

}  // namespace

Mask::Mask(std::size_t size) : bytes_(size / 8) {
  if (size < kSmallestSize || !std::has_single_bit(size)) {
    throw std::invalid_argument("a mask does not fit its ring");
  }
}

Mask::Mask(std::span<const std::uint32_t> exponents, std::size_t size) : Mask(size) {
  std::uint32_t all = 0;
  for (const std::uint32_t exponent : exponents) all |= exponent;
  if (all >= size) throw std::invalid_argument("a mask does not fit its ring");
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

Mask Mask::from_bits(std::span<const std::uint64_t> bits) {
  static_assert(std::endian::native == std::endian::little);
  Mask mask(64 * bits.size());
  mask.has_constant_ = (bits[0] & 1U) != 0;
  const std::size_t words = bits.size() / 8;
  for (std::size_t at = 0; at < words; ++at) {
    // Exponent i stands for the power size - i. So moving the bits down by one and reading them
    // backwards gives the powers in order, here 64 of them from each eighth.
    std::array<std::uint64_t, 8> rows;
    for (std::size_t j = 0; j < rows.size(); ++j) {
      const std::size_t next = bits.size() - (j * words + at);
      rows[j] = bits[next - 1] >> 1U | (next < bits.size() ? bits[next] << 63U : 0);
    }
    // Transposes 8 x 8 bits in every byte's place at once. Byte m of row k then has the eight bits
    // that were at 8m + k.
    exchange_bits<1>(rows, 0x5555555555555555);
    exchange_bits<2>(rows, 0x3333333333333333);
    exchange_bits<4>(rows, 0x0f0f0f0f0f0f0f0f);
    // And 8 x 8 bytes, after which it is byte k of row m.
    exchange_bits<1, 8>(rows, 0x00ff00ff00ff00ff);
    exchange_bits<2, 8>(rows, 0x0000ffff0000ffff);
    exchange_bits<4, 8>(rows, 0x00000000ffffffff);
    for (std::size_t m = 0; m < rows.size(); ++m) {
      const std::uint64_t reversed = __builtin_bswap64(rows[rows.size() - 1 - m]);
      std::memcpy(&mask.bytes_[64 * at + 8 * m], &reversed, sizeof reversed);
    }
  }
  return mask;
}

}  // namespace hecache::kernels
