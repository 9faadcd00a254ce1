#include "hecache/columns/factored_sum.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <map>
#include <optional>
#include <stdexcept>
#include <unordered_map>
#include <utility>

#include "hecache/base/errors.hpp"
#include "hecache/columns/block_rows.hpp"
#include "hecache/columns/sum_bounds.hpp"
#include "hecache/columns/tally.hpp"
#include "hecache/schemes/bgv/bgv.hpp"
#include "hecache/schemes/bgv/links.hpp"

namespace hecache {
namespace {

using bgv::Sequence;

// A digit that takes any weight whole.
constexpr unsigned kWholeWeight = 33;
// Weights that must be cut anyway are cut so fine that all the groups can be added up again in
// about this many parts for each digit.
constexpr double kPartsOfTotal = 256;
// The most memory for bodies, beyond a part for each shift.
constexpr std::size_t kMaxRunBytes = std::size_t{1} << 31U;

// By the shift of the part that they go into.
using Addends = std::map<unsigned, std::vector<Addend>>;

void take_memory(std::size_t& left, std::size_t bytes) {
  if (bytes > left) {
    throw CapacityError("the sums would take too much memory; use weights with fewer digits");
  }
  left -= bytes;
}

// Bits `low` to `low + bits` of each weight's magnitude, with its sign. Nothing if they are all 0.
std::optional<Sequence<std::int64_t>> digit_of(const Sequence<std::int64_t>& weights, unsigned low,
                                               unsigned bits) {
  Buffer<std::int64_t> digits(weights.span().size());
  std::ranges::transform(weights.span(), digits.begin(), [&](std::int64_t weight) {
    const std::int64_t digit = (std::abs(weight) >> low) & ((std::int64_t{1} << bits) - 1);
    return weight < 0 ? -digit : digit;
  });
  if (magnitude_mask(digits) == 0) return std::nullopt;
  return Sequence(std::move(digits));
}

class Planner {
 public:
  Planner(std::span<const SumTerm> terms, const Groups& groups, Job& job)
      : limits_(terms.front().selection.store->scheme().limits()),
        groups_(groups.count),
        job_(job) {
    for (const SumTerm& term : terms) {
      const auto blocks = term.selection.store->blocks();
      for (const BlockRows& rows : rows_by_block(term, groups, job)) {
        const std::shared_ptr<const Block>& block = blocks[rows.block];
        if (magnitude_mask(rows.weights.span()) == 0) continue;
        for (const Part& part : block->parts) {
          whole_[term.shift + part.shift].push_back(addend(block, *part.ciphertext, rows));
        }
      }
    }
  }

  [[nodiscard]] const Addends& whole() const { return whole_; }

  // With each weight cut into digits, of the size that makes the fewest parts.
  [[nodiscard]] Addends in_digits(std::size_t memory) const {
    const unsigned bits = best_digit_bits();
    Addends out;
    for (const auto& [shift, addends] : whole_) {
      for (const Addend& each : addends) {
        const std::uint64_t mask = magnitude_mask(each.link.weights.span());
        for (unsigned low = 0; low < kWholeWeight && mask >> low != 0; low += bits) {
          if (auto digit = digit_of(each.link.weights, low, bits)) {
            take_memory(memory, sizeof(Addend) + digit->span().size_bytes());
            out[shift + low].emplace_back(each).link.weights = *std::move(digit);
          }
        }
        job_.advance(0);
      }
    }
    return out;
  }

 private:
  Addend addend(const std::shared_ptr<const Block>& block, const Ciphertext& ciphertext,
                const BlockRows& rows) {
    constexpr double kCorrelated = std::numeric_limits<double>::infinity();
    bgv::Link link{nullptr, rows.slots, rows.groups, rows.weights};
    if (const bgv::Factored* sums = bgv::as_factored(ciphertext)) {
      link.source = sums->masks;
      return {std::move(link), &sums->bodies, sums->bounds, &sums->shares, kCorrelated};
    }
    const rlwe::Ciphertext& own = rlwe::cast(ciphertext);
    link.source = leaf(block, own);
    if (!own.dropped.empty()) link.weights = without_dropped(rows, own.dropped);
    return {std::move(link), &own.c0, own.bounds, nullptr,
            own.correlated ? kCorrelated : static_cast<double>(rows.repeats)};
  }

  static Sequence<std::int64_t> without_dropped(const BlockRows& rows,
                                                const std::vector<bool>& dropped) {
    const auto slots = rows.slots.span();
    if (std::ranges::none_of(slots, [&](auto slot) { return dropped[slot]; })) return rows.weights;
    Buffer<std::int64_t> weights(slots.size());
    for (std::size_t k = 0; k < slots.size(); ++k) {
      weights[k] = dropped[slots[k]] ? 0 : rows.weights.view()[k];
    }
    return Sequence(std::move(weights));
  }

  // Seeds are copied, so that the sum does not keep their block in memory.
  std::shared_ptr<const bgv::Masks> leaf(const std::shared_ptr<const Block>& block,
                                         const rlwe::Ciphertext& ciphertext) {
    std::shared_ptr<const bgv::Masks>& masks = leaves_[&ciphertext];
    if (masks) return masks;
    std::shared_ptr<const rlwe::Ciphertext> source(block, &ciphertext);
    if (ciphertext.is_seeded()) {
      auto seeds = std::make_shared<rlwe::Ciphertext>();
      seeds->seed = ciphertext.seed;
      seeds->seeds = ciphertext.seeds;
      source = std::move(seeds);
    }
    return masks = std::make_shared<bgv::Masks>(block->count, std::move(source));
  }

  // This only sets the cost: every bound is checked whatever the digits are.
  [[nodiscard]] unsigned best_digit_bits() const {
    struct Unit {
      unsigned shift;
      unsigned weight_bits;
      double load;  // that a weight of 1 on every row gives
    };
    std::vector<Unit> units;
    double fullest_row = 0;
    for (const auto& [shift, addends] : whole_) {
      std::uint64_t mask = 0;
      for (const Addend& each : addends) {
        mask |= magnitude_mask(each.link.weights.span());
        fullest_row = std::max(fullest_row, each.bounds.load(limits_));
      }
      const SumBounds bounds(addends, groups_, true, job_);
      units.push_back(
          {shift, static_cast<unsigned>(std::bit_width(mask)),
           std::max(bounds.largest().load(limits_), bounds.total().load(limits_) / kPartsOfTotal)});
    }

    unsigned best = 1;
    double fewest = std::numeric_limits<double>::infinity();
    for (unsigned bits = 1; bits <= kWholeWeight; ++bits) {
      const double largest_digit = std::ldexp(1.0, static_cast<int>(bits)) - 1;
      if (bits > 1 && largest_digit * fullest_row > 0.999) break;
      std::map<unsigned, double> loads;
      for (const auto& [shift, weight_bits, load] : units) {
        for (unsigned low = 0; low < weight_bits; low += bits) {
          const auto used = static_cast<int>(std::min(bits, weight_bits - low));
          loads[shift + low] += load * (std::ldexp(1.0, used) - 1);
        }
      }
      double parts = 0;
      for (const auto& [shift, load] : loads) parts += std::ceil(load);
      if (parts < fewest) best = bits;
      fewest = std::min(fewest, parts);
    }
    return best;
  }

  Bounds limits_;
  std::size_t groups_;
  Job& job_;
  std::unordered_map<const rlwe::Ciphertext*, std::shared_ptr<const bgv::Masks>> leaves_;
  Addends whole_;
};

// One part of the result, with its bounds known and nothing added yet.
struct PlannedPart {
  unsigned shift;
  std::vector<Addend> addends;
  std::unique_ptr<bgv::Factored> sums;
};

// False, and no part, if some group's sum does not fit.
bool plan_part(std::vector<PlannedPart>& parts, unsigned shift, const std::vector<Addend>& addends,
               std::size_t groups, const Bounds& limits, Job& job) {
  const SumBounds bounds(addends, groups, false, job);
  if (bounds.largest().load(limits) > 1) return false;
  if (bounds.largest().load(limits) == 0) return true;
  if (parts.size() == Block::kMaxParts || shift > Block::kMaxShift) throw_full_sum();
  auto sums = std::make_unique<bgv::Factored>();
  sums->bounds = bounds.largest();
  sums->shares = bounds.shares();
  parts.push_back({shift, addends, std::move(sums)});
  return true;
}

// Whole weights if they fit. Otherwise their digits, and a full part is followed by a new one.
std::vector<PlannedPart> plan(const Planner& planner, const bgv::Scheme& scheme, std::size_t groups,
                              std::size_t memory, Job& job) {
  const Bounds limits = scheme.limits();
  const std::size_t body_bytes = groups * scheme.ring().limbs() * sizeof(std::uint64_t);
  std::vector<PlannedPart> parts;
  const auto try_part = [&](unsigned shift, const std::vector<Addend>& addends) {
    std::size_t left = memory;
    take_memory(left, (parts.size() + 1) * body_bytes);
    return plan_part(parts, shift, addends, groups, limits, job);
  };
  if (std::ranges::all_of(planner.whole(),
                          [&](const auto& each) { return try_part(each.first, each.second); })) {
    return parts;
  }
  parts.clear();
  std::size_t spare = std::min(kMaxRunBytes, memory) / body_bytes;
  for (const auto& [shift, addends] : planner.in_digits(memory)) {
    if (try_part(shift, addends)) continue;
    const std::size_t most = std::min(spare + 1, Block::kMaxParts - parts.size());
    const auto runs = cut_into_runs(addends, groups, limits, most, job);
    spare -= runs.size() - 1;
    for (const std::vector<Addend>& run : runs) {
      if (!try_part(shift, run)) throw_full_sum();
    }
  }
  return parts;
}

}  // namespace

bool can_factor(const Scheme& scheme) {
  return dynamic_cast<const bgv::Scheme*>(&scheme) != nullptr;
}

Store factored_sums(std::span<const SumTerm> terms, const Groups& groups, Job& job) {
  return factored_sums_within(terms, groups, std::numeric_limits<std::size_t>::max(), job);
}

Store factored_sums_within(std::span<const SumTerm> terms, const Groups& groups, std::size_t memory,
                           Job& job) {
  const Context& context = check_terms(terms, groups);
  if (!can_factor(*context.scheme)) throw std::invalid_argument("only BGV has factored sums");
  if (groups.count == 0) return {context, {}};
  const auto& scheme = dynamic_cast<const bgv::Scheme&>(*context.scheme);
  const Ring& ring = scheme.ring();

  std::vector<PlannedPart> parts =
      plan(Planner(terms, groups, job), scheme, groups.count, memory, job);
  if (parts.empty()) {
    // A block with no part is a single zero, so the zeros take a part with no row.
    PlannedPart& zeros = parts.emplace_back(PlannedPart{0, {}, std::make_unique<bgv::Factored>()});
    zeros.sums->shares = Sequence<bgv::Share>::constant(0);
  }
  for (const PlannedPart& part : parts) {
    part.sums->bodies = ring.zero(groups.count);
    job.expect(part.addends.size() * ring.limbs());
  }
  job.parallel_for(parts.size() * ring.limbs(), [&](std::size_t task) {
    const PlannedPart& part = parts[task / ring.limbs()];
    const std::size_t i = task % ring.limbs();
    for (const Addend& each : part.addends) {
      bgv::apply(each.link, each.bodies->limb(i), part.sums->bodies.limb(i), ring.prime(i));
      job.advance(1);
    }
  });

  auto block = std::make_shared<Block>();
  block->count = groups.count;
  for (auto& [shift, addends, sums] : parts) {
    std::vector<bgv::Link> links;
    links.reserve(addends.size());
    for (Addend& each : addends) links.push_back(std::move(each.link));
    sums->masks = std::make_shared<bgv::Masks>(groups.count, bgv::flattened(std::move(links), job));
    block->parts.push_back({std::move(sums), shift});
  }
  return {context, {std::move(block)}};
}

}  // namespace hecache
