// Sums of masks in transformed form, where each cell is its source times the transform of w(1/X).
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "hecache/schemes/bgv/mask_cells.hpp"

namespace hecache::bgv {

// For one thread.
class MaskProducts {
 public:
  // Up to this many rows, writing out the transform of each beats computing that of their sum.
  static constexpr std::size_t kMostSingleRows = 2;

  // Each sum is transformed, or empty.
  MaskProducts(const Ring& ring, std::span<Polynomial> sums, Job& job);

  // The cells are of this piece, which has to last until `finish`.
  void add(const MaskPiece& piece, std::span<const MaskCell> cells);
  void finish();

 private:
  // A cell that has every slot once, with one weight.
  struct FullCell {
    std::uint32_t target;
    const MaskPiece* piece;
  };

  Polynomial& started(std::uint32_t target);
  // c1 times the piece's factor.
  const Polynomial& scaled_mask(const MaskPiece& piece, Polynomial& scratch) const;
  void add_constant(const Polynomial& c1, const MaskCell& cell);
  void add_single_rows(const Polynomial& c1, const MaskCell& cell);
  // Adds nothing, and says so, if a slot is repeated.
  bool add_distinct_ones(const Polynomial& c1, const MaskCell& cell, const Polynomial* next);
  void add_any(const Polynomial& c1, const MaskCell& cell, std::uint64_t largest_weight);

  const Ring& ring_;
  std::span<Polynomial> sums_;
  Job& job_;
  std::vector<FullCell> full_cells_;
  Buffer<std::uint64_t> limb_;
  Buffer<std::int64_t> coefficients_;
};

}  // namespace hecache::bgv
