#include "hecache/schemes/bgv/mask_batches.hpp"

#include <map>
#include <utility>

#include "hecache/schemes/bgv/links.hpp"
#include "hecache/schemes/bgv/mask_sums.hpp"

namespace hecache::bgv {

MaskBatches::MaskBatches(const Ring& ring, const Masks& masks,
                         std::span<const std::uint32_t> batch_of, Job& job)
    : ring_(ring), links_(links_to_leaves(ring, masks, job)) {
  std::vector<std::uint32_t> places;
  places.reserve(batch_of.size());
  for (const std::uint32_t batch : batch_of) {
    if (batch >= batches_.size()) batches_.resize(std::size_t{batch} + 1);
    places.push_back(batches_[batch].size++);
  }

  // Each sum of a table has its own copies of the seeds. Together, they are expanded only once.
  std::map<std::pair<const rlwe::Ciphertext*, Seed>, std::vector<const Link*>> by_source;
  for (const Link& link : links_) {
    const rlwe::Ciphertext* leaf = link.source->leaf.get();
    by_source[{leaf->seed ? nullptr : leaf, leaf->seed.value_or(Seed{})}].push_back(&link);
  }
  for (const auto& [identity, links] : by_source) {
    const rlwe::Ciphertext* source = links.front()->source->leaf.get();
    for (const Link* link : links) {
      const auto slots = link->slots.span();
      const auto targets = link->targets.view();
      const auto weights = link->weights.view();
      for (std::size_t k = 0; k < slots.size(); ++k) {
        Batch& batch = batches_[batch_of[targets[k]]];
        if (batch.runs.empty() || batch.runs.back().source != source) {
          batch.runs.push_back({source, 0});
        }
        ++batch.runs.back().rows;
        batch.slots.push_back(slots[k]);
        batch.targets.push_back(places[targets[k]]);
        batch.weights.push_back(weights[k]);
      }
      job.advance(0);
    }
  }
}

std::vector<Polynomial> MaskBatches::work_out(std::size_t batch, Job& job) const {
  const Batch& own = batches_.at(batch);
  std::vector<MaskRows> rows;
  std::size_t first = 0;
  for (const auto& [source, count] : own.runs) {
    rows.push_back({source, std::span(own.slots).subspan(first, count),
                    std::span(own.targets).subspan(first, count),
                    std::span(own.weights).subspan(first, count)});
    first += count;
  }
  Job alone(1, [&](double /*fraction*/) { job.advance(0); });
  return sum_masks(ring_, rows, own.size, alone);
}

}  // namespace hecache::bgv
