#include "hecache/columns/group_sums.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <utility>

#include "hecache/base/errors.hpp"
#include "hecache/columns/factored_sum.hpp"
#include "hecache/columns/forms.hpp"

namespace hecache {
namespace {

// What a row of a batch takes beside its weight, and a clear offset beside its digits.
constexpr std::size_t kBatchRowBytes = 32;
constexpr std::size_t kOffsetBytes = 96;
// What planning takes for a ciphertext, and for each of its rows, with each digit of the weights.
constexpr std::size_t kPlanBytes = 256;
constexpr std::size_t kPlanRowBytes = 24;

void require_group_memory(std::size_t bytes) {
  if (bytes > StreamingGroupSums::kMaxMemory) {
    throw CapacityError("the sums would take more than " +
                        std::to_string(StreamingGroupSums::kMaxMemory >> 20U) +
                        " MiB; sum fewer blocks or fewer groups at a time");
  }
}

// Rows of blocks, with their groups and their weights.
class BatchRows {
 public:
  void add(std::shared_ptr<const Block> block, std::span<const std::uint32_t> slots,
           std::span<const std::uint32_t> groups, const IntegerList& weights,
           const Integer& factor) {
    plan_bytes_ += block->parts.size() * (kPlanBytes + kPlanRowBytes * slots.size());
    require_group_memory(plan_bytes_);
    const auto [start, is_new] = starts_.try_emplace(block.get(), size_);
    if (is_new) {
      size_ += static_cast<std::int64_t>(block->count);
      blocks_.push_back(std::move(block));
    }
    for (const std::uint32_t slot : slots) slots_.push_back(start->second + slot);
    for (const std::uint32_t group : groups) groups_.push_back(number_of(group));
    weights_.append(weights, factor);
  }

  // Sums from before, each for its own group.
  void add(const GroupSums::Term& sums) {
    std::span<const std::uint32_t> rest = sums.groups;
    for (const auto& block : sums.store.blocks()) {
      std::vector<std::uint32_t> slots(block->count);
      std::iota(slots.begin(), slots.end(), 0U);
      const IntegerList ones(std::vector<std::int64_t>(block->count, 1));
      add(block, slots, rest.first(block->count), ones, 1);
      rest = rest.subspan(block->count);
    }
  }

  void sum_into(GroupSums::Term& sums) && {
    sums.groups = sort_groups();
    const Store store(sums.store.context(), std::move(blocks_));
    std::vector<std::vector<std::int64_t>> digits(
        std::max<std::size_t>((weights_.bits() + 31) / 32, 1));
    require_group_memory(plan_bytes_ * digits.size());
    std::vector<SumTerm> terms;
    for (unsigned k = 0; k < digits.size(); ++k) {
      digits[k] = weights_.digits(k);
      // One weight for all the rows is stored once.
      if (std::ranges::adjacent_find(digits[k], std::not_equal_to()) == digits[k].end()) {
        digits[k].resize(1);
      }
      terms.push_back({{&store, {slots_.data(), 0, slots_.size()}}, digits[k], 32 * k});
    }
    Job job;
    sums.store = factored_sums_within(terms, {groups_, sums.groups.size()},
                                      StreamingGroupSums::kMaxMemory, job);
    const FormSizes sizes = form_sizes(sums.store);
    if (sizes.explicit_form > sizes.factored) return;
    // In memory a residue takes a whole word.
    require_group_memory(2 * sizes.explicit_form);
    sums.store = explicit_form(sums.store, job);
  }

 private:
  std::uint32_t number_of(std::uint32_t group) {
    return numbers_.try_emplace(group, static_cast<std::uint32_t>(numbers_.size())).first->second;
  }

  // Returns the distinct groups in order, and numbers them that way.
  std::vector<std::uint32_t> sort_groups() {
    std::vector<std::pair<std::uint32_t, std::uint32_t>> sorted(numbers_.begin(), numbers_.end());
    std::ranges::sort(sorted);
    std::vector<std::uint32_t> distinct(sorted.size());
    std::vector<std::uint32_t> renumbered(sorted.size());
    for (std::uint32_t i = 0; i < sorted.size(); ++i) {
      distinct[i] = sorted[i].first;
      renumbered[sorted[i].second] = i;
    }
    for (std::int64_t& number : groups_) number = renumbered[static_cast<std::size_t>(number)];
    return distinct;
  }

  std::vector<std::shared_ptr<const Block>> blocks_;
  std::unordered_map<const Block*, std::int64_t> starts_;
  std::int64_t size_ = 0;
  std::vector<std::int64_t> slots_;
  std::vector<std::int64_t> groups_;  // by their numbers
  // Groups are numbered as they come.
  std::unordered_map<std::uint32_t, std::uint32_t> numbers_;
  IntegerList weights_;
  std::size_t plan_bytes_ = 0;
};

}  // namespace

void StreamingGroupSums::add(std::shared_ptr<const Numbers> numbers, GroupWeights weights) {
  join_context(context_, numbers->context);
  if (context_.scheme && !can_factor(*context_.scheme)) {
    throw std::invalid_argument("only BGV has factored sums; use he_weighted_sum for each group");
  }
  const Scale& scale = numbers->scale;
  if (!weights.slots.empty()) require_slot(scale, std::ranges::max(weights.slots));
  Integer denominator = short_product(scale.denominator, weights.denominator);
  add_offsets(scale.offset, denominator, weights);
  if (weights.slots.empty() || numbers->blocks.empty()) return;

  for (const Block& block : numbers->blocks) {
    waiting_memory_ += weights.slots.size() * kBatchRowBytes + weights.weights.memory();
    // A seed counts as what it stands for, so that batches are alike under either key.
    waiting_memory_ += block.parts.size() * context_.scheme->ciphertext_memory(block.count);
  }
  require_room();
  batch_.push_back({std::move(numbers), std::move(weights), std::move(denominator)});
  if (waiting_memory_ >= batch_memory_) add_batch();
}

void StreamingGroupSums::add_offsets(const Integer& offset, const Integer& denominator,
                                     const GroupWeights& weights) {
  if (denominator_ % denominator != 0) {
    const Integer factor = common_denominator(denominator_, denominator) / denominator_;
    offset_bits_ += factor.bits();
    require_room();
    for (auto& entry : offsets_) entry.second = short_product(entry.second, factor);
    denominator_ = denominator_ * factor;
  }
  if (offset == 0) return;
  const Integer each = short_product(offset, denominator_ / denominator);
  for (std::size_t i = 0; i < weights.groups.size(); ++i) {
    Integer& sum = offsets_[weights.groups[i]];
    sum.add_product(each, weights.weights[i]);
    require_short(sum);
    offset_bits_ = std::max(offset_bits_, sum.bits());
    require_room();
  }
}

void StreamingGroupSums::require_room() const {
  const std::size_t offset_memory = offsets_.size() * (kOffsetBytes + offset_bits_ / 8);
  require_group_memory(offset_memory + waiting_memory_ + lane_memory_);
}

// What all the multipliers of the batch share stays in the clear. The rest goes into the weights,
// so that a group has one sum, and not one for each scale.
StreamingGroupSums::Lane& StreamingGroupSums::lane_for_batch() {
  Integer denominator = 1;
  for (const Waiting& each : batch_) {
    denominator = common_denominator(denominator, each.denominator);
  }
  Integer shared;
  for (const Waiting& each : batch_) {
    for (const Integer& multiplier : each.numbers->scale.multipliers) {
      shared = gcd(shared, short_product(multiplier, denominator / each.denominator));
    }
  }
  for (Lane& lane : lanes_) {
    if (lane.denominator == denominator && lane.term.multiplier == shared) return lane;
  }
  require_few_terms(lanes_.size() + 1);
  return lanes_.emplace_back(Lane{denominator, {shared, {}, {context_, {}}}});
}

void StreamingGroupSums::add_batch() {
  Lane& lane = lane_for_batch();
  BatchRows rows;
  rows.add(lane.term);
  for (const auto& [numbers, weights, denominator] : std::exchange(batch_, {})) {
    for (std::size_t k = 0; k < numbers->blocks.size(); ++k) {
      const Integer multiplier = numbers->scale.multipliers[k] * (lane.denominator / denominator);
      rows.add({numbers, &numbers->blocks[k]}, weights.slots, weights.groups, weights.weights,
               multiplier / lane.term.multiplier);
    }
  }
  std::move(rows).sum_into(lane.term);
  waiting_memory_ = 0;
  lane_memory_ = 0;
  for (const Lane& each : lanes_) lane_memory_ += each.term.store.summarize().memory;
  require_room();
}

GroupSums StreamingGroupSums::finish() && {
  if (has_batch()) add_batch();
  GroupSums sums{context_, denominator_, {}, {}, {}};
  for (auto& [group, offset] : offsets_) {
    if (offset == 0) continue;
    sums.offset_groups.push_back(group);
    sums.offsets.push(std::move(offset));
  }
  for (auto& [denominator, term] : lanes_) {
    term.multiplier = short_product(term.multiplier, denominator_ / denominator);
    sums.terms.push_back(std::move(term));
  }
  return sums;
}

}  // namespace hecache
