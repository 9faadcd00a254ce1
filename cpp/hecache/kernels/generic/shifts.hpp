// Adding shifted copies. A tile of the sum stays in registers while every copy is added to it, so
// a copy costs one load and one addition for each register.
#pragma once

#include "hecache/kernels/generic/lanes.hpp"
#include "hecache/kernels/shifts.hpp"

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
    const ShiftedCopy* const end = copies + count;
    const ShiftedCopy* once = end;
    const ShiftedCopy* twice = end;
    for (std::size_t at = 0; at < size; at += kTile) {
      while (once != copies && once[-1].shift + at >= size) --once;
      while (twice != copies && twice[-1].shift + at >= 2 * size) --twice;
      fetch<kTile / 2>(ahead);

      Words tile[kRegisters];
      const ShiftedCopy* copy = copies;
      const auto take_until = [&](const ShiftedCopy* stop, std::size_t laps) {
        for (; copy != stop; ++copy) {
          const std::uint64_t* from = copy->padded + (copy->shift + at - laps * size);
          each<kRegisters>([&](std::size_t j) {
            const Words term = weigh(load<Words>(from + j * kWidth), copy->weight);
            tile[j] = laps == 1 ? tile[j] - term : tile[j] + term;
          });
        }
      };
      each<kRegisters>([&](std::size_t j) { tile[j] = load<Words>(sum + at + j * kWidth); });
      take_until(once, 0);
      take_until(twice, 1);
      take_until(end, 2);
      each<kRegisters>([&](std::size_t j) { store(sum + at + j * kWidth, tile[j]); });
    }
  }
};

}  // namespace
}  // namespace hecache::kernels
