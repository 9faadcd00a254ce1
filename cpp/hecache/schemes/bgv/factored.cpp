#include "hecache/schemes/bgv/factored.hpp"

#include <map>
#include <unordered_set>

#include "hecache/base/errors.hpp"

namespace hecache::bgv {

Masks::Masks(std::size_t count, std::vector<Link> sums)
    : size(count), links(std::move(sums)), depth(1) {
  for (const Link& link : links) depth = std::max(depth, link.source->depth + 1);
  if (depth > kMaxDepth) {
    throw CapacityError(
        "the result is a sum of sums more than 64 levels deep; have the key holder repack an "
        "earlier result with .he.repack(key)");
  }
}

std::vector<const Masks*> in_order(std::span<const Masks* const> roots) {
  std::vector<const Masks*> found;
  std::unordered_set<const Masks*> seen;
  const auto visit = [&](const Masks* masks) {
    if (seen.insert(masks).second) found.push_back(masks);
  };
  std::ranges::for_each(roots, visit);
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows meanwhile.
  for (std::size_t i = 0; i < found.size(); ++i) {
    for (const Link& link : found[i]->links) visit(link.source.get());
  }
  // Within a depth they stay in the order found, so that equal sums are stored alike.
  std::map<unsigned, std::vector<const Masks*>> by_depth;
  for (const Masks* masks : found) by_depth[masks->depth].push_back(masks);
  found.clear();
  for (const auto& [depth, level] : by_depth) found.insert(found.end(), level.begin(), level.end());
  return found;
}

Share share_of(double fraction) {
  if (fraction == 0) return 0;
  // The margin covers the rounding to a float, and that of any product with the share.
  const auto raised = static_cast<float>(std::clamp(fraction * (1 + 0x1p-20), 0x1p-30, 1.0));
  return static_cast<Share>((std::bit_cast<std::uint32_t>(raised) + 0xffffU) >> 16U);
}

std::size_t Factored::occupied() const {
  const auto empty = static_cast<std::size_t>(std::ranges::count(shares.span(), 0));
  return size() - (shares.is_constant() ? empty * size() : empty);
}

std::size_t memory_of(std::span<const Masks* const> roots) {
  std::size_t total = 0;
  std::unordered_set<const void*> seen;
  const auto count = [&](const void* identity, std::size_t bytes) {
    if (seen.insert(identity).second) total += bytes;
  };
  for (const Masks* masks : in_order(roots)) {
    total += sizeof(Masks) + masks->links.size() * sizeof(Link);
    if (masks->leaf) count(masks->leaf.get(), masks->leaf->memory());
    for (const Link& link : masks->links) {
      count(link.slots.identity(), link.slots.span().size_bytes());
      count(link.targets.identity(), link.targets.span().size_bytes());
      count(link.weights.identity(), link.weights.span().size_bytes());
    }
  }
  return total;
}

}  // namespace hecache::bgv
