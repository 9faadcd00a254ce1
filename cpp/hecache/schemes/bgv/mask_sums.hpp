// The costly half of explicit sums: for each sum, the total of its rows' shifted masks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "hecache/base/job.hpp"
#include "hecache/ring/ring.hpp"
#include "hecache/schemes/rlwe/ciphertext.hpp"

namespace hecache::bgv {

// Rows of one ciphertext, in any order and perhaps repeated. Only its c1 or its seed is read.
struct MaskRows {
  const rlwe::Ciphertext* source;
  std::span<const std::uint32_t> slots;    // each below the ring size
  std::span<const std::uint32_t> targets;  // the sum that each row belongs to
  std::span<const std::int64_t> weights;   // one for each row, or one for all; any magnitude
};

// For each of `count` sums, the total over its rows of weight * c1 / X^slot, transformed. A sum
// with no row gets an empty polynomial. Throws std::invalid_argument if a slot or a target is out
// of range, or the lengths differ. The time and the addresses read depend on the rows, which are
// public.
std::vector<Polynomial> sum_masks(const Ring& ring, std::span<const MaskRows> rows,
                                  std::size_t count, Job& job);

}  // namespace hecache::bgv
