// A clear map from the slots of one block to any number of groups.
#pragma once

#include <cstdint>
#include <vector>

#include "hecache/columns/integer_list.hpp"
#include "hecache/columns/weight_vector.hpp"

namespace hecache {

// Entry i adds slots[i] to groups[i], times weights[i] / denominator. A pair may repeat.
struct GroupWeights {
  static constexpr std::uint32_t kMaxGroup = (1U << 31U) - 1;

  Integer denominator = 1;
  std::vector<std::uint32_t> groups;
  std::vector<std::uint32_t> slots;  // below Scale::kMaxCount
  IntegerList weights;

  void add(std::uint32_t group, const WeightVector& vector);
  // Sorts by slot, because a factored sum stores slots that follow one another at a bit each, and
  // leaves each pair once.
  void tidy();
};

}  // namespace hecache
