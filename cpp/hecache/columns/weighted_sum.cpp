#include "hecache/columns/weighted_sum.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <numeric>
#include <stdexcept>
#include <utility>
#include <vector>

#include "hecache/base/errors.hpp"
#include "hecache/columns/tally.hpp"

namespace hecache {
namespace {

// Groups are summed a batch at a time, so that their running sums stay in the processor's cache.
constexpr std::size_t kBatch = 16;
// Digits of a weight are made small enough that a group's sum of each takes about this many parts.
constexpr double kPartsPerDigit = 8;
// With weights of at most 2^32, the merged weight of a repeated row then fits 63 bits.
constexpr std::size_t kMaxRows = (std::size_t{1} << 31U) - 1;

std::size_t largest_group(const Groups& groups, std::size_t rows) {
  if (groups.ids.empty()) return rows;
  std::vector<std::size_t> sizes(groups.count + 1);
  for (const std::int64_t id : groups.ids) {
    if (std::cmp_greater_equal(id, groups.count)) throw std::invalid_argument("no such group");
    ++sizes[static_cast<std::size_t>(std::max<std::int64_t>(id + 1, 0))];
  }
  sizes[0] = 0;
  return std::ranges::max(sizes);
}

// This only sets the cost: the tally checks every bound whatever the digits are.
unsigned choose_digit_bits(const SumTerm& term, std::size_t group_size) {
  std::uint64_t mask = 1;
  for (const std::int64_t weight : term.weights) {
    if (weight > 1LL << 32 || weight < -(1LL << 32))
      throw std::invalid_argument("weight too large");
    mask |= static_cast<std::uint64_t>(std::abs(weight));
  }
  const Store& store = *term.selection.store;
  const auto rows = static_cast<double>(group_size);
  const Norms spread{rows, std::sqrt(rows * std::min(rows, double(store.blocks().size())))};
  const Bounds limits = store.scheme().limits();
  double load = 0x1p-40;
  for (const auto& block : store.blocks()) {
    for (const Part& part : block->parts) {
      load =
          std::max({load, round_up(store.scheme().weigh(*part.ciphertext, {1, 1}).load(limits)),
                    store.scheme().weigh(*part.ciphertext, spread).load(limits) / kPartsPerDigit});
    }
  }
  const auto most = static_cast<unsigned>(std::clamp(std::ilogb(1 / round_up(load)), 1, 32));
  const auto bits = static_cast<unsigned>(std::bit_width(mask));
  const unsigned digits = (bits + most - 1) / most;
  return digits <= 1 ? most : (bits + digits - 1) / digits;
}

// A stable counting sort. Returns where each key's rows start, and the end.
std::vector<std::size_t> sort_rows(std::vector<std::uint32_t>& rows, std::size_t key_count,
                                   Job& job, const auto& key_of) {
  std::vector<std::size_t> starts(key_count + 1);
  std::vector<std::uint32_t> keys(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    keys[i] = static_cast<std::uint32_t>(key_of(rows[i]));
    ++starts[keys[i] + 1];
    if (i % 65536 == 0) job.advance(0);
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<std::size_t> next = starts;
  std::vector<std::uint32_t> sorted(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) sorted[next[keys[i]]++] = rows[i];
  rows = std::move(sorted);
  return starts;
}

// One term's rows, ordered by batch of groups and then by block.
class Schedule {
 public:
  Schedule(const SumTerm& term, const Groups& groups, std::size_t group_size, Job& job)
      : term_(term),
        store_(*term.selection.store),
        map_(term.selection.rows),
        groups_(groups),
        digit_bits_(choose_digit_bits(term, group_size)),
        batch_starts_{0, map_.size},
        plain_(groups.ids.empty() && term.weights.size() == 1 && term.weights[0] != 0 &&
               has_sorted_slots()) {
    const bool ascending = plain_ || is_ascending();
    if (ascending && groups.count <= kBatch) return;
    order_.reserve(map_.size);
    for (std::uint32_t row = 0; row < map_.size; ++row) {
      if (map_[row] >= 0 && group_of(row) >= 0) order_.push_back(row);
    }
    if (!ascending) {
      sort_rows(order_, store_.blocks().size(), job,
                [&](std::size_t row) { return store_.block_of(map_[row], 0); });
    }
    batch_starts_ = sort_rows(order_, (groups.count + kBatch - 1) / kBatch, job, [&](auto row) {
      return static_cast<std::size_t>(group_of(row)) / kBatch;
    });
  }

  [[nodiscard]] std::span<const std::size_t> batch_starts() const { return batch_starts_; }

  // The first place from `at`, which is not 0, up to `end`, that cuts no block in two. Paillier
  // sums a whole block into one ciphertext, but a piece of one into a ciphertext for each row.
  [[nodiscard]] std::size_t next_block(std::size_t at, std::size_t end) const {
    const std::int64_t before = map_[row_at(at - 1)];
    if (before < 0) return at;
    const std::size_t block = store_.block_of(before, 0);
    // Repeated rows can fill any length with one block, and are better shared among threads.
    end = std::min(end, at + store_.blocks()[block]->count);
    for (; at < end; ++at) {
      const std::int64_t slot = map_[row_at(at)];
      if (slot < store_.start(block) || slot >= store_.start(block + 1)) break;
    }
    return at;
  }

  // Adds up the rows from `at` to `end` in this order, which are all of one batch.
  void run(std::size_t batch, std::size_t at, std::size_t end, Totals& totals, Job& job) const {
    Tally tally(totals, term_.shift, digit_bits_);
    std::array<Cell, kBatch> cells;
    std::size_t block = 0;
    while (at < end) {
      const std::size_t before = at;
      if (const std::int64_t slot = map_[row_at(at)]; slot < 0) {
        while (at < end && map_[row_at(at)] < 0) ++at;
      } else {
        block = store_.block_of(slot, block + 1);
        at = collect(block, at, end, cells);
        for (std::size_t i = 0; i < kBatch; ++i) {
          if (cells[i].slots.empty()) continue;
          tally.open(*store_.blocks()[block]);
          tally.add(batch * kBatch + i, cells[i]);
        }
      }
      job.advance(at - before);
    }
    tally.finish();
  }

 private:
  [[nodiscard]] std::size_t row_at(std::size_t at) const {
    return order_.empty() ? at : order_[at];
  }
  [[nodiscard]] std::int64_t group_of(std::size_t row) const {
    return groups_.ids.empty() ? 0 : groups_.ids[row];
  }

  // With no row left out. This has no branch, and so is quicker than `is_ascending`.
  [[nodiscard]] bool has_sorted_slots() const {
    if (map_.listed == nullptr || map_.size == 0) return true;
    auto signs = static_cast<std::uint64_t>(map_.listed[0]);
    for (std::size_t row = 1; row < map_.size; ++row) {
      const auto slot = static_cast<std::uint64_t>(map_.listed[row]);
      signs |= slot | (slot - static_cast<std::uint64_t>(map_.listed[row - 1]));
    }
    return signs >> 63U == 0;
  }

  [[nodiscard]] bool is_ascending() const {
    if (map_.listed == nullptr) return true;
    std::int64_t last = 0;
    for (const std::int64_t slot : std::span(map_.listed, map_.size)) {
      if (slot < 0) continue;
      if (slot < last) return false;
      last = slot;
    }
    return true;
  }

  // Deals rows into their groups' cells while they stay in the block. Returns where it stopped.
  std::size_t collect(std::size_t block, std::size_t at, std::size_t end,
                      std::array<Cell, kBatch>& cells) const {
    const std::int64_t first = store_.start(block);
    const std::int64_t last = store_.start(block + 1);
    if (plain_) return collect_run(first, last, at, end, cells[0]);
    const bool one_weight = term_.weights.size() == 1;
    if (!one_weight && groups_.ids.empty() && map_.listed == nullptr) {
      return collect_weighted_run(first, last, at, end, cells[0]);
    }
    for (; at < end; ++at) {
      const std::size_t row = row_at(at);
      const std::int64_t slot = map_[row];
      if (slot < 0) continue;
      if (slot < first || slot >= last) break;
      const std::int64_t group = group_of(row);
      const std::int64_t weight = term_.weights[one_weight ? 0 : row];
      if (group < 0 || weight == 0) continue;
      Cell& cell = cells[static_cast<std::size_t>(group) % kBatch];
      cell.slots.push_back(static_cast<std::uint32_t>(slot - first));
      cell.weights.push_back(weight);
    }
    return at;
  }

  // The same for plain rows, whose slots from `first` to `last` are a run.
  std::size_t collect_run(std::int64_t first, std::int64_t last, std::size_t at, std::size_t end,
                          Cell& cell) const {
    const auto within = [first](std::int64_t slot) {
      return static_cast<std::uint32_t>(slot - first);
    };
    if (map_.listed == nullptr) {
      cell.slots.resize(std::min(end - at, static_cast<std::size_t>(last - map_[at])));
      std::iota(cell.slots.begin(), cell.slots.end(), within(map_[at]));
    } else {
      // Steps of a cache line find the end sooner than bisection, which would miss the cache.
      std::size_t stop = at;
      while (stop + 8 < end && map_.listed[stop + 8] < last) stop += 8;
      while (stop < end && map_.listed[stop] < last) ++stop;
      cell.slots.resize(stop - at);
      std::transform(map_.listed + at, map_.listed + stop, cell.slots.begin(), within);
    }
    cell.weights.assign(cell.slots.size(), term_.weights[0]);
    return at + cell.slots.size();
  }

  // The same for one group of consecutive slots, with a weight for each row.
  std::size_t collect_weighted_run(std::int64_t first, std::int64_t last, std::size_t at,
                                   std::size_t end, Cell& cell) const {
    const auto weights =
        term_.weights.subspan(at, std::min(end - at, static_cast<std::size_t>(last - map_[at])));
    cell.slots.resize(weights.size());
    cell.weights.resize(weights.size());
    auto slot = static_cast<std::uint32_t>(map_[at] - first);
    std::size_t kept = 0;
    // A row of weight 0 is overwritten by the next, which spares a branch that is hard to predict.
    for (const std::int64_t weight : weights) {
      cell.slots[kept] = slot++;
      cell.weights[kept] = weight;
      kept += weight != 0 ? 1 : 0;
    }
    cell.slots.resize(kept);
    cell.weights.resize(kept);
    return at + weights.size();
  }

  const SumTerm& term_;
  const Store& store_;
  RowMap map_;
  const Groups& groups_;
  unsigned digit_bits_;
  std::vector<std::uint32_t> order_;  // empty if the rows are in order as they stand
  std::vector<std::size_t> batch_starts_;
  bool plain_;  // one group, one weight, and every row has a slot, in order
};

}  // namespace

const Context& check_terms(std::span<const SumTerm> terms, const Groups& groups) {
  const Context& context = terms.front().selection.store->context();
  const std::size_t rows = terms.front().selection.rows.size;
  if (std::max(rows, groups.count) > kMaxRows) {
    throw CapacityError("a sum takes under 2^31 rows and groups; add up partial sums");
  }
  for (const SumTerm& term : terms) {
    context.require_same(term.selection.store->context());
    if (term.selection.rows.size != rows ||
        (term.weights.size() != 1 && term.weights.size() != rows) ||
        (!groups.ids.empty() && groups.ids.size() != rows)) {
      throw std::invalid_argument("the terms, weights and groups of a sum differ in length");
    }
  }
  return context;
}

Store weighted_sums(std::span<const SumTerm> terms, const Groups& groups, Job& job) {
  const Context& context = check_terms(terms, groups);
  for (const SumTerm& term : terms) {
    if (term.selection.store->has_factored()) throw std::invalid_argument("a term is factored");
  }
  const std::size_t rows = terms.front().selection.rows.size;
  Totals totals(context, groups.count);
  if (groups.count == 0) return std::move(totals).finish();

  struct Task {
    std::size_t batch, begin, end;
  };
  const std::size_t group_size = largest_group(groups, rows);
  job.expect(terms.size() * rows);
  for (const SumTerm& term : terms) {
    const Schedule schedule(term, groups, group_size, job);
    const auto starts = schedule.batch_starts();
    // One stretch of rows for each thread, and none smaller than a block.
    const std::size_t stretch =
        std::max((starts.back() + job.threads() - 1) / job.threads(), context.scheme->slots());
    std::vector<Task> tasks;
    for (std::size_t batch = 0; batch + 1 < starts.size(); ++batch) {
      const std::size_t end = starts[batch + 1];
      for (std::size_t at = starts[batch]; at < end; at = tasks.back().end) {
        tasks.push_back({batch, at, schedule.next_block(std::min(at + stretch, end), end)});
      }
    }
    job.advance(rows - starts.back());
    job.parallel_for(tasks.size(), [&](std::size_t i) {
      schedule.run(tasks[i].batch, tasks[i].begin, tasks[i].end, totals, job);
    });
  }
  return std::move(totals).finish();
}

}  // namespace hecache
