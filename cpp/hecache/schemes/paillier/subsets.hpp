#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace hecache::paillier {

// A subset of the ciphertexts in one segment, one bit each.
using Subset = std::uint16_t;
inline constexpr unsigned kMaxSegment = 12;

// One multiplication: the product of a | b, from the products of those two disjoint subsets.
struct Step {
  Subset a;
  Subset b;
};

// The steps that lead from `size` single ciphertexts to the product of each wanted subset. As in Ge
// and Zdonik's Algorithm 3, later products reuse earlier ones; unlike it, none is stored beforehand
// and nothing is divided. No subset takes more steps than it would alone.
std::vector<Step> plan_subsets(std::span<const Subset> wanted, unsigned size);

}  // namespace hecache::paillier
