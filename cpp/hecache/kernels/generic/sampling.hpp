// From random words to samples. Small samples are made eight to a word, one in each byte. The
// generator costs more than this arithmetic, so few random bits are wasted.
#pragma once

#include "hecache/kernels/generic/lanes.hpp"
#include "hecache/kernels/kernel_set.hpp"

namespace hecache::kernels {
namespace {

template <class Simd>
struct Sampling {
  using Words = typename Simd::Words;

  [[gnu::flatten]] static void ternary(std::int8_t* out, const std::uint64_t* random,
                                       std::size_t count) {
    for_each_block<Simd>(count, [&](auto block) {
      Words fraction = block.read(random) >> 2;
      for (std::size_t half = 0; half < 2; ++half) {
        Words digits{};
#pragma GCC unroll 8
        for (unsigned byte = 0; byte < 8; ++byte) {
          fraction += fraction + fraction;
          digits |= fraction >> 62 << (8 * byte);
          fraction &= ~std::uint64_t{0} >> 2;
        }
        block.write(word_at(out, half * count), bytes_less(digits, 1));
      }
    });
  }

  [[gnu::flatten]] static void binomial(std::int8_t* out, const std::uint64_t* random,
                                        std::size_t count) {
    for (std::size_t quarter = 0; quarter < 4; ++quarter) {
      const std::uint64_t* runs = random + 5 * quarter * count;
      for_each_block<Simd>(count, [&](auto block) {
        const auto run = [&](std::size_t k) { return nibble_counts(block.read(runs + k * count)); };
        const Words two_bits = (block.read(random + 20 * count) >> (2 * quarter)) & (3 * kOnes);
        const Words set = byte_counts(run(0) + run(1) + run(2)) +
                          byte_counts(run(3) + run(4) + nibble_counts(two_bits));
        block.write(word_at(out, quarter * count), bytes_less(set, 21));
      });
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
  static constexpr std::uint64_t kOnes = 0x0101010101010101;

  // Takes bytes below 128. The top bit keeps each from borrowing from the next.
  static Words bytes_less(Words bytes, std::uint64_t amount) {
    return (bytes + (128 - amount) * kOnes) ^ (128 * kOnes);
  }

  // The number of set bits in each nibble. That is at most 4, so three of these can be added.
  static Words nibble_counts(Words word) {
    const Words pairs = word - ((word >> 1) & (0x55 * kOnes));
    return (pairs & (0x33 * kOnes)) + ((pairs >> 2) & (0x33 * kOnes));
  }

  static Words byte_counts(Words nibbles) {
    return (nibbles & (0x0f * kOnes)) + ((nibbles >> 4) & (0x0f * kOnes));
  }
};

}  // namespace
}  // namespace hecache::kernels
