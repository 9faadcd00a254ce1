// A cell, the rows that one source gives to one target, is added in one of two ways. As a product
// it costs about one transform, however many rows it has. As shifted copies it costs an addition
// for each row, but its source and its target each need a transform, which their other cells share.
// This file chooses between the two, and shares the work among threads.
#include "hecache/schemes/bgv/mask_sums.hpp"

#include <algorithm>
#include <utility>

#include "hecache/schemes/bgv/mask_cells.hpp"
#include "hecache/schemes/bgv/mask_products.hpp"
#include "hecache/schemes/bgv/mask_shifts.hpp"

namespace hecache::bgv {
namespace {

// For all threads together: the batches of shifted copies, and the threads' own copies of the sums.
constexpr std::size_t kBatchBytes = std::size_t{96} << 20U;
constexpr std::size_t kPartialSumBytes = std::size_t{32} << 20U;

// Times, in units of one shifted copy, as measured with AVX2 on the default ring. They choose
// between ways that give the same result.
constexpr std::size_t kLightCopyCost = 2;
constexpr std::size_t kHeavyCopyCost = 5;
constexpr std::size_t kSingleRowCost = 11;
constexpr std::size_t kMaskProductCost = 26;
constexpr std::size_t kAnyProductCost = 34;
constexpr std::size_t kSourceCost = 30;  // to transform it back
constexpr std::size_t kTargetCost = 50;  // to clear, fetch, reduce and transform it

// The sums of a run of targets, on one thread.
class MaskSummer {
 public:
  MaskSummer(const Ring& ring, std::span<const MaskPiece> pieces, std::size_t first_target,
             std::span<Polynomial> sums, Job& job)
      : ring_(ring),
        pieces_(pieces),
        sums_(sums),
        job_(job),
        dealer_(first_target, sums.size()),
        largest_light_weight_(MaskShifts::largest_light_weight(ring)),
        piece_may_shift_(pieces.size()),
        target_savings_(sums.size()) {}

  // All copies come before any product, so that a sum is never held in both forms.
  void run() {
    plan();
    std::vector<bool> has_products(pieces_.size(), true);
    {
      MaskShifts shifts(ring_, sums_, kBatchBytes / job_.threads(), job_);
      for (std::size_t p = 0; p < pieces_.size(); ++p) {
        if (!piece_may_shift_[p]) continue;
        has_products[p] = choose_cells(p, true);
        shifts.add(pieces_[p], chosen_);
      }
      shifts.finish();
    }
    MaskProducts products(ring_, sums_, job_);
    for (std::size_t p = 0; p < pieces_.size(); ++p) {
      if (!has_products[p]) continue;
      choose_cells(p, false);
      products.add(pieces_[p], chosen_);
    }
    products.finish();
  }

 private:
  // What shifted copies save over a product, before the transforms that they need; or 0.
  [[nodiscard]] std::size_t saving(const MaskPiece& piece, std::size_t rows) const {
    std::size_t copy = 1;
    std::size_t product = kMaskProductCost;
    if (!piece.weights.empty()) {
      copy = piece.largest_weight <= largest_light_weight_ ? kLightCopyCost : kHeavyCopyCost;
      product = kAnyProductCost;
    }
    if (rows <= MaskProducts::kMostSingleRows) product = rows * kSingleRowCost;
    return product - std::min(product, rows * copy);
  }

  void plan() {
    for (std::size_t p = 0; p < pieces_.size(); ++p) {
      const MaskPiece& piece = pieces_[p];
      // Slot 0 needs no shift, and cells that are large on average are not worth measuring.
      if (piece.only_slot_zero || piece.slots.size() / sums_.size() > 8 * kAnyProductCost) continue;
      job_.advance(0);
      const auto cells = dealer_.measure(piece);
      std::size_t total = 0;
      for (const MaskCell& cell : cells) total += saving(piece, cell.size);
      if (total <= kSourceCost) continue;
      piece_may_shift_[p] = true;
      for (const MaskCell& cell : cells) target_savings_[cell.target] += saving(piece, cell.size);
    }
  }

  // Chooses the piece's cells that are to be shifted, or the others. Says whether any are left.
  bool choose_cells(std::size_t p, bool shifted) {
    job_.advance(0);
    const auto cells = dealer_.deal(pieces_[p]);
    chosen_.clear();
    for (const MaskCell& cell : cells) {
      const bool shifts = piece_may_shift_[p] && target_savings_[cell.target] > kTargetCost &&
                          saving(pieces_[p], cell.size) > 0;
      if (shifts == shifted) chosen_.push_back(cell);
    }
    return chosen_.size() < cells.size();
  }

  const Ring& ring_;
  std::span<const MaskPiece> pieces_;
  std::span<Polynomial> sums_;
  Job& job_;
  MaskDealer dealer_;
  std::uint64_t largest_light_weight_;
  std::vector<bool> piece_may_shift_;
  std::vector<std::size_t> target_savings_;
  std::vector<MaskCell> chosen_;
};

// For few sums: each thread takes some of the pieces, into sums of its own.
void share_pieces(const Ring& ring, std::span<const MaskPiece> pieces,
                  std::vector<Polynomial>& sums, Job& job) {
  const std::size_t shares = std::min(job.threads(), pieces.size());
  std::vector<std::vector<Polynomial>> partial(shares, std::vector<Polynomial>(sums.size()));
  job.parallel_for(shares, [&](std::size_t share) {
    const std::size_t first = pieces.size() * share / shares;
    const std::size_t end = pieces.size() * (share + 1) / shares;
    MaskSummer(ring, pieces.subspan(first, end - first), 0, partial[share], job).run();
  });
  for (std::vector<Polynomial>& own : partial) {
    for (std::size_t target = 0; target < sums.size(); ++target) {
      if (sums[target].empty()) {
        sums[target] = std::move(own[target]);
      } else if (!own[target].empty()) {
        ring.add(sums[target], own[target]);
      }
      job.advance(0);
    }
  }
}

// For many sums: each thread takes a run of them, of about the same cost.
void share_targets(const Ring& ring, std::span<const MaskPiece> pieces,
                   std::vector<Polynomial>& sums, Job& job) {
  std::vector<std::size_t> costs(sums.size(), kTargetCost);
  std::size_t total = sums.size() * kTargetCost;
  MaskDealer dealer(0, sums.size());
  for (const MaskPiece& piece : pieces) {
    for (const MaskCell& cell : dealer.measure(piece)) {
      const std::size_t cost = std::min<std::size_t>(cell.size, kMaskProductCost);
      costs[cell.target] += cost;
      total += cost;
    }
    job.advance(0);
  }
  std::vector<std::size_t> starts = {0};
  std::size_t so_far = 0;
  for (std::size_t target = 0; target < sums.size(); ++target) {
    so_far += costs[target];
    if (so_far * job.threads() >= total * starts.size()) starts.push_back(target + 1);
  }
  job.parallel_for(starts.size() - 1, [&](std::size_t share) {
    const auto own = std::span(sums).subspan(starts[share], starts[share + 1] - starts[share]);
    MaskSummer(ring, pieces, starts[share], own, job).run();
  });
}

}  // namespace

std::vector<Polynomial> sum_masks(const Ring& ring, std::span<const MaskRows> rows,
                                  std::size_t count, Job& job) {
  const std::vector<MaskPiece> pieces = cut_into_pieces(ring, rows, count, job);
  std::vector<Polynomial> sums(count);
  if (pieces.empty()) return sums;
  const std::size_t bytes = count * ring.limbs() * ring.size() * sizeof(std::uint64_t);
  if (job.threads() == 1) {
    MaskSummer(ring, pieces, 0, sums, job).run();
  } else if (pieces.size() >= job.threads() && bytes * (job.threads() - 1) <= kPartialSumBytes) {
    share_pieces(ring, pieces, sums, job);
  } else {
    share_targets(ring, pieces, sums, job);
  }
  return sums;
}

}  // namespace hecache::bgv
