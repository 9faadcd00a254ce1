#include "hecache/columns/forms.hpp"

#include <utility>
#include <vector>

#include "hecache/columns/tally.hpp"
#include "hecache/schemes/bgv/links.hpp"
#include "hecache/schemes/bgv/mask_format.hpp"

namespace hecache {
namespace {

// Around a block's ciphertexts and around each of them, as wire/column_format.cpp writes them.
constexpr std::size_t kBlockBytes = sizeof(std::uint32_t) + sizeof(std::uint16_t);
constexpr std::size_t kPartBytes = sizeof(std::uint16_t) + sizeof(Bounds);

std::size_t explicit_sum_bytes(const Ring& ring) {
  std::size_t bytes = kPartBytes + 1;
  for (std::size_t i = 0; i < ring.limbs(); ++i) {
    const unsigned bits = ring.prime(i).bits();
    bytes += kernels::packed_size(1, bits) + kernels::packed_size(ring.size(), bits);
  }
  return bytes;
}

Store explicit_sums(const Context& context, const Block& block, Job& job) {
  const auto& scheme = dynamic_cast<const bgv::Scheme&>(*context.scheme);
  const Ring& ring = scheme.ring();
  Totals totals(context, block.count);
  job.expect(block.parts.size());
  for (const auto& [ciphertext, shift] : block.parts) {
    const bgv::Factored& sums = *bgv::as_factored(*ciphertext);
    std::vector<Polynomial> masks = bgv::work_out(ring, *sums.masks, job);
    for (std::size_t group = 0; group < block.count; ++group) {
      const double share = bgv::fraction_of(sums.shares.view()[group]);
      if (share == 0) continue;
      auto sum = scheme.blank(sums.bounds.noise * share);
      sum->bounds.value = sums.bounds.value * share;
      sum->c0 = Polynomial(ring.limbs(), 1);
      for (std::size_t i = 0; i < ring.limbs(); ++i)
        sum->c0.limb(i)[0] = sums.bodies.limb(i)[group];
      sum->c1 = masks[group].empty() ? ring.zero(ring.size()) : std::move(masks[group]);
      totals.add(group, {std::move(sum), shift});
    }
    job.advance(1);
  }
  return std::move(totals).finish();
}

}  // namespace

FormSizes form_sizes(const Store& store) {
  FormSizes sizes;
  for (const auto& block : store.blocks()) {
    const std::vector<const bgv::Factored*> parts = factored_parts(*block);
    if (parts.empty()) continue;
    const auto& scheme = dynamic_cast<const bgv::Scheme&>(store.scheme());
    Writer counter;
    bgv::write_factored(counter, scheme, parts);
    sizes.factored +=
        sizeof(std::uint32_t) + kBlockBytes + parts.size() * kPartBytes + counter.size();
    sizes.explicit_form += block->count * kBlockBytes;
    for (const bgv::Factored* part : parts) {
      sizes.explicit_form += part->occupied() * explicit_sum_bytes(scheme.ring());
    }
  }
  return sizes;
}

Store explicit_form(const Store& store, Job& job) {
  std::vector<std::shared_ptr<const Block>> blocks;
  for (const auto& block : store.blocks()) {
    if (!is_factored(*block)) {
      blocks.push_back(block);
      continue;
    }
    const Store sums = explicit_sums(store.context(), *block, job);
    blocks.insert(blocks.end(), sums.blocks().begin(), sums.blocks().end());
  }
  return {store.context(), std::move(blocks)};
}

}  // namespace hecache
