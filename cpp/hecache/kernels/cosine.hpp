// Cosine transforms of integers of up to 126 bits. schemes/ckks/cosine_transform.cpp has the
// algorithm and its error. No branch or address depends on the data.
//
// A *wide* number is the exact sum of three doubles, its parts. An array of them is three planes of
// doubles, with the highest parts first.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace hecache::kernels {

inline constexpr std::size_t kWideParts = 3;
// The slots' side of a transform interleaves this many subtrees, so that each has a lane to itself.
inline constexpr std::size_t kSubtrees = 8;
inline constexpr std::size_t kSmallestCosineSize = 512;
inline constexpr int kWideDigitBits = 49;
inline constexpr std::uint64_t kWideDigitBound = std::uint64_t{7} << (kWideDigitBits - 2);

// A transform works in four planes, this far apart so that they fall in different cache sets. Slots
// are in the first three, and coefficients in the last three.
constexpr std::size_t plane_stride(std::size_t size) { return size + 136; }
constexpr std::size_t planes_size(std::size_t size) {
  return (kWideParts + 1) * plane_stride(size);
}

// Where the table has a part of twice the cosine of a node of a subtree, numbered as a heap. The
// nodes above the subtrees take the place of node 0, with their own number as `subtree`. The parts
// are the bits down to 2^-52, those down to 2^-105, and the rest.
constexpr std::size_t cosine_index(std::size_t subtree, std::size_t node, std::size_t part) {
  return (node * kWideParts + part) * kSubtrees + subtree;
}

// Both take a table of 3n parts, for a power of two n from kSmallestCosineSize on. A number goes in
// as any three doubles, or for a slot two, and each is first rounded to an integer. No number in
// the tree may pass 2^125 by much, nor may a part that goes in.
void cosines_from_slots(std::span<double> planes, std::span<const double> table);
void cosines_to_slots(std::span<double> planes, std::span<const double> table);

// Divides each wide number by 2^shift, rounds it to within 1/2 + 2^-50, and cuts it into signed
// digits of kWideDigitBits bits and at most kWideDigitBound. `out` has a row of `count` for each of
// the wide_digits(shift), lowest first. The parts' magnitudes add up to at most about 2^125.
constexpr std::size_t wide_digits(unsigned shift) { return (125 - shift) / kWideDigitBits + 1; }
void round_wide(std::span<std::int64_t> out, std::span<const double> planes, std::size_t count,
                unsigned shift);

}  // namespace hecache::kernels
