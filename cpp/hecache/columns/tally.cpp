#include "hecache/columns/tally.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <functional>
#include <ranges>

#include "hecache/base/errors.hpp"

namespace hecache {
namespace {

Norms rounded_norms(double l1, double squares) {
  // Unrounded, so that a ciphertext with no room to spare can still be taken once.
  if (l1 == 1) return {1, 1};
  return {round_up(l1), round_up(std::sqrt(squares))};
}

Norms norms_of(std::span<const std::int64_t> values, std::uint64_t mask) {
  auto l1 = static_cast<double>(values.size());
  double squares = l1;
  if (mask != 1) {
    l1 = squares = 0;
    for (const std::int64_t value : values) {
      const auto real = static_cast<double>(value);
      l1 += std::abs(real);
      squares += real * real;
    }
  }
  return rounded_norms(l1, squares);
}

// Sorts by slot. A repeated row gets the sum of its weights, which is what its noise grows by.
void merge_repeats(Cell& cell) {
  std::uint32_t disorder = 0;
  for (std::size_t k = 1; k < cell.slots.size(); ++k) {
    disorder |= cell.slots[k - 1] >= cell.slots[k] ? 1U : 0U;
  }
  if (disorder == 0) return;

  std::vector<std::pair<std::uint32_t, std::int64_t>> rows(cell.slots.size());
  for (std::size_t k = 0; k < rows.size(); ++k) rows[k] = {cell.slots[k], cell.weights[k]};
  std::ranges::sort(rows, {}, [](const auto& row) { return row.first; });
  cell.slots.clear();
  cell.weights.clear();
  for (auto row = rows.begin(); row != rows.end();) {
    const std::uint32_t slot = row->first;
    std::int64_t weight = 0;
    for (; row != rows.end() && row->first == slot; ++row) weight += row->second;
    if (weight == 0) continue;
    cell.slots.push_back(slot);
    cell.weights.push_back(weight);
  }
}

}  // namespace

void throw_full_sum() {
  throw CapacityError(
      "the sum has outgrown what its ciphertexts can hold exactly; use smaller multipliers, or "
      "have the key holder repack the column with .he.repack(key)");
}

std::uint64_t magnitude_mask(std::span<const std::int64_t> values) {
  std::uint64_t mask = 0;
  for (const std::int64_t value : values) mask |= static_cast<std::uint64_t>(std::abs(value));
  return mask;
}

Totals::Totals(Context context, std::size_t groups)
    : context_(std::move(context)), blocks_(groups) {}

void Totals::add(std::size_t group, Part part) {
  const std::scoped_lock lock(mutex_);
  std::vector<Part>& parts = blocks_[group].parts;
  for (auto other = parts.rbegin(); other != parts.rend(); ++other) {
    if (other->shift == part.shift && scheme().try_add(*other->ciphertext, *part.ciphertext))
      return;
  }
  if (parts.size() == Block::kMaxParts || part.shift > Block::kMaxShift) throw_full_sum();
  parts.push_back(std::move(part));
}

std::size_t Totals::parts() const {
  std::size_t count = 0;
  for (const Block& block : blocks_) count += block.parts.size();
  return count;
}

Store Totals::finish() && {
  std::vector<std::shared_ptr<const Block>> shared;
  shared.reserve(blocks_.size());
  for (Block& block : blocks_) {
    std::ranges::sort(block.parts, {}, &Part::shift);
    shared.push_back(std::make_shared<Block>(std::move(block)));
  }
  return {std::move(context_), std::move(shared)};
}

Tally::Tally(Totals& totals, unsigned shift, unsigned digit_bits)
    : totals_(totals), scheme_(totals.scheme()), shift_(shift), digit_bits_(digit_bits) {}

void Tally::open(const Block& block) {
  if (block_ == &block) return;
  block_ = &block;
  operands_.clear();
  for (const Part& part : block.parts) operands_.push_back(scheme_.operand(*part.ciphertext));
}

void Tally::close() {
  block_ = nullptr;
  operands_.clear();
}

void Tally::add(std::size_t group, Cell& cell) {
  merge_repeats(cell);
  const std::uint64_t mask = magnitude_mask(cell.weights);
  if (mask >> digit_bits_ == 0) {
    add_digit(group, shift_, {cell.slots, cell.weights});
  } else {
    for (unsigned low = 0; low < 64 && mask >> low != 0; low += digit_bits_) {
      digit_.slots.clear();
      digit_.weights.clear();
      for (std::size_t k = 0; k < cell.slots.size(); ++k) {
        const std::int64_t weight = cell.weights[k];
        const std::int64_t digit = (std::abs(weight) >> low) & ((1LL << digit_bits_) - 1);
        if (digit == 0) continue;
        digit_.slots.push_back(cell.slots[k]);
        digit_.weights.push_back(weight < 0 ? -digit : digit);
      }
      add_digit(group, shift_ + low, {digit_.slots, digit_.weights});
    }
  }
  cell.slots.clear();
  cell.weights.clear();
}

void Tally::add_selected(std::size_t group, const SlotBits& selected) {
  const auto count = static_cast<double>(selected.count);
  const Norms norms = rounded_norms(count, count);
  for (std::size_t part = 0; part < operands_.size(); ++part) {
    const Place place{group, shift_ + block_->parts[part].shift};
    const Bounds added = scheme_.weigh(*block_->parts[part].ciphertext, norms);
    if (added.load(scheme_.limits()) > 1) {
      const std::vector<std::int64_t> ones(selected.count, 1);
      add_to_part(place, part, {selected.slots(), ones}, norms);
    } else {
      make_room(place, added).add_selected(*operands_[part], selected);
    }
  }
}

void Tally::add_digit(std::size_t group, unsigned shift, const Weights& weights) {
  if (weights.slots.empty()) return;
  const Norms norms = norms_of(weights.values, magnitude_mask(weights.values));
  for (std::size_t part = 0; part < operands_.size(); ++part) {
    add_to_part({group, shift + block_->parts[part].shift}, part, weights, norms);
  }
}

// NOLINTNEXTLINE(misc-no-recursion): each level halves the rows of one block.
void Tally::add_to_part(Place place, std::size_t part, const Weights& weights, const Norms& norms) {
  const Bounds limits = scheme_.limits();
  const Bounds added = scheme_.weigh(*block_->parts[part].ciphertext, norms);
  if (added.load(limits) > 1) {
    const std::size_t half = weights.slots.size() / 2;
    if (half == 0) throw_full_sum();
    for (const Weights& some :
         {Weights{weights.slots.first(half), weights.values.first(half)},
          Weights{weights.slots.subspan(half), weights.values.subspan(half)}}) {
      add_to_part(place, part, some, norms_of(some.values, magnitude_mask(some.values)));
    }
    return;
  }
  make_room(place, added).add(*operands_[part], weights);
}

Accumulator& Tally::make_room(Place place, const Bounds& added) {
  const Bounds limits = scheme_.limits();
  Running& running = running_[place];
  if (running.accumulator && (running.bounds + added).load(limits) > 1) flush(place, running);
  running.bounds = running.accumulator ? running.bounds + added : added;
  if (!running.accumulator) running.accumulator = scheme_.accumulator();
  return *running.accumulator;
}

void Tally::flush(Place place, Running& running) {
  const auto accumulator = std::move(running.accumulator);
  for (auto& ciphertext : accumulator->finish(running.bounds)) {
    totals_.add(place.first, {std::move(ciphertext), place.second});
  }
}

void Tally::finish() {
  for (auto& [place, running] : running_) flush(place, running);
  running_.clear();
}

}  // namespace hecache
