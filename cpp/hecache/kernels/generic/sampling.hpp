// From random words to samples. The first two are plain loops that the compiler vectorises, since
// they narrow their lanes; all their arithmetic stays within the width of their input.
#pragma once

#include "hecache/kernels/generic/lanes.hpp"
#include "hecache/kernels/kernel_set.hpp"

namespace hecache::kernels {
namespace {

template <class Simd>
struct Sampling {
  static void ternary(std::int8_t* out, const std::uint32_t* random, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) {
      const std::uint32_t word = random[i];
      const std::uint32_t three_quarters = (word >> 1) + (word >> 2) + (word & (word >> 1) & 1);
      const auto third = static_cast<std::uint8_t>(three_quarters >> 30);
      out[i] = static_cast<std::int8_t>((third & 1) - (third >> 1));
    }
  }

  static void binomial(std::int8_t* out, const std::uint16_t* random, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) {
      const std::uint16_t nibbles =
          half(nibble_counts(random[i]) + nibble_counts(random[count + i]) +
               nibble_counts(random[2 * count + i] & 0x3ff));
      const std::uint16_t bytes = half((nibbles & 0x0f0f) + ((nibbles >> 4) & 0x0f0f));
      out[i] = static_cast<std::int8_t>(half(bytes + (bytes >> 8) - 21));
    }
  }

  [[gnu::flatten]] static bool truncate(std::uint64_t* words, std::size_t count, Prime q) {
    const std::uint64_t mask = (std::uint64_t{1} << q.bits) - 1;
    auto below = broadcast<Simd>(~std::uint64_t{0});
    for_each_block<Simd>(count, [&](auto block) {
      const auto value = block.read(words) & mask;
      below &= value - q.value;
      block.write(words, value);
    });
    return all_negative<Simd>(below);
  }

 private:
  static std::uint16_t half(int promoted) { return static_cast<std::uint16_t>(promoted); }

  // The number of set bits in each nibble. That is at most 4, so three of these can be added.
  static std::uint16_t nibble_counts(std::uint16_t word) {
    const std::uint16_t pairs = half(word - ((word >> 1) & 0x5555));
    return half((pairs & 0x3333) + ((pairs >> 2) & 0x3333));
  }
};

}  // namespace
}  // namespace hecache::kernels
