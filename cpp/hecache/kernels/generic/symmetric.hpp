// The kernels of symmetric.hpp.
#pragma once

#include "hecache/kernels/generic/lanes.hpp"
#include "hecache/kernels/generic/pointwise.hpp"
#include "hecache/kernels/generic/shuffles.hpp"
#include "hecache/kernels/generic/transform.hpp"
#include "hecache/kernels/kernel_set.hpp"

namespace hecache::kernels {
namespace {

template <class Arithmetic, unsigned kDepth>
class SymmetricProduct {
 public:
  [[gnu::flatten]] static void add(std::uint64_t* sum, SymmetricDigits w, std::size_t size,
                                   Prime q) {
    const auto coefficients = reader(w, q);
    const Words modulus = broadcast<Simd>(q.value);
    Words next{};
    for (std::size_t end = size / 2; end > 0; end -= kWidth) {
      const Words own = coefficients(end - kWidth);
      std::uint64_t* const low = sum + end - kWidth;
      std::uint64_t* const high = sum + size - end;
      store(low, Simd::reduce_once(load<Words>(low) + own, modulus));
      store(high, Simd::reduce_once(load<Words>(high) + modulus - mirror(own, next), modulus));
      next = own;
    }
  }

  // Entry 0 of the twiddles is that of the whole transform's first layer, and the others are those
  // of its first half.
  static Uint128 multiply_add(std::uint64_t* sum, const std::uint64_t* a, const std::uint64_t* b,
                              SymmetricDigits w, std::uint64_t* scratch, std::size_t size,
                              Twiddles twiddles, Prime q, const std::uint64_t* ahead) {
    const std::size_t half = size / 2;
    const Uint128 constant = lift_and_dot(scratch + half, w, b, size, q, a);
    first_layer(scratch, scratch + half, half, twiddles, q);
    const auto accumulate = [=](const Arithmetic& arithmetic, std::size_t at, Words tight) {
      const auto add_product = [&](std::size_t i, Words factor) {
        const Words product = arithmetic.multiply_tight(factor, load<Words>(a + i));
        store(sum + i, Simd::reduce_once(load<Words>(sum + i) + product, broadcast<Simd>(q.value)));
      };
      add_product(at, tight);
      add_product(size - kWidth - at, reverse_lanes(tight));
      __builtin_prefetch(ahead + 2 * at, 0, 2);
      if constexpr (kWidth > 4) __builtin_prefetch(ahead + 2 * at + kWidth, 0, 2);
    };
    Transform<Arithmetic, kDepth>::forward_below(1, scratch, half, twiddles, q, {nullptr, a + half},
                                                 accumulate);
    return constant;
  }

 private:
  using Simd = typename Arithmetic::Simd;
  using Words = typename Simd::Words;

  static constexpr std::size_t kWidth = Simd::kWidth;
  // A product's steps wait for each other, so this many registers go through each together.
  static constexpr std::size_t kBatch = 4;

  // From the registers at i and i + kWidth, the entries from i + kWidth down to i + 1.
  static Words mirror(Words own, Words next) {
    return pick_lanes<lanes_down_from<kWidth>>(own, next);
  }

  // Gives a register of w's coefficients, as residues. A product takes its operand unreduced.
  static auto reader(SymmetricDigits w, Prime q) {
    const Factor factor = Arithmetic::encode(w.factor, q);
    return [w, arithmetic = Arithmetic(q), modulus = broadcast<Simd>(q.value),
            value = broadcast<Simd>(factor.value),
            fraction = broadcast<Simd>(factor.fraction)](std::size_t at) {
      const Words low = Simd::reduce_once(load<Words>(w.low + at) + modulus, modulus);
      const Words high = arithmetic.enter(load<Words>(w.high + at) + modulus);
      return Simd::reduce_once(low + arithmetic.leave(arithmetic.product(high, value, fraction)),
                               modulus);
    };
  }

  // The constant coefficient of b * w is the sum of w[k] * (b[k] - b[N - k]), with b[N] = 0.
  [[gnu::flatten, gnu::noinline]] static Uint128 lift_and_dot(std::uint64_t* out, SymmetricDigits w,
                                                              const std::uint64_t* b,
                                                              std::size_t size, Prime q,
                                                              const std::uint64_t* ahead) {
    const Arithmetic arithmetic(q);
    const auto coefficients = reader(w, q);
    const Words modulus = broadcast<Simd>(q.value);
    Words total{};
    Words next{};
    for (std::size_t start = 0; start < size / 2; start += kBatch * kWidth) {
      fetch<kBatch * kWidth>(ahead);
      Words own[kBatch];
      each<kBatch>([&](std::size_t j) { own[j] = coefficients(start + j * kWidth); });
      each<kBatch>([&](std::size_t j) {
        const std::size_t at = start + j * kWidth;
        const auto far = load<Words>(b + size - kWidth - at);
        const Words folded =
            Simd::reduce_once(load<Words>(b + at) + modulus - mirror(far, next), modulus);
        store(out + at, own[j]);
        own[j] = arithmetic.multiply(own[j], folded);
        next = far;
      });
      each<kBatch>([&](std::size_t j) { total += own[j]; });
      // Five residues of up to 60 bits fit a word, and three steps bring them below q again.
      each<3>([&](std::size_t j) { total = Simd::reduce_once(total, modulus << (2 - j)); });
    }
    return sum_of_lanes<Simd>(total);
  }

  // Leaves w[k] + twiddle * w[N/2 + k], which is loose.
  [[gnu::flatten, gnu::noinline]] static void first_layer(std::uint64_t* out,
                                                          const std::uint64_t* w, std::size_t half,
                                                          Twiddles twiddles, Prime q) {
    const Arithmetic arithmetic(q);
    const Words value = broadcast<Simd>(twiddles.values[0]);
    const Words fraction = broadcast<Simd>(twiddles.fractions[0]);
    Words next{};
    for (std::size_t at = 0; at < half; at += kWidth) {
      const auto far = load<Words>(w + half - kWidth - at);
      const Words product =
          arithmetic.product(arithmetic.enter(mirror(far, next)), value, fraction);
      store(out + at, arithmetic.difference(arithmetic.enter(load<Words>(w + at)), product));
      next = far;
    }
  }
};

}  // namespace
}  // namespace hecache::kernels
