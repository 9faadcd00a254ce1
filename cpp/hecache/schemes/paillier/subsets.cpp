#include "hecache/schemes/paillier/subsets.hpp"

#include <algorithm>
#include <bit>

namespace hecache::paillier {
namespace {

// NOLINTNEXTLINE(misc-no-recursion): each level takes away a bit.
void reach(unsigned subset, std::vector<bool>& known, std::vector<Step>& steps) {
  if (known[subset]) return;
  // A known part whose rest is known too, or else the largest known part.
  unsigned best = 0;
  for (unsigned part = (subset - 1) & subset; part != 0; part = (part - 1) & subset) {
    if (!known[part]) continue;
    const bool completes = known[subset ^ part];
    if (completes || std::popcount(part) > std::popcount(best)) best = part;
    if (completes) break;
  }
  reach(subset ^ best, known, steps);
  steps.push_back({static_cast<Subset>(best), static_cast<Subset>(subset ^ best)});
  known[subset] = true;
}

}  // namespace

std::vector<Step> plan_subsets(std::span<const Subset> wanted, unsigned size) {
  std::vector<bool> known(std::size_t{1} << size);
  known[0] = true;
  for (unsigned i = 0; i < size; ++i) known[std::size_t{1} << i] = true;
  // Ascending order puts every subset after its own parts.
  std::vector<Subset> order(wanted.begin(), wanted.end());
  std::ranges::sort(order);
  std::vector<Step> steps;
  for (const Subset subset : order) reach(subset, known, steps);
  return steps;
}

}  // namespace hecache::paillier
