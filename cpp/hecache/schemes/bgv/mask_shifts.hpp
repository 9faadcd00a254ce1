// Sums of masks as coefficients, where each row is a shifted copy of its source.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "hecache/kernels/shifts.hpp"
#include "hecache/schemes/bgv/mask_cells.hpp"

namespace hecache::bgv {

// Collects rows, and adds them a batch of sources at a time. For one thread.
class MaskShifts {
 public:
  // The sums start empty, and nothing else may touch them before `finish`. A batch is cut short
  // when it takes about `scratch_bytes`.
  MaskShifts(const Ring& ring, std::span<Polynomial> sums, std::size_t scratch_bytes, Job& job);

  // The largest weight that is multiplied in with no reduction. Larger ones are slower.
  static std::uint64_t largest_light_weight(const Ring& ring);

  // The cells are of this piece.
  void add(const MaskPiece& piece, std::span<const MaskCell> cells);
  // Leaves each sum that got a row transformed.
  void finish();

 private:
  struct Source {
    const MaskPiece* piece;
    Polynomial expanded;
  };
  struct Row {
    std::int64_t weight;
    std::uint32_t source;
    std::uint32_t slot;
  };
  struct Target {
    std::uint32_t rows = 0;   // in this batch
    std::uint32_t start = 0;  // of those, in `sorted_`
    std::uint64_t load = 0;   // no word's magnitude is above this many times its prime
  };

  [[nodiscard]] bool batch_is_full() const;
  void add_batch(bool last);
  void sort_batch();
  void load_sources(std::size_t limb);
  // Returns the load afterwards, which is the same for every limb.
  std::uint64_t add_rows(std::span<std::uint64_t> sum, std::uint64_t load,
                         std::span<const Row> rows, const Modulus& q,
                         std::span<const std::uint64_t> upcoming);
  void add_heavy_row(std::span<std::uint64_t> sum, const Row& row, const Modulus& q) const;
  void transform(std::span<std::uint64_t> sum, std::uint64_t load, std::size_t limb) const;

  const Ring& ring_;
  std::span<Polynomial> sums_;
  std::size_t scratch_bytes_;
  Job& job_;
  std::uint64_t most_load_;
  std::uint64_t largest_light_weight_;
  std::vector<Target> targets_;

  // The batch.
  std::vector<Source> sources_;
  std::vector<Row> rows_;
  std::vector<std::uint32_t> row_targets_;
  std::vector<std::uint32_t> touched_;  // the targets that have rows
  std::size_t bytes_ = 0;

  std::vector<Row> sorted_;                    // by target
  std::vector<Buffer<std::uint64_t>> padded_;  // one limb of each source, as coefficients
  std::vector<kernels::ShiftedCopy> copies_;
};

}  // namespace hecache::bgv
