#include "hecache/schemes/bgv/mask_shifts.hpp"

#include <algorithm>

#include "hecache/kernels/kernels.hpp"

namespace hecache::bgv {
namespace {

// A batch should be small, so that its sources stay in the processor's cache. But each batch reads
// and writes every sum that it touches, so it grows until they have this many rows on average.
constexpr std::size_t kRowsForEachSum = 40;
// Even then, sums that are visited again soon are still in the cache.
constexpr std::size_t kFewestSourcesInBatch = 4;
// The most copies between two chances to stop the job.
constexpr std::size_t kMostCopiesAtOnce = 256;

// How many residues a signed word can hold, under every prime. It is at least 8.
std::uint64_t residues_in_word(const Ring& ring) {
  return INT64_MAX / std::ranges::max(ring.primes());
}

// From signed words to residues.
void reduce_words(std::span<std::uint64_t> sum, const Modulus& q) {
  const std::span words(reinterpret_cast<const std::int64_t*>(sum.data()), sum.size());
  kernels::lift(sum, words, INT64_MAX, q);
}

}  // namespace

MaskShifts::MaskShifts(const Ring& ring, std::span<Polynomial> sums, std::size_t scratch_bytes,
                       Job& job)
    : ring_(ring),
      sums_(sums),
      scratch_bytes_(scratch_bytes),
      job_(job),
      most_load_(residues_in_word(ring)),
      largest_light_weight_(largest_light_weight(ring)),
      targets_(sums.size()) {}

std::uint64_t MaskShifts::largest_light_weight(const Ring& ring) {
  // With fewer than four rows between reductions, a modular product for each is as fast.
  return std::min<std::uint64_t>(residues_in_word(ring) / 4, UINT32_MAX);
}

void MaskShifts::add(const MaskPiece& piece, std::span<const MaskCell> cells) {
  if (cells.empty()) return;
  if (batch_is_full()) add_batch(false);
  const auto source = static_cast<std::uint32_t>(sources_.size());
  sources_.push_back({&piece, {}});
  const std::size_t limbs = 1 + (piece.source->is_seeded() ? ring_.limbs() : 0);
  bytes_ += limbs * ring_.size() * sizeof(std::uint64_t);
  for (const MaskCell& cell : cells) {
    if (targets_[cell.target].rows == 0) touched_.push_back(cell.target);
    targets_[cell.target].rows += cell.size;
    bytes_ += cell.size * (2 * sizeof(Row) + sizeof cell.target);
    for (std::size_t k = 0; k < cell.size; ++k) {
      rows_.push_back({cell.weights.empty() ? 1 : cell.weights[k], source, cell.slots[k]});
      row_targets_.push_back(cell.target);
    }
  }
}

void MaskShifts::finish() {
  add_batch(true);
  for (std::size_t target = 0; target < sums_.size(); ++target) {
    if (targets_[target].load == 0) continue;
    for (std::size_t i = 0; i < ring_.limbs(); ++i) {
      transform(sums_[target].limb(i), targets_[target].load, i);
    }
  }
}

bool MaskShifts::batch_is_full() const {
  return bytes_ >= scratch_bytes_ || (sources_.size() >= kFewestSourcesInBatch &&
                                      rows_.size() >= kRowsForEachSum * touched_.size());
}

// The last batch transforms its sums while they are in the cache, and leaves them a load of 0.
void MaskShifts::add_batch(bool last) {
  sort_batch();
  for (std::size_t i = 0; i < ring_.limbs(); ++i) {
    load_sources(i);
    for (std::size_t k = 0; k < touched_.size(); ++k) {
      const std::uint32_t index = touched_[k];
      Target& target = targets_[index];
      if (sums_[index].empty()) sums_[index] = Polynomial(ring_.limbs(), ring_.size());
      const auto sum = sums_[index].limb(i);
      if (target.load == 0) std::ranges::fill(sum, 0);
      const auto rows = std::span(sorted_).subspan(target.start, target.rows);
      const Polynomial& next = sums_[touched_[(k + 1) % touched_.size()]];
      const std::uint64_t load =
          add_rows(sum, std::max<std::uint64_t>(target.load, 1), rows, ring_.prime(i),
                   next.empty() ? kernels::ConstResidues{} : next.limb(i));
      if (last) transform(sum, load, i);
      if (i + 1 == ring_.limbs()) target = {.load = last ? 0 : load};
    }
  }
  sources_.clear();
  rows_.clear();
  row_targets_.clear();
  touched_.clear();
  bytes_ = 0;
}

void MaskShifts::sort_batch() {
  // The sums are then visited in much the order of their addresses.
  std::ranges::sort(touched_);
  std::uint32_t end = 0;
  for (const std::uint32_t index : touched_) {
    end += targets_[index].rows;
    targets_[index].start = end;
  }
  sorted_.resize(rows_.size());
  for (std::size_t k = rows_.size(); k-- > 0;) {
    sorted_[--targets_[row_targets_[k]].start] = rows_[k];
    if (k % 65536 == 0) job_.advance(0);
  }
}

void MaskShifts::load_sources(std::size_t limb) {
  const Modulus& q = ring_.prime(limb);
  for (std::size_t k = 0; k < sources_.size(); ++k) {
    if (k == padded_.size()) padded_.emplace_back(ring_.size() + kernels::kShiftPadding);
    const MaskPiece& piece = *sources_[k].piece;
    const auto c1 = piece.source->mask(ring_, sources_[k].expanded).limb(limb);
    const auto coefficients = padded_[k].span().first(ring_.size());
    if (piece.factor == 1) {
      std::ranges::copy(c1, coefficients.begin());
    } else {
      kernels::scale(coefficients, c1, q.lift(piece.factor), q);
    }
    kernels::Upcoming next;
    if (k + 1 < std::min(sources_.size(), padded_.size())) {
      next.first = padded_[k + 1].span().first(ring_.size());
    }
    if (k + 1 < sources_.size() && !sources_[k + 1].piece->source->is_seeded()) {
      next.second = sources_[k + 1].piece->source->c1.limb(limb);
    }
    kernels::inverse(coefficients, ring_.tables(limb), next);
    kernels::pad_for_shifts(padded_[k], q);
    job_.advance(0);
  }
}

std::uint64_t MaskShifts::add_rows(std::span<std::uint64_t> sum, std::uint64_t load,
                                   std::span<const Row> rows, const Modulus& q,
                                   std::span<const std::uint64_t> upcoming) {
  const auto add_copies = [&] {
    kernels::add_shifted(sum, copies_, upcoming);
    copies_.clear();
    job_.advance(0);
  };
  const auto reduce = [&] {
    add_copies();
    if (load > 1) reduce_words(sum, q);
    load = 1;
  };
  bool has_heavy_rows = false;
  for (const Row& row : rows) {
    const std::uint64_t weight = weight_magnitude(row.weight);
    if (weight > largest_light_weight_) {
      has_heavy_rows = true;
    } else if (weight != 0) {
      if (load + weight > most_load_) reduce();
      if (copies_.size() == kMostCopiesAtOnce) add_copies();
      load += weight;
      const std::size_t shift = row.slot + (row.weight < 0 ? sum.size() : 0);
      copies_.push_back({padded_[row.source].data(), static_cast<std::uint32_t>(shift),
                         static_cast<std::uint32_t>(weight)});
    }
  }
  if (!has_heavy_rows) {
    add_copies();
    return load;
  }
  reduce();
  for (const Row& row : rows) {
    if (weight_magnitude(row.weight) > largest_light_weight_) add_heavy_row(sum, row, q);
  }
  return load;
}

// The coefficients before the slot pass the end, and so change sign.
void MaskShifts::add_heavy_row(std::span<std::uint64_t> sum, const Row& row,
                               const Modulus& q) const {
  const auto source = padded_[row.source].span().first(sum.size());
  const std::uint64_t weight = q.lift(row.weight);
  kernels::scale_add(sum.first(sum.size() - row.slot), source.subspan(row.slot), weight, q);
  kernels::scale_add(sum.last(row.slot), source.first(row.slot), q.subtract(0, weight), q);
  job_.advance(0);
}

void MaskShifts::transform(std::span<std::uint64_t> sum, std::uint64_t load,
                           std::size_t limb) const {
  if (load > 1) reduce_words(sum, ring_.prime(limb));
  kernels::forward(sum, ring_.tables(limb));
  job_.advance(0);
}

}  // namespace hecache::bgv
