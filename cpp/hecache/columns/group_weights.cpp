#include "hecache/columns/group_weights.hpp"

#include <algorithm>
#include <numeric>
#include <span>
#include <utility>

namespace hecache {
namespace {

// The positions of the entries, in that order. Most slots have one, so they are counted first.
std::vector<std::uint32_t> by_slot_and_group(std::span<const std::uint32_t> slots,
                                             std::span<const std::uint32_t> groups) {
  std::vector<std::uint32_t> next(std::ranges::max(slots) + 2);
  for (const std::uint32_t slot : slots) ++next[slot + 1];
  std::partial_sum(next.begin(), next.end(), next.begin());
  std::vector<std::uint32_t> order(slots.size());
  for (std::uint32_t i = 0; i < slots.size(); ++i) order[next[slots[i]]++] = i;
  std::size_t start = 0;
  for (const std::size_t end : next) {
    const auto run = std::span(order).first(end).subspan(std::exchange(start, end));
    if (run.size() > 1) std::ranges::sort(run, {}, [&](std::size_t i) { return groups[i]; });
  }
  return order;
}

}  // namespace

void GroupWeights::add(std::uint32_t group, const WeightVector& vector) {
  if (denominator != vector.denominator && denominator % vector.denominator != 0) {
    const Integer common = common_denominator(denominator, vector.denominator);
    weights.append(std::exchange(weights, {}), common / denominator);
    denominator = common;
  }
  IntegerList own(vector.narrow);
  for (const Integer& weight : vector.wide) own.push(weight);
  weights.append(own, denominator / vector.denominator);
  slots.insert(slots.end(), vector.slots.begin(), vector.slots.end());
  groups.resize(slots.size(), group);
}

void GroupWeights::tidy() {
  if (slots.empty()) return;
  std::vector<std::uint32_t> order = by_slot_and_group(slots, groups);
  const auto is_same = [&](std::size_t a, std::size_t b) {
    return slots[a] == slots[b] && groups[a] == groups[b];
  };
  if (std::ranges::adjacent_find(order, is_same) == order.end()) {
    weights = weights.take(order);
  } else {
    IntegerList sums;
    Integer sum;
    for (std::size_t i = 0; i < order.size(); ++i) {
      sum += weights[order[i]];
      if (i + 1 == order.size() || !is_same(order[i], order[i + 1])) {
        sums.push(std::exchange(sum, {}));
      }
    }
    weights = std::move(sums);
    order.resize(order.size() - std::ranges::unique(order, is_same).size());
  }
  for (std::vector<std::uint32_t>* list : {&groups, &slots}) {
    std::vector<std::uint32_t> sorted(order.size());
    std::ranges::transform(order, sorted.begin(), [&](std::size_t i) { return (*list)[i]; });
    *list = std::move(sorted);
  }
}

}  // namespace hecache
