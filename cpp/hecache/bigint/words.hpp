// Natural numbers as arrays of 64-bit words, lowest first. Widths are fixed by the caller, so
// nothing is normalised or grown, and GMP allocates nothing.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "hecache/base/buffer.hpp"
#include "hecache/random/generator.hpp"

namespace hecache::words {

using Span = std::span<std::uint64_t>;
using View = std::span<const std::uint64_t>;
using Secret = SecretBuffer<std::uint64_t>;

constexpr std::size_t count_for(std::size_t bits) { return (bits + 63) / 64; }

Secret zeros(std::size_t count);
// Whether the number is below 2^bits.
bool fits(View number, std::size_t bits);
// Up to 64 bits from bit `first` on. Those past the end are zeros.
std::uint64_t field(View number, std::size_t first, unsigned bits);
// Clears the bits from `first` up to `end`, or to the top of the number.
void clear(Span number, std::size_t first, std::size_t end = SIZE_MAX);

// These three drop a carry out of `sum`, which is no narrower than the addend.
void add(Span sum, View addend);
void add_shifted(Span sum, std::uint64_t addend, std::size_t shift);
// Both have one width.
void add_multiple(Span sum, View addend, std::uint64_t factor);

// `product` has the words of both factors, and `wide` is no narrower than `narrow`.
void multiply(Span product, View wide, View narrow);
// floor(2^exponent / divisor), which must not be zero. Neither has a leading zero word.
Secret divide_power_of_two(std::size_t exponent, View divisor);
// Uniform below `limit`, which has the width of `out` and no leading zero word.
void draw_below(Span out, View limit, Generator& generator);

// Remainders of long numbers by a short, secret modulus. The upper half of a number is folded onto
// the lower until little is left, which costs one long-by-short product in all.
class Reducer {
 public:
  // For numbers of `width` words, more than the modulus has. It has no leading zero word.
  Reducer(View modulus, std::size_t width);

  [[nodiscard]] Secret remainder(View number) const;

 private:
  struct Fold {
    std::size_t kept;  // words
    Secret factor;     // 2^(64 * kept), reduced
  };

  Secret modulus_;
  std::vector<Fold> folds_;
};

}  // namespace hecache::words
