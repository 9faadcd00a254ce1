// Adding shifted copies. A tile of the sum stays in registers while every copy is added to it, so
// a copy costs one load and one addition for each register.
#pragma once

#include "hecache/kernels/generic/lanes.hpp"
#include "hecache/kernels/kernel_set.hpp"

namespace hecache::kernels {
namespace {

template <class Simd>
class Shifts {
 public:
  [[gnu::flatten]] static void add(std::uint64_t* sum, std::size_t size, const ShiftedCopy* copies,
                                   std::size_t count, const std::uint64_t* ahead) {
    add_tiles(sum, size, copies, count, ahead, [](Words x, std::uint32_t /*weight*/) { return x; });
  }

  [[gnu::flatten]] static void add_multiples(std::uint64_t* sum, std::size_t size,
                                             const ShiftedCopy* copies, std::size_t count,
                                             const std::uint64_t* ahead) {
    add_tiles(sum, size, copies, count, ahead, [](Words x, std::uint32_t weight) {
      const Words factor = broadcast<Simd>(weight);
      if constexpr (requires { Simd::multiply_halves(x, factor); }) {
        return Simd::multiply_halves(x, factor) + (Simd::multiply_halves(x >> 32, factor) << 32);
      } else {
        return x * factor;
      }
    });
  }

 private:
  using Words = typename Simd::Words;

  static constexpr std::size_t kWidth = Simd::kWidth;
  static constexpr std::size_t kRegisters = 8;
  static constexpr std::size_t kTile = kRegisters * kWidth;
  static_assert(kShiftPadding % kTile == 0);

  // X^size is -1, so a copy changes sign each time that its position passes the end. As the copies
  // are in order, those that have passed it once, and twice, are the last ones.
  template <class Weigh>
  static void add_tiles(std::uint64_t* sum, std::size_t size, const ShiftedCopy* copies,
                        std::size_t count, const std::uint64_t* ahead, Weigh weigh) {
    const std::uint64_t* from[kCopiesInPass];
    for (std::size_t k = 0; k < count; ++k) {
      from[k] = copies[k].padded + (copies[k].shift - (copies[k].shift < size ? 0 : size));
    }
    std::size_t once = count;
    while (once != 0 && copies[once - 1].shift >= size) --once;
    std::size_t twice = count;

    // In each stretch of tiles, no copy passes the end.
    for (std::size_t start = 0; start < size;) {
      std::size_t stop = size;
      const auto pass_end = [&](std::size_t& first, std::size_t end) {
        while (first != 0 && copies[first - 1].shift + start >= end) from[--first] -= size;
        if (first == 0) return;
        const std::size_t next = end - copies[first - 1].shift;
        if (next < stop) stop = next;
      };
      pass_end(once, size);
      pass_end(twice, 2 * size);

      std::size_t at = 0;
      for (; start + at < stop; at += kTile) {
        fetch<kTile / 2>(ahead);
        std::uint64_t* const out = sum + start + at;
        Words tile[kRegisters];
        const auto take = [&](std::size_t first, std::size_t end, bool negative) {
          for (std::size_t k = first; k < end; ++k) {
            // The empty assembly keeps the index out of each load, where it would cost a step.
            const std::uint64_t* words = from[k] + at;
            __asm__("" : "+r"(words));
            each<kRegisters>([&](std::size_t j) {
              const Words term = weigh(load<Words>(words + j * kWidth), copies[k].weight);
              tile[j] = negative ? tile[j] - term : tile[j] + term;
            });
          }
        };
        each<kRegisters>([&](std::size_t j) { tile[j] = load<Words>(out + j * kWidth); });
        take(0, once, false);
        take(once, twice, true);
        take(twice, count, false);
        each<kRegisters>([&](std::size_t j) { store(out + j * kWidth, tile[j]); });
      }
      for (std::size_t k = 0; k < count; ++k) from[k] += at;
      start += at;
    }
  }
};

}  // namespace
}  // namespace hecache::kernels
