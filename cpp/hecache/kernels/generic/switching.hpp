// The steps of key switching. An `Arithmetic` is as in pointwise.hpp, and also has:
//   Total                        a sum of up to kMostAddends products, which starts as zero
//   accumulate(total, a, b)      adds the product of two residues
//   residue_of(total)
#pragma once

#include "hecache/kernels/generic/lanes.hpp"
#include "hecache/kernels/kernel_set.hpp"

namespace hecache::kernels {
namespace {

template <class Simd>
[[gnu::flatten]] void cut_random_digits(std::int64_t* out, const std::uint64_t* values,
                                        const std::uint64_t* uniform, const std::uint64_t* coins,
                                        std::size_t count, unsigned digits, unsigned bits,
                                        std::uint64_t q) {
  // A multiple of every digit's weight. It keeps the rest positive, so that shifts need no sign.
  constexpr std::uint64_t kOffset = std::uint64_t{1} << 62;
  const std::uint64_t mask = (std::uint64_t{1} << bits) - 1;
  const std::uint64_t top_offset = kOffset >> ((digits - 1) * bits);
  for_each_block<Simd>(count, [&](auto block) {
    const auto u = block.read(uniform);
    auto rest = Simd::reduce_once(block.read(values) + u, broadcast<Simd>(q)) - u + kOffset;
    auto unused = block.read(coins);
    std::int64_t* row = out;
    for (unsigned k = 1; k < digits; ++k, row += count) {
      const auto coin = unused & mask;
      block.write(row, ((rest + coin) & mask) - coin);
      rest = (rest + coin) >> bits;
      unused >>= bits;
    }
    block.write(row, rest - top_offset);
  });
}

template <class Arithmetic>
class Switching {
 public:
  // One pass over both sums, unrolled for each number of terms.
  template <std::size_t kTerms = kMostAddends>
  [[gnu::flatten]] static void multiply_add_pairs(std::uint64_t* first, std::uint64_t* second,
                                                  const PairStarts* terms, std::size_t term_count,
                                                  std::size_t count, Prime q) {
    if constexpr (kTerms > 1) {
      if (term_count < kTerms) {
        multiply_add_pairs<kTerms - 1>(first, second, terms, term_count, count, q);
        return;
      }
    }
    const Arithmetic arithmetic(q);
    const Words modulus = broadcast<Simd>(q.value);
    PairStarts from[kTerms];  // a copy, which no store to a sum can change
    for (std::size_t k = 0; k < kTerms; ++k) from[k] = terms[k];
    for_each_block<Simd>(count, [&](auto block) {
      typename Arithmetic::Total x{};
      typename Arithmetic::Total y{};
      each<kTerms>([&](std::size_t k) {
        const Words factor = block.read(from[k].factor);
        arithmetic.accumulate(x, factor, block.read(from[k].first));
        arithmetic.accumulate(y, factor, block.read(from[k].second));
      });
      block.write(first, Simd::reduce_once(arithmetic.residue_of(x) + block.read(first), modulus));
      block.write(second,
                  Simd::reduce_once(arithmetic.residue_of(y) + block.read(second), modulus));
    });
  }

  [[gnu::flatten]] static void half_butterfly(std::uint64_t* sum, std::uint64_t* difference,
                                              const std::uint64_t* x, const std::uint64_t* y,
                                              const std::uint64_t* w, std::size_t count, Prime q) {
    const Arithmetic arithmetic(q);
    const Words modulus = broadcast<Simd>(q.value);
    for_each_block<Simd>(count, [&](auto block) {
      const Words product = arithmetic.multiply(block.read(y), block.read(w));
      const Words twice = Simd::reduce_once(block.read(x) + product, modulus);
      const Words half = (twice + (modulus & Simd::sign_mask(twice << 63))) >> 1;
      block.write(sum, half);
      block.write(difference, Simd::reduce_once(half - product + modulus, modulus));
    });
  }

 private:
  using Simd = typename Arithmetic::Simd;
  using Words = typename Simd::Words;
};

}  // namespace
}  // namespace hecache::kernels
