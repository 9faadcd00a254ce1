#include "hecache/threshold/answer.hpp"

#include <algorithm>
#include <cmath>
#include <compare>
#include <unordered_map>
#include <unordered_set>

#include "hecache/schemes/bgv/factored_decryption.hpp"
#include "hecache/schemes/bgv/flooding.hpp"
#include "hecache/schemes/rlwe/noise.hpp"

namespace hecache::threshold {
namespace {

const Polynomial& bodies_of(const Ciphertext& ciphertext) {
  const bgv::Factored* sums = bgv::as_factored(ciphertext);
  return sums != nullptr ? sums->bodies : rlwe::cast(ciphertext).c0;
}

// Calls visit(slot, fraction) for each slot that holds something, and so much of the bounds.
void for_each_held(const Ciphertext& ciphertext, std::size_t count, const auto& visit) {
  if (const bgv::Factored* sums = bgv::as_factored(ciphertext)) {
    const auto shares = sums->shares.view();
    for (std::uint32_t slot = 0; slot < count; ++slot) {
      if (shares[slot] != 0) visit(slot, bgv::fraction_of(shares[slot]));
    }
    return;
  }
  const std::vector<bool>& dropped = rlwe::cast(ciphertext).dropped;
  for (std::uint32_t slot = 0; slot < count; ++slot) {
    if (dropped.empty() || !dropped[slot]) visit(slot, 1.0);
  }
}

// Where the mask of a factored sum comes from.
struct Source {
  // A residue of the slot's c1, which is random, and so the same only in copies of that slot.
  std::uint64_t identity = 0;
  double weight = 0;  // the sum of the weights' magnitudes
  bool is_mixed = false;

  void add(const Source& other, std::int64_t factor) {
    if (factor == 0 || other.weight == 0) return;
    is_mixed |= other.is_mixed || (weight != 0 && identity != other.identity);
    identity = other.identity;
    weight += other.weight * std::abs(static_cast<double>(factor));
  }
};

std::vector<Source> sources_of(const Ring& ring, const bgv::Masks* root) {
  std::unordered_map<const bgv::Masks*, std::vector<Source>> known;
  for (const bgv::Masks* masks : bgv::in_order({&root, 1})) {
    if (masks->leaf) continue;
    std::vector<Source> sources(masks->size);
    for (const bgv::Link& link : masks->links) {
      const auto slots = link.slots.span();
      const auto targets = link.targets.view();
      const auto weights = link.weights.view();
      Polynomial expanded;
      const auto& leaf = link.source->leaf;
      const auto c1 = leaf ? leaf->mask(ring, expanded).limb(0) : kernels::ConstResidues{};
      const Source* sums = leaf ? nullptr : known.at(link.source.get()).data();
      for (std::size_t row = 0; row < slots.size(); ++row) {
        sources[targets[row]].add(sums == nullptr ? Source{c1[slots[row]], 1} : sums[slots[row]],
                                  weights[row]);
      }
    }
    known[masks] = std::move(sources);
  }
  return std::move(known.at(root));
}

}  // namespace

Answer::Answer(const Context& context, std::span<const Store> stores)
    : ring_(dynamic_cast<const bgv::Scheme&>(*context.scheme).ring()) {
  struct Slot {
    std::uint64_t first_residue;
    std::uint32_t entry;
    std::uint32_t slot;
  };
  std::vector<Slot> slots;
  std::vector<const Polynomial*> bodies;
  std::unordered_set<const Block*> seen;
  for (const Store& store : stores) {
    context.require_same(store.context());
    for (const auto& block : store.blocks()) {
      if (!seen.insert(block.get()).second) continue;
      for (const Part& part : block->parts) {
        const auto entry = static_cast<std::uint32_t>(entries_.size());
        entries_.push_back({part.ciphertext.get(), std::vector(block->count, kNone)});
        const auto residues = bodies.emplace_back(&bodies_of(*part.ciphertext))->limb(0);
        noise_ = std::max(noise_, part.ciphertext->bounds.noise);
        for_each_held(*part.ciphertext, block->count, [&](std::uint32_t slot, double) {
          if (slots.size() == kMaxSize) {
            throw CapacityError("an answer can have at most 2^26 coefficients; open it in pieces");
          }
          slots.push_back({residues[slot], entry, slot});
        });
      }
    }
  }

  const auto compare = [&](const Slot& a, const Slot& b) {
    auto order = a.first_residue <=> b.first_residue;
    for (std::size_t i = 1; std::is_eq(order) && i < ring_.limbs(); ++i) {
      order = bodies[a.entry]->limb(i)[a.slot] <=> bodies[b.entry]->limb(i)[b.slot];
    }
    return order;
  };
  std::ranges::sort(slots, [&](const Slot& a, const Slot& b) { return std::is_lt(compare(a, b)); });
  std::uint32_t distinct = 0;
  for (const Slot each : slots) {
    if (distinct == 0 || std::is_neq(compare(slots[distinct - 1], each))) slots[distinct++] = each;
    entries_[each.entry].places[each.slot] = distinct - 1;
  }
  bodies_ = Polynomial(ring_.limbs(), distinct);
  for (std::size_t i = 0; i < bodies_.limbs(); ++i) {
    std::ranges::transform(
        std::span(slots).first(distinct), bodies_.limb(i).begin(),
        [&](const Slot& each) { return bodies[each.entry]->limb(i)[each.slot]; });
  }
}

Digest Answer::digest(Bytes layout) const {
  return hash_of("hecache answer 1", [&](Writer& writer) {
    writer.put<Digest>(sha256(layout));
    ring_.write_polynomial(writer, bodies_, size());
  });
}

SecretPolynomial Answer::products(const SecretPolynomial& factor, Job& job) const {
  std::vector<const bgv::Factored*> factored;
  for (const Entry& entry : entries_) {
    if (const auto* sums = bgv::as_factored(*entry.ciphertext)) factored.push_back(sums);
  }
  std::vector<SecretPolynomial> of_sums = bgv::mask_products(ring_, factor, factored, job);

  SecretPolynomial out(ring_.limbs(), size());
  auto next = of_sums.begin();
  job.expect(entries_.size());
  for (const auto& [ciphertext, places] : entries_) {
    const SecretPolynomial product =
        bgv::as_factored(*ciphertext) != nullptr
            ? std::move(*next++)
            : rlwe::mask_product(ring_, rlwe::cast(*ciphertext), factor, places.size());
    for (std::size_t i = 0; i < out.limbs(); ++i) {
      for (std::size_t slot = 0; slot < places.size(); ++slot) {
        if (places[slot] != kNone) out.limb(i)[places[slot]] = product.limb(i)[slot];
      }
    }
    job.advance(1);
  }
  return out;
}

void find_single_rows(const rlwe::PublicKey& key, const Store& store, std::span<bool> out) {
  // Two rows have at least the square root of 2 times the noise of one.
  constexpr double kBelowTwoRows = 1.2;
  // Only flooding gives this much more, since no slot has room for such weights.
  constexpr auto kFlooded = static_cast<double>(std::uint64_t{1} << bgv::kStatisticalBits);
  key.context().require_same(store.context());
  const Ring& ring = key.scheme().ring();
  const double fresh = rlwe::public_key_noise(ring.size(), key.parties());
  std::ranges::fill(out, false);
  for (const auto& block : store.blocks()) {
    for (const Part& part : block->parts) {
      const Bounds& bounds = part.ciphertext->bounds;
      const bgv::Factored* sums = bgv::as_factored(*part.ciphertext);
      const auto sources =
          sums != nullptr ? sources_of(ring, sums->masks.get()) : std::vector<Source>{};
      for_each_held(*part.ciphertext, block->count, [&](std::uint32_t slot, double fraction) {
        const Source source = sums != nullptr ? sources[slot] : Source{0, 1};
        const double noise = bounds.noise * fraction / fresh;
        out[slot] |=
            noise >= kFlooded || (!source.is_mixed && noise < kBelowTwoRows * source.weight);
      });
    }
    out = out.subspan(block->count);
  }
}

}  // namespace hecache::threshold
