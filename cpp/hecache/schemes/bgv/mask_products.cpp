#include "hecache/schemes/bgv/mask_products.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "hecache/kernels/kernels.hpp"

namespace hecache::bgv {
namespace {

std::int64_t weight_in_cell(const MaskCell& cell, std::size_t k) {
  return cell.weights.empty() ? 1 : cell.weights[k];
}

bool counts_up_from_zero(std::span<const std::uint32_t> slots) {
  std::uint32_t differences = 0;
  std::uint32_t expected = 0;
  for (const std::uint32_t slot : slots) differences |= slot ^ expected++;
  return differences == 0;
}

std::size_t count_terms(const kernels::Mask& mask) {
  std::size_t terms = mask.has_constant() ? 1 : 0;
  for (std::size_t at = 0; at < mask.size() / 8; at += sizeof(std::uint64_t)) {
    std::uint64_t word = 0;
    std::memcpy(&word, mask.bytes() + at, sizeof word);
    terms += static_cast<std::size_t>(std::popcount(word));
  }
  return terms;
}

// The transform of weight / X^slot. Entry i is weight * g^(2 * bit_reverse(i) + 1), where g is
// 1 / root^slot. So the entries from 2^k on are those before them, times g^(size / 2^k).
void transform_monomial(std::span<std::uint64_t> out, std::int64_t weight, std::uint32_t slot,
                        const NttTables& tables) {
  const Modulus& q = tables.modulus();
  const auto layers = static_cast<std::size_t>(std::countr_zero(out.size()));
  std::uint64_t power = q.power(tables.root(), 2 * out.size() - slot);
  out[0] = q.multiply(power, q.lift(weight));
  std::array<std::uint64_t, std::bit_width(Ring::kMaxSize)> factors{};
  for (std::size_t k = layers; k-- > 0;) factors[k] = power = q.multiply(power, power);
  for (std::size_t k = 0; k < layers; ++k) {
    const std::size_t half = std::size_t{1} << k;
    kernels::scale(out.subspan(half, half), out.first(half), factors[k], q);
  }
}

}  // namespace

MaskProducts::MaskProducts(const Ring& ring, std::span<Polynomial> sums, Job& job)
    : ring_(ring), sums_(sums), job_(job), limb_(ring.size()), coefficients_(ring.size()) {}

void MaskProducts::add(const MaskPiece& piece, std::span<const MaskCell> cells) {
  Polynomial scratch;
  const Polynomial* c1 = nullptr;
  for (const MaskCell& cell : cells) {
    const bool ones = cell.weights.empty();
    if (ones && cell.size == ring_.size() && counts_up_from_zero(cell.slots)) {
      full_cells_.push_back({cell.target, &piece});
      continue;
    }
    if (c1 == nullptr) c1 = &scaled_mask(piece, scratch);
    const Polynomial* next = &cell == &cells.back() ? nullptr : &sums_[(&cell + 1)->target];
    if (std::ranges::all_of(cell.slots, [](std::uint32_t slot) { return slot == 0; })) {
      add_constant(*c1, cell);
    } else if (cell.size <= kMostSingleRows) {
      add_single_rows(*c1, cell);
    } else if (!ones || !add_distinct_ones(*c1, cell, next)) {
      add_any(*c1, cell, piece.largest_weight);
    }
    job_.advance(0);
  }
}

// The full cells of a target share their w, so their sources are added up and multiplied once.
void MaskProducts::finish() {
  if (full_cells_.empty()) return;
  Polynomial ones(ring_.limbs(), ring_.size());
  for (std::size_t i = 0; i < ring_.limbs(); ++i) {
    std::ranges::fill(ones.limb(i), ring_.prime(i).value() - 1);
    ones.limb(i)[0] = 1;
    kernels::forward(ones.limb(i), ring_.tables(i));
  }
  std::ranges::sort(full_cells_, {}, &FullCell::target);
  for (auto cell = full_cells_.begin(); cell != full_cells_.end();) {
    const std::uint32_t target = cell->target;
    Polynomial total = ring_.zero(ring_.size());
    for (; cell != full_cells_.end() && cell->target == target; ++cell) {
      Polynomial scratch;
      ring_.add(total, scaled_mask(*cell->piece, scratch));
      job_.advance(0);
    }
    for (std::size_t i = 0; i < ring_.limbs(); ++i) {
      kernels::multiply_add(started(target).limb(i), total.limb(i), ones.limb(i), ring_.prime(i));
    }
  }
}

Polynomial& MaskProducts::started(std::uint32_t target) {
  if (sums_[target].empty()) sums_[target] = ring_.zero(ring_.size());
  return sums_[target];
}

const Polynomial& MaskProducts::scaled_mask(const MaskPiece& piece, Polynomial& scratch) const {
  const Polynomial& c1 = piece.source->mask(ring_, scratch);
  if (piece.factor == 1) return c1;
  if (scratch.empty()) scratch = Polynomial(ring_.limbs(), ring_.size());
  for (std::size_t i = 0; i < ring_.limbs(); ++i) {
    const Modulus& q = ring_.prime(i);
    kernels::scale(scratch.limb(i), c1.limb(i), q.lift(piece.factor), q);
  }
  return scratch;
}

void MaskProducts::add_constant(const Polynomial& c1, const MaskCell& cell) {
  for (std::size_t i = 0; i < ring_.limbs(); ++i) {
    const Modulus& q = ring_.prime(i);
    std::uint64_t weight = 0;
    for (std::size_t k = 0; k < cell.size; ++k) {
      weight = q.add(weight, q.lift(weight_in_cell(cell, k)));
    }
    const auto sum = started(cell.target).limb(i);
    if (weight == 1) {
      kernels::add(sum, sum, c1.limb(i), q);
    } else {
      kernels::scale_add(sum, c1.limb(i), weight, q);
    }
  }
}

void MaskProducts::add_single_rows(const Polynomial& c1, const MaskCell& cell) {
  Polynomial& sum = sums_[cell.target];
  const bool is_new = sum.empty();
  if (is_new) sum = Polynomial(ring_.limbs(), ring_.size());
  for (std::size_t i = 0; i < ring_.limbs(); ++i) {
    for (std::size_t k = 0; k < cell.size; ++k) {
      transform_monomial(limb_, weight_in_cell(cell, k), cell.slots[k], ring_.tables(i));
      if (is_new && k == 0) {
        kernels::multiply(sum.limb(i), c1.limb(i), limb_, ring_.prime(i));
      } else {
        kernels::multiply_add(sum.limb(i), c1.limb(i), limb_, ring_.prime(i));
      }
    }
  }
}

bool MaskProducts::add_distinct_ones(const Polynomial& c1, const MaskCell& cell,
                                     const Polynomial* next) {
  if (ring_.size() < kernels::Mask::kSmallestSize) return false;
  const kernels::Mask mask(cell.slots, ring_.size());
  if (count_terms(mask) != cell.size) return false;
  Polynomial& sum = started(cell.target);
  for (std::size_t i = 0; i < ring_.limbs(); ++i) {
    kernels::Upcoming upcoming;
    if (i + 1 < ring_.limbs()) {
      upcoming = {c1.limb(i + 1), sum.limb(i + 1)};
    } else if (next != nullptr && !next->empty()) {
      upcoming.first = next->limb(0);
    }
    kernels::multiply_add(sum.limb(i), c1.limb(i), mask, ring_.tables(i), limb_, upcoming);
  }
  return true;
}

void MaskProducts::add_any(const Polynomial& c1, const MaskCell& cell,
                           std::uint64_t largest_weight) {
  // 1 / X^i = -X^(size - i), except at i = 0.
  const std::size_t size = ring_.size();
  const auto power = [&](std::size_t k) { return (size - cell.slots[k]) & (size - 1); };
  // Unless the weights of a repeated slot could overflow, they are added once for all primes.
  const bool fit_words = largest_weight <= std::uint64_t{INT64_MAX} / cell.size;
  if (fit_words) {
    coefficients_.wipe();
    std::int64_t* coefficients = coefficients_.data();
    for (std::size_t k = 0; k < cell.size; ++k) coefficients[power(k)] -= weight_in_cell(cell, k);
    coefficients[0] = -coefficients[0];
  }
  Polynomial& sum = started(cell.target);
  for (std::size_t i = 0; i < ring_.limbs(); ++i) {
    const Modulus& q = ring_.prime(i);
    if (fit_words) {
      kernels::lift(limb_, coefficients_, largest_weight * cell.size, q);
    } else {
      limb_.wipe();
      for (std::size_t k = 0; k < cell.size; ++k) {
        limb_[power(k)] = q.subtract(limb_[power(k)], q.lift(weight_in_cell(cell, k)));
      }
      limb_[0] = q.subtract(0, limb_[0]);
    }
    kernels::forward(limb_, ring_.tables(i), {sum.limb(i), c1.limb(i)});
    kernels::multiply_add(sum.limb(i), c1.limb(i), limb_, q);
    job_.advance(0);
  }
}

}  // namespace hecache::bgv
