#include "hecache/columns/group_weights.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace hecache {

void GroupWeights::add(std::uint32_t group, const WeightVector& vector) {
  if (denominator != vector.denominator && denominator % vector.denominator != 0) {
    const Integer common = common_denominator(denominator, vector.denominator);
    weights.append(std::exchange(weights, {}), common / denominator);
    denominator = common;
  }
  IntegerList own;
  for (const std::int64_t weight : vector.narrow) own.push(weight);
  for (const Integer& weight : vector.wide) own.push(weight);
  weights.append(own, denominator / vector.denominator);
  slots.insert(slots.end(), vector.slots.begin(), vector.slots.end());
  groups.resize(slots.size(), group);
}

void GroupWeights::sort_by_slot() {
  if (std::ranges::is_sorted(slots)) return;
  std::vector<std::uint32_t> next(std::ranges::max(slots) + 2);
  for (const std::uint32_t slot : slots) ++next[slot + 1];
  std::partial_sum(next.begin(), next.end(), next.begin());
  std::vector<std::uint32_t> order(slots.size());
  for (std::uint32_t i = 0; i < slots.size(); ++i) order[next[slots[i]]++] = i;

  GroupWeights sorted{denominator, {}, {}, {}};
  for (const std::uint32_t i : order) {
    sorted.groups.push_back(groups[i]);
    sorted.slots.push_back(slots[i]);
    if (weights.is_narrow()) {
      sorted.weights.push(weights.narrow()[i]);
    } else {
      sorted.weights.push(weights[i]);
    }
  }
  *this = std::move(sorted);
}

}  // namespace hecache
