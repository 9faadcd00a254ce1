// Cutting residues into digits that are rounded at random.
#pragma once

#include "hecache/kernels/generic/lanes.hpp"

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

}  // namespace
}  // namespace hecache::kernels
