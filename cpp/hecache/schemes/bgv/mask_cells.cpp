#include "hecache/schemes/bgv/mask_cells.hpp"

#include <algorithm>
#include <stdexcept>

namespace hecache::bgv {
namespace {

constexpr std::size_t kMostRowsInPiece = std::size_t{1} << 18U;

// The bits in which some value differs from `usual`. With no early exit, the loop is vectorised.
template <class T>
T differing_bits(std::span<const T> values, T usual) {
  T bits = 0;
  for (const T value : values) bits |= value ^ usual;
  return bits;
}

MaskPiece checked_piece(const Ring& ring, const MaskRows& rows, std::size_t count) {
  MaskPiece piece{rows.source, rows.slots, rows.targets, {}};
  const std::uint32_t slot_bits = differing_bits(rows.slots, 0U);
  piece.only_slot_zero = slot_bits == 0;
  piece.one_target = differing_bits(rows.targets, rows.targets[0]) == 0;
  std::uint32_t last_target = rows.targets[0];
  if (!piece.one_target) {
    for (const std::uint32_t target : rows.targets) last_target = std::max(last_target, target);
  }
  if (slot_bits >= ring.size() || last_target >= count) {
    throw std::invalid_argument("a row of a sum has no such slot or target");
  }
  if (differing_bits(rows.weights, rows.weights[0]) == 0) {
    piece.factor = rows.weights[0];
    return piece;
  }
  piece.weights = rows.weights;
  for (const std::int64_t weight : rows.weights) piece.largest_weight |= weight_magnitude(weight);
  return piece;
}

}  // namespace

std::vector<MaskPiece> cut_into_pieces(const Ring& ring, std::span<const MaskRows> rows,
                                       std::size_t count, Job& job) {
  std::vector<MaskPiece> pieces;
  for (const MaskRows& all : rows) {
    const std::size_t size = all.slots.size();
    const bool one_weight = all.weights.size() == 1;
    if (all.targets.size() != size || (!one_weight && all.weights.size() != size)) {
      throw std::invalid_argument("the slots, targets and weights of a sum differ in length");
    }
    for (std::size_t at = 0; at < size; at += kMostRowsInPiece) {
      const auto part = [&](auto values) {
        return values.subspan(at, std::min(kMostRowsInPiece, size - at));
      };
      const MaskRows some{all.source, part(all.slots), part(all.targets),
                          one_weight ? all.weights : part(all.weights)};
      pieces.push_back(checked_piece(ring, some, count));
      job.advance(0);
    }
  }
  return pieces;
}

std::span<const MaskCell> MaskDealer::measure(const MaskPiece& piece) {
  cells_.clear();
  const std::span<std::uint32_t> sizes = counters_;
  const std::size_t first = first_;
  for (const std::uint32_t any : piece.one_target ? piece.targets.first(1) : piece.targets) {
    const std::size_t target = any - first;  // wraps if it is before the first
    if (target < sizes.size() && sizes[target]++ == 0) {
      cells_.push_back({static_cast<std::uint32_t>(target), 0});
    }
  }
  for (MaskCell& cell : cells_) {
    cell.size =
        piece.one_target ? static_cast<std::uint32_t>(piece.slots.size()) : sizes[cell.target];
    sizes[cell.target] = 0;
  }
  return cells_;
}

std::span<const MaskCell> MaskDealer::deal(const MaskPiece& piece) {
  if (measure(piece).empty()) return {};
  if (piece.one_target) {
    cells_[0].slots = piece.slots;
    cells_[0].weights = piece.weights;
    return cells_;
  }
  slots_.resize(piece.slots.size());
  weights_.resize(piece.weights.size());
  const std::span<std::uint32_t> next = counters_;
  const std::span<std::uint32_t> slots = slots_;
  const std::span<std::int64_t> weights = weights_;
  std::uint32_t start = 0;
  for (MaskCell& cell : cells_) {
    cell.slots = slots.subspan(start, cell.size);
    if (!weights.empty()) cell.weights = weights.subspan(start, cell.size);
    next[cell.target] = start;
    start += cell.size;
  }
  const std::size_t first = first_;
  for (std::size_t k = 0; k < slots.size(); ++k) {
    const std::size_t target = piece.targets[k] - first;
    if (target >= next.size()) continue;
    const std::uint32_t place = next[target]++;
    slots[place] = piece.slots[k];
    if (!weights.empty()) weights[place] = piece.weights[k];
  }
  for (const MaskCell& cell : cells_) next[cell.target] = 0;
  return cells_;
}

}  // namespace hecache::bgv
