// Sums of shifted copies of polynomials, as coefficients and with no reduction.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "hecache/kernels/modulus.hpp"

namespace hecache::kernels {

// A polynomial to be shifted is followed by the negatives of this many of its first coefficients,
// so that a run of registers can be read across its end.
inline constexpr std::size_t kShiftPadding = 64;

// Fills the padding, which is the end of `padded`, from the residues before it.
void pad_for_shifts(std::span<std::uint64_t> padded, const Modulus& q);

// weight * padded / X^shift, modulo X^size + 1. The shift is below 2 * size, so adding `size` to it
// changes the sign. It has to be public, since addresses and branches depend on it.
struct ShiftedCopy {
  const std::uint64_t* padded;
  std::uint32_t shift;
  std::uint32_t weight;
};

// sum += each copy, as signed words that wrap. Each copy moves a word by less than weight * q, and
// the caller has to reduce the sum before that overflows. Fastest when every weight is 1, and the
// copies of one polynomial are together. Throws std::invalid_argument if the size of `sum` is not a
// multiple of kShiftPadding, or a shift is too large. `upcoming` is as in an Upcoming.
void add_shifted(std::span<std::uint64_t> sum, std::span<const ShiftedCopy> copies,
                 std::span<const std::uint64_t> upcoming = {});

}  // namespace hecache::kernels
