// Rows dealt into cells, for `sum_masks`. A cell is the rows that one source gives to one target.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "hecache/schemes/bgv/mask_sums.hpp"

namespace hecache::bgv {

inline std::uint64_t weight_magnitude(std::int64_t weight) {
  const auto word = static_cast<std::uint64_t>(weight);
  return weight < 0 ? 0 - word : word;
}

// Checked rows of one source. Row k has the weight factor * weights[k].
struct MaskPiece {
  const rlwe::Ciphertext* source;
  std::span<const std::uint32_t> slots;
  std::span<const std::uint32_t> targets;
  std::span<const std::int64_t> weights;  // empty if all are 1; otherwise the factor is 1
  std::int64_t factor = 1;
  std::uint64_t largest_weight = 1;  // no magnitude in `weights` is above it
  bool only_slot_zero = false;
  bool one_target = false;
};

// Leaves out sources with no row, and cuts those with very many, which bounds the scratch memory.
std::vector<MaskPiece> cut_into_pieces(const Ring& ring, std::span<const MaskRows> rows,
                                       std::size_t count, Job& job);

struct MaskCell {
  std::uint32_t target;  // counted from the dealer's first
  std::uint32_t size;
  std::span<const std::uint32_t> slots{};
  std::span<const std::int64_t> weights{};  // empty if the piece's are
};

// Finds the cells of `count` targets from `first`, and ignores other rows. A result lasts until the
// next call.
class MaskDealer {
 public:
  MaskDealer(std::size_t first, std::size_t count) : first_(first), counters_(count) {}

  // The cells' targets and sizes alone.
  std::span<const MaskCell> measure(const MaskPiece& piece);
  // The cells with their rows, which keep their order.
  std::span<const MaskCell> deal(const MaskPiece& piece);

 private:
  std::size_t first_;
  std::vector<std::uint32_t> counters_;  // for each target; zeros between calls
  std::vector<MaskCell> cells_;
  std::vector<std::uint32_t> slots_;
  std::vector<std::int64_t> weights_;
};

}  // namespace hecache::bgv
