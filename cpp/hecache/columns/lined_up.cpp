#include "hecache/columns/lined_up.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>
#include <stdexcept>
#include <utility>
#include <vector>

#include "hecache/columns/factored_sum.hpp"
#include "hecache/columns/tally.hpp"
#include "hecache/schemes/bgv/factored.hpp"
#include "hecache/schemes/ckks/ckks.hpp"

namespace hecache {
namespace {

// One term's share in a block of the result.
struct Summand {
  const Block* block;
  std::int64_t weight;
  unsigned shift;

  bool operator==(const Summand&) const = default;
};
using Recipe = std::vector<Summand>;

// Finds the blocks of the result, one row at a time.
class Alignment {
 public:
  explicit Alignment(std::span<const SumTerm> terms) : terms_(terms), blocks_(terms.size()) {}

  // The row's slot in the result, or -1. Nothing if it does not line up.
  std::optional<std::int64_t> place(std::size_t row) {
    row_.clear();
    std::int64_t within = -1;
    for (std::size_t k = 0; k < terms_.size(); ++k) {
      const auto& [store, rows] = terms_[k].selection;
      const std::int64_t weight = terms_[k].weights[terms_[k].weights.size() == 1 ? 0 : row];
      if (rows[row] < 0 || weight == 0) continue;
      blocks_[k] = store->block_of(rows[row], blocks_[k]);
      const Block* block = store->blocks()[blocks_[k]].get();
      const std::int64_t slot = rows[row] - store->start(blocks_[k]);
      if (!row_.empty() && (slot != within || block->count != row_[0].block->count)) return {};
      within = slot;
      row_.push_back({block, weight, terms_[k].shift});
    }
    if (row_.empty()) return -1;
    if ((recipes_.empty() || recipes_[last_] != row_) && !find_recipe()) return {};
    return starts_[last_] + within;
  }

  [[nodiscard]] std::span<const Recipe> recipes() const { return recipes_; }

 private:
  bool find_recipe() {
    if (std::ranges::any_of(row_, [](const Summand& each) { return is_factored(*each.block); })) {
      return false;
    }
    // A block that two recipes shared would show the key holder the difference of their sums. A
    // single number is a row of its own in each, so it may.
    if (row_[0].block->count > 1) {
      const auto [entry, is_new] = by_first_block_.try_emplace(row_[0].block, recipes_.size());
      if (!is_new) return recipes_[last_ = entry->second] == row_;
    }
    last_ = recipes_.size();
    recipes_.push_back(row_);
    starts_.push_back(starts_.back() + static_cast<std::int64_t>(row_[0].block->count));
    return true;
  }

  std::span<const SumTerm> terms_;
  std::vector<std::size_t> blocks_;  // of the last row, by term
  Recipe row_;
  std::vector<Recipe> recipes_;
  std::vector<std::int64_t> starts_{0};
  std::map<const Block*, std::size_t> by_first_block_;
  std::size_t last_ = 0;
};

using Multiple = std::pair<const Ciphertext*, std::int64_t>;

// A BGV sum lacks every slot that one of its addends lacks.
void drop_slots(rlwe::Ciphertext& sum, std::span<const Multiple> multiples) {
  for (const Multiple& multiple : multiples) {
    const rlwe::Ciphertext& each = rlwe::cast(*multiple.first);
    sum.dropped.resize(std::max(sum.dropped.size(), each.dropped.size()));
    for (std::size_t slot = 0; slot < each.dropped.size(); ++slot) {
      if (each.dropped[slot]) sum.dropped[slot] = true;
    }
  }
}

// If all the addends of a BGV sum have seeds, it keeps those in place of its c1, and so stays half
// the size. Otherwise this is empty.
std::vector<rlwe::WeightedSeed> seeds_of_sum(std::span<const Multiple> multiples) {
  std::vector<rlwe::WeightedSeed> seeds;
  bool seeded = true;
  for (const auto& [any, factor] : multiples) {
    const rlwe::Ciphertext& each = rlwe::cast(*any);
    seeded &= each.is_seeded();
    if (each.seed) seeds.push_back({*each.seed, factor});
    for (rlwe::WeightedSeed term : each.seeds) {
      seeded &= !__builtin_mul_overflow(term.weight, factor, &term.weight);
      seeds.push_back(term);
    }
  }
  if (!seeded || seeds.size() > rlwe::kMaxSeeds) seeds.clear();
  return seeds;
}

std::unique_ptr<Ciphertext> sum_of(const Scheme& scheme, std::span<const Multiple> multiples) {
  const bool is_bgv = can_factor(scheme);
  const bool has_reals =
      std::ranges::any_of(multiples, [](const auto& each) { return each.first->bounds.error > 0; });
  auto seeds = is_bgv ? seeds_of_sum(multiples) : std::vector<rlwe::WeightedSeed>();
  std::unique_ptr<Ciphertext> sum;
  for (const auto& [ciphertext, factor] : multiples) {
    auto term = scheme.copy(*ciphertext);
    if (is_bgv) rlwe::cast(*term).dropped.clear();
    // With no c1 left to compute, a running sum does not expand all its seeds at each step.
    if (!seeds.empty()) {
      rlwe::cast(*term).seed.reset();
      rlwe::cast(*term).seeds.clear();
    }
    if (factor != 1) scheme.multiply(*term, factor);
    // Under CKKS, integers that join reals are no longer rounded back.
    if (Bounds& bounds = term->bounds; has_reals && bounds.error == 0) {
      bounds.error = round_up(ckks::kErrorPerNoise * bounds.noise);
    }
    if (!sum) {
      sum = std::move(term);
    } else if (!scheme.try_add(*sum, *term)) {
      throw_full_sum();
    }
  }
  if (is_bgv) {
    drop_slots(rlwe::cast(*sum), multiples);
    rlwe::cast(*sum).seeds = std::move(seeds);
  }
  return sum;
}

Block add_blocks(const Scheme& scheme, const Recipe& recipe, unsigned digit_bits, Job& job) {
  std::map<unsigned, std::vector<Multiple>> by_shift;
  for (const auto& [block, weight, shift] : recipe) {
    std::int64_t rest = std::abs(weight);
    for (unsigned low = shift; rest != 0; low += digit_bits, rest >>= digit_bits) {
      const std::int64_t digit = rest & ((std::int64_t{1} << digit_bits) - 1);
      if (digit == 0) continue;
      for (const Part& part : block->parts) {
        by_shift[low + part.shift].emplace_back(part.ciphertext.get(), weight < 0 ? -digit : digit);
      }
    }
  }
  Block sum;
  sum.count = recipe.front().block->count;
  for (const auto& [shift, multiples] : by_shift) {
    if (sum.parts.size() == Block::kMaxParts || shift > Block::kMaxShift) throw_full_sum();
    sum.parts.push_back({sum_of(scheme, multiples), shift});
    job.advance(0);
  }
  return sum;
}

}  // namespace

std::optional<Store> add_lined_up(std::span<const SumTerm> terms, std::span<const bool> ignored,
                                  unsigned digit_bits, std::span<std::int64_t> slots, Job& job) {
  const Context& context = check_terms(terms, {});
  if (digit_bits < 1 || digit_bits > 33) throw std::invalid_argument("no such digit size");
  Alignment alignment(terms);
  for (std::size_t row = 0; row < slots.size(); ++row) {
    const auto slot = !ignored.empty() && ignored[row] ? -1 : alignment.place(row);
    if (!slot) return std::nullopt;
    slots[row] = *slot;
    if (row % 4096 == 0) job.advance(0);
  }

  const std::span<const Recipe> recipes = alignment.recipes();
  std::vector<std::shared_ptr<const Block>> blocks(recipes.size());
  job.expect(blocks.size());
  job.parallel_for(blocks.size(), [&](std::size_t i) {
    blocks[i] = std::make_shared<Block>(add_blocks(*context.scheme, recipes[i], digit_bits, job));
    job.advance(1);
  });
  return Store(context, std::move(blocks));
}

double parts_of_total(const Store& store) {
  const Scheme& scheme = store.scheme();
  const Bounds limits = scheme.limits();
  double parts = 0;
  for (const auto& block : store.blocks()) {
    const auto count = static_cast<double>(block->count);
    for (const Part& part : block->parts) {
      if (bgv::as_factored(*part.ciphertext) != nullptr) {
        parts += count * part.ciphertext->bounds.load(limits);
        continue;
      }
      // A sum halves the rows of a block until they fit.
      const auto load = [&](double rows) {
        return scheme.weigh(*part.ciphertext, {rows, std::sqrt(rows)}).load(limits);
      };
      double rows = count;
      while (rows > 1 && load(rows) > 1) rows = std::ceil(rows / 2);
      parts += count / rows * load(rows);
    }
  }
  return parts;
}

}  // namespace hecache
