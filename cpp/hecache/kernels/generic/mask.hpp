// Multiplying by the transform of a mask. Four layers combine sixteen coefficients, and sixteen
// bits are two bytes, so those layers are two look-ups, a sum and a difference.
#pragma once

#include "hecache/kernels/generic/lanes.hpp"
#include "hecache/kernels/generic/transform.hpp"
#include "hecache/kernels/kernel_set.hpp"

namespace hecache::kernels {
namespace {

template <class Arithmetic, unsigned kDepth>
class MaskProduct {
 public:
  static void add(std::uint64_t* sum, const std::uint64_t* a, MaskLookup mask,
                  std::uint64_t* scratch, std::size_t size, Twiddles twiddles, Prime q,
                  const std::uint64_t* ahead) {
    look_up(scratch, size, mask, q);
    const auto accumulate = [=](const Arithmetic& arithmetic, std::size_t at, Words tight) {
      const Words product = arithmetic.multiply_tight(tight, load<Words>(a + at));
      store(sum + at, Simd::reduce_once(load<Words>(sum + at) + product, broadcast<Simd>(q.value)));
    };
    Transform<Arithmetic, kDepth>::forward_below(2 * kMaskRow, scratch, size, twiddles, q,
                                                 {ahead, a}, accumulate);
  }

 private:
  using Simd = typename Arithmetic::Simd;
  using Words = typename Simd::Words;

  static constexpr std::size_t kWidth = Simd::kWidth;

  // Leaves the values as they are after four layers: loose, in sixteen runs.
  [[gnu::flatten, gnu::noinline]] static void look_up(std::uint64_t* values, std::size_t size,
                                                      MaskLookup mask, Prime q) {
    const Arithmetic arithmetic(q);
    const std::size_t run = size / (2 * kMaskRow);
    for (std::size_t node = 0; node < kMaskRow; node += kWidth) {
      for (std::size_t i = 0; i < run; i += kWidth) {
        Words x[kWidth];
        Words product[kWidth];
        gather(x, mask.rows + node, mask.bytes + i);
        gather(product, mask.rows + kMaskRows * kMaskRow + node, mask.bytes + run + i);
        each<kWidth>([&](std::size_t j) {
          std::uint64_t* out = values + 2 * (node + j) * run + i;
          store(out, arithmetic.sum(x[j], product[j]));
          store(out + run, arithmetic.difference(x[j], product[j]));
        });
      }
    }
  }

  // Lane i of v[j] becomes entry j of the row that bytes[i] names.
  static void gather(Words* v, const std::uint64_t* rows, const std::uint8_t* bytes) {
    each<kWidth>([&](std::size_t i) { v[i] = load<Words>(rows + bytes[i] * kMaskRow); });
    transpose<kWidth / 2>(v);
  }

  template <std::size_t kStride>
  static void transpose(Words* v) {
    if constexpr (kStride != 0) {
      each<kWidth>([&](std::size_t i) {
        if ((i & kStride) == 0) Simd::template descend<kStride>(v[i], v[i | kStride]);
      });
      transpose<kStride / 2>(v);
    }
  }
};

}  // namespace
}  // namespace hecache::kernels
