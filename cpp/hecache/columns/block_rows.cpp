#include "hecache/columns/block_rows.hpp"

#include <algorithm>
#include <numeric>
#include <stdexcept>
#include <utility>

namespace hecache {
namespace {

using bgv::Sequence;

// How many rows are dealt out between two looks at the job.
constexpr std::size_t kDealStep = std::size_t{1} << 16U;

// The rows of one block, while they are being filled in.
struct Hand {
  Buffer<std::uint32_t> slots;
  Buffer<std::uint32_t> groups;
  Buffer<std::int64_t> weights;
  std::size_t size = 0;
};

std::size_t most_repeats(std::span<const std::uint32_t> slots, std::size_t count) {
  std::uint32_t disorder = 0;
  for (std::size_t k = 1; k < slots.size(); ++k) disorder |= slots[k - 1] >= slots[k] ? 1U : 0U;
  if (disorder == 0) return 1;
  std::vector<std::uint32_t> times(count);
  std::uint32_t most = 0;
  for (const std::uint32_t slot : slots) most = std::max(most, ++times[slot]);
  return most;
}

class Dealer {
 public:
  Dealer(const SumTerm& term, const Groups& groups)
      : store_(*term.selection.store),
        map_(term.selection.rows),
        ids_(groups.ids),
        weights_(term.weights),
        one_weight_(weights_.size() == 1 ? Sequence<std::int64_t>::of(weights_)
                                         : Sequence<std::int64_t>()) {}

  // For consecutive slots of which every one has a group. Full blocks share one list of slots.
  [[nodiscard]] std::vector<BlockRows> deal_run(Job& job) const {
    std::vector<BlockRows> out;
    for (std::size_t row = 0; row < map_.size; row += out.back().size()) {
      const std::size_t block = store_.block_of(map_[row], out.empty() ? 0 : out.back().block + 1);
      const auto first = static_cast<std::uint32_t>(map_[row] - store_.start(block));
      const std::size_t size = std::min(map_.size - row, store_.blocks()[block]->count - first);
      Hand hand = empty_hand(0, size);
      for (std::size_t k = 0; k < hand.groups.size(); ++k) {
        hand.groups[k] = static_cast<std::uint32_t>(ids_[row + k]);
      }
      if (!hand.weights.empty())
        std::ranges::copy(weights_.subspan(row, size), hand.weights.begin());

      BlockRows rows = finished(block, std::move(hand));
      if (!out.empty() && out.back().size() == size && out.back().slots.span()[0] == first) {
        rows.slots = out.back().slots;
      } else {
        Buffer<std::uint32_t> slots(size);
        std::iota(slots.begin(), slots.end(), first);
        rows.slots = Sequence(std::move(slots));
      }
      out.push_back(std::move(rows));
      job.advance(0);
    }
    return out;
  }

  [[nodiscard]] std::vector<BlockRows> deal(Job& job) const {
    std::vector<Hand> hands(store_.blocks().size());
    for_each_row(job, [&](std::size_t, std::size_t block) { ++hands[block].size; });
    for (Hand& hand : hands) hand = empty_hand(hand.size, hand.size);
    for_each_row(job, [&](std::size_t row, std::size_t block) {
      Hand& hand = hands[block];
      hand.slots[hand.size] = static_cast<std::uint32_t>(map_[row] - store_.start(block));
      if (!ids_.empty()) hand.groups[hand.size] = static_cast<std::uint32_t>(ids_[row]);
      if (weights_.size() != 1) hand.weights[hand.size] = weights_[row];
      ++hand.size;
    });

    std::vector<BlockRows> out;
    for (std::size_t block = 0; block < hands.size(); ++block) {
      if (hands[block].size == 0) continue;
      BlockRows& rows = out.emplace_back(finished(block, std::move(hands[block])));
      rows.repeats = most_repeats(rows.slots.span(), store_.blocks()[block]->count);
    }
    return out;
  }

 private:
  [[nodiscard]] Hand empty_hand(std::size_t slots, std::size_t rows) const {
    return {Buffer<std::uint32_t>(slots), Buffer<std::uint32_t>(ids_.empty() ? 0 : rows),
            Buffer<std::int64_t>(weights_.size() == 1 ? 0 : rows)};
  }

  [[nodiscard]] BlockRows finished(std::size_t block, Hand hand) const {
    const auto differs = [&](std::uint32_t group) { return group != hand.groups[0]; };
    const bool one_group = std::ranges::none_of(hand.groups, differs);
    const std::uint32_t first = hand.groups.empty() ? 0 : hand.groups[0];
    return {block, Sequence(std::move(hand.slots)),
            one_group ? Sequence<std::uint32_t>::constant(first) : Sequence(std::move(hand.groups)),
            weights_.size() == 1 ? one_weight_ : Sequence(std::move(hand.weights))};
  }

  void for_each_row(Job& job, const auto& visit) const {
    std::size_t block = 0;
    for (std::size_t start = 0; start < map_.size; start += kDealStep) {
      for (std::size_t row = start; row < std::min(map_.size, start + kDealStep); ++row) {
        if (map_[row] < 0 || (!ids_.empty() && ids_[row] < 0)) continue;
        block = store_.block_of(map_[row], block);
        visit(row, block);
      }
      job.advance(0);
    }
  }

  const Store& store_;
  RowMap map_;
  std::span<const std::int64_t> ids_;
  std::span<const std::int64_t> weights_;
  Sequence<std::int64_t> one_weight_;
};

}  // namespace

std::vector<BlockRows> rows_by_block(const SumTerm& term, const Groups& groups, Job& job) {
  // Without branches, these loops run at the speed of memory.
  std::uint64_t left_out = 0;
  std::uint64_t past = 0;
  for (const std::int64_t id : groups.ids) {
    const auto word = static_cast<std::uint64_t>(id);
    left_out |= word;
    past |= ~word & (groups.count - 1 - word);
  }
  if (past >> 63U != 0) throw std::invalid_argument("no such group");
  constexpr std::int64_t kLargest = std::int64_t{1} << 32U;
  if (std::ranges::any_of(term.weights, [](auto w) { return w > kLargest || w < -kLargest; })) {
    throw std::invalid_argument("weight too large");
  }
  const Dealer dealer(term, groups);
  const bool is_run = term.selection.rows.listed == nullptr && left_out >> 63U == 0;
  return is_run ? dealer.deal_run(job) : dealer.deal(job);
}

}  // namespace hecache
