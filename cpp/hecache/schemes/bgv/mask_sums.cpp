#include "hecache/schemes/bgv/mask_sums.hpp"

#include <algorithm>
#include <map>

#include "hecache/kernels/kernels.hpp"

namespace hecache::bgv {

std::vector<Polynomial> sum_masks(const Ring& ring, std::span<const MaskRows> rows,
                                  std::size_t count, Job& job) {
  std::vector<Polynomial> sums(count);
  Buffer<std::uint64_t> limb(ring.size());
  for (const MaskRows& each : rows) {
    Polynomial expanded;
    const Polynomial& c1 = each.source->mask(ring, expanded);
    std::map<std::uint32_t, std::vector<std::size_t>> cells;
    for (std::size_t k = 0; k < each.slots.size(); ++k) cells[each.targets[k]].push_back(k);
    for (const auto& [target, members] : cells) {
      if (sums[target].empty()) sums[target] = ring.zero(ring.size());
      for (std::size_t i = 0; i < ring.limbs(); ++i) {
        const Modulus& q = ring.prime(i);
        limb.wipe();
        for (const std::size_t k : members) {
          const std::uint64_t weight = q.lift(each.weights[each.weights.size() == 1 ? 0 : k]);
          std::uint64_t& entry = limb[(ring.size() - each.slots[k]) & (ring.size() - 1)];
          entry = each.slots[k] == 0 ? q.add(entry, weight) : q.subtract(entry, weight);
        }
        kernels::forward(limb, ring.tables(i));
        kernels::multiply_add(sums[target].limb(i), c1.limb(i), limb, q);
      }
      job.advance(0);
    }
  }
  return sums;
}

}  // namespace hecache::bgv
