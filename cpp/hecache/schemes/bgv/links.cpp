#include "hecache/schemes/bgv/links.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <numeric>
#include <optional>
#include <unordered_map>
#include <utility>

#include "hecache/base/errors.hpp"
#include "hecache/schemes/bgv/mask_sums.hpp"

namespace hecache::bgv {
namespace {

// What `work_out` may spend on a step in between, beyond the size of its map.
constexpr std::size_t kMaxDetourBytes = std::size_t{1} << 31U;
constexpr std::size_t kRowBytes = 2 * sizeof(std::uint32_t) + sizeof(std::int64_t);

// A sum's value bound is below 2^61 and counts every weight, so only forged data makes these wrap.
std::int64_t wrapping_sum(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) + static_cast<std::uint64_t>(b));
}
std::int64_t wrapping_product(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b));
}

template <class T>
Sequence<T> collapsed(std::span<const T> entries) {
  const bool constant = std::ranges::all_of(entries, [&](T each) { return each == entries[0]; });
  return Sequence<T>::of(constant ? entries.first(1) : entries);
}

// Collects the rows of one link at a time.
class LinkBuilder {
 public:
  void add(std::uint32_t slot, std::uint32_t target, std::int64_t weight) {
    slots_.push_back(slot);
    targets_.push_back(target);
    weights_.push_back(weight);
  }

  // Appends the link, if it has a row. `usual` is shared if the slots are the same as its own.
  void finish(std::shared_ptr<const Masks> source, std::vector<Link>& links,
              const Sequence<std::uint32_t>* usual = nullptr) {
    if (slots_.empty()) return;
    const bool same = usual != nullptr && std::ranges::equal(usual->span(), slots_);
    links.push_back({std::move(source), same ? *usual : Sequence<std::uint32_t>::of(slots_),
                     collapsed<std::uint32_t>(targets_), collapsed<std::int64_t>(weights_)});
    slots_.clear();
    targets_.clear();
    weights_.clear();
  }

 private:
  std::vector<std::uint32_t> slots_;
  std::vector<std::uint32_t> targets_;
  std::vector<std::int64_t> weights_;
};

// Where each number of one source goes, with each target once.
class Uses {
 public:
  struct Use {
    std::uint32_t target;
    std::int64_t weight;
  };

  Uses(std::span<const Link> links, Job& job) : starts_(links.front().source->size + 1) {
    for (const Link& link : links) {
      for (const std::uint32_t slot : link.slots.span()) ++starts_[slot + 1];
    }
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    uses_.resize(starts_.back());
    std::vector<std::size_t> next = starts_;
    for (const Link& link : links) {
      const auto slots = link.slots.span();
      const auto targets = link.targets.view();
      const auto weights = link.weights.view();
      for (std::size_t k = 0; k < slots.size(); ++k) {
        uses_[next[slots[k]]++] = {targets[k], weights[k]};
      }
      job.advance(0);
    }
    merge_repeats(job);
  }

  [[nodiscard]] std::span<const Use> of(std::size_t slot) const {
    return std::span(uses_).subspan(starts_[slot], starts_[slot + 1] - starts_[slot]);
  }
  [[nodiscard]] bool fans_out() const { return fans_out_; }

 private:
  void merge_repeats(Job& job) {
    std::size_t kept = 0;
    for (std::size_t slot = 0; slot + 1 < starts_.size(); ++slot) {
      const auto own = std::span(uses_).subspan(starts_[slot], starts_[slot + 1] - starts_[slot]);
      if (!std::ranges::is_sorted(own, {}, &Use::target)) std::ranges::sort(own, {}, &Use::target);
      starts_[slot] = kept;
      for (const Use use : own) {
        if (kept > starts_[slot] && uses_[kept - 1].target == use.target) {
          uses_[kept - 1].weight = wrapping_sum(uses_[kept - 1].weight, use.weight);
        } else if (use.weight != 0) {
          uses_[kept++] = use;
        }
      }
      fans_out_ |= kept - starts_[slot] > 1;
      if (slot % 65536 == 0 || own.size() > 4096) job.advance(0);
    }
    starts_.back() = kept;
  }

  std::vector<std::size_t> starts_;
  std::vector<Use> uses_;
  bool fans_out_ = false;
};

// The links of `inner`, leading on to where its numbers are used.
std::vector<Link> composed(const Masks& inner, const Uses& uses, Job& job) {
  std::vector<Link> links;
  LinkBuilder builder;
  for (const Link& link : inner.links) {
    const auto slots = link.slots.span();
    const auto targets = link.targets.view();
    const auto weights = link.weights.view();
    for (std::size_t k = 0; k < slots.size(); ++k) {
      if (weights[k] == 0) continue;
      for (const auto [target, weight] : uses.of(targets[k])) {
        builder.add(slots[k], target, wrapping_product(weight, weights[k]));
      }
    }
    builder.finish(link.source, links, &link.slots);
    job.advance(0);
  }
  return links;
}

// Hands the links of each source that is a sum to replace(links), the deepest first, so that a
// source is met once. It returns other links to look at in their place, or nothing to keep them.
std::vector<Link> rewritten(std::vector<Link> links, const auto& replace) {
  std::vector<Link> done;
  std::unordered_map<const Masks*, std::size_t> numbers;
  std::map<std::pair<unsigned, std::size_t>, std::vector<Link>> waiting;
  const auto sort_in = [&](std::vector<Link> more) {
    for (Link& link : more) {
      const Masks* source = link.source.get();
      if (source->leaf) {
        done.push_back(std::move(link));
        continue;
      }
      const std::size_t number = numbers.try_emplace(source, numbers.size()).first->second;
      waiting[{Masks::kMaxDepth - source->depth, number}].push_back(std::move(link));
    }
  };
  sort_in(std::move(links));
  while (!waiting.empty()) {
    std::vector<Link> own = std::move(waiting.extract(waiting.begin()).mapped());
    if (std::optional<std::vector<Link>> others = replace(std::as_const(own))) {
      sort_in(*std::move(others));
    } else {
      std::ranges::move(own, std::back_inserter(done));
    }
  }
  return done;
}

// Works out the numbers of `inner` that are used, and links each to its uses.
// NOLINTNEXTLINE(misc-no-recursion): each level is one less deep.
std::vector<Link> through_worked_out(const Ring& ring, const std::shared_ptr<const Masks>& inner,
                                     const Uses& uses, Job& job) {
  LinkBuilder builder;
  std::vector<std::uint32_t> used;
  for (std::uint32_t slot = 0; slot < inner->size; ++slot) {
    if (uses.of(slot).empty()) continue;
    builder.add(slot, static_cast<std::uint32_t>(used.size()), 1);
    used.push_back(slot);
  }
  std::vector<Link> links;
  builder.finish(inner, links);
  Masks chosen(used.size(), nullptr);
  chosen.links = std::exchange(links, {});
  std::vector<Polynomial> masks = work_out(ring, chosen, job);
  for (std::size_t i = 0; i < used.size(); ++i) {
    if (masks[i].empty()) continue;
    auto leaf = std::make_shared<rlwe::Ciphertext>();
    leaf->c1 = std::move(masks[i]);
    for (const auto [target, weight] : uses.of(used[i])) builder.add(0, target, weight);
    builder.finish(std::make_shared<Masks>(1, std::move(leaf)), links);
  }
  return links;
}

// Links to leaves, or nearer to them, by the way that takes less memory.
// NOLINTNEXTLINE(misc-no-recursion)
std::vector<Link> expanded(const Ring& ring, std::span<const Link> links, Job& job) {
  const std::shared_ptr<const Masks>& inner = links.front().source;
  const Uses uses(links, job);
  if (!uses.fans_out()) return composed(*inner, uses, job);

  std::size_t rows = 0;
  std::size_t composed_rows = 0;
  for (const Link& link : inner->links) {
    rows += link.rows();
    const auto targets = link.targets.view();
    for (std::size_t k = 0; k < link.rows(); ++k) composed_rows += uses.of(targets[k]).size();
  }
  std::size_t used = 0;
  for (std::size_t slot = 0; slot < inner->size; ++slot) used += uses.of(slot).empty() ? 0U : 1U;
  const std::size_t by_rows = composed_rows * kRowBytes;
  const std::size_t by_masks = used * ring.limbs() * ring.size() * sizeof(std::uint64_t);
  if (std::min(by_rows, by_masks) > kMaxDetourBytes + rows * kRowBytes) {
    throw CapacityError(
        "these sums of sums share too many rows to be given a ciphertext each; have the key "
        "holder repack the inner sums with .he.repack(key)");
  }
  return by_rows <= by_masks ? composed(*inner, uses, job)
                             : through_worked_out(ring, inner, uses, job);
}

}  // namespace

void apply(const Link& link, kernels::ConstResidues from, kernels::Residues to,
           const Modulus& modulus) {
  // A copy, which a store to `to` cannot change.
  const Modulus q = modulus;
  const auto slots = link.slots.span();
  const auto targets = link.targets.view();
  const auto weights = link.weights.view();
  if (!link.weights.is_constant()) {
    for (std::size_t k = 0; k < slots.size(); ++k) {
      // A product is below 2^63 * q in magnitude, so this start keeps the total positive.
      const Int128 start = (Int128{q.value()} << 63U) + to[targets[k]];
      const Int128 product = Int128{weights[k]} * static_cast<std::int64_t>(from[slots[k]]);
      to[targets[k]] = q.reduce(static_cast<Uint128>(start + product));
    }
  } else if (weights[0] != 1) {
    const std::uint64_t weight = q.lift(weights[0]);
    for (std::size_t k = 0; k < slots.size(); ++k) {
      to[targets[k]] = q.reduce(Uint128{weight} * from[slots[k]] + to[targets[k]]);
    }
  } else {
    for (std::size_t k = 0; k < slots.size(); ++k) {
      to[targets[k]] = q.add(to[targets[k]], from[slots[k]]);
    }
  }
}

std::vector<Link> flattened(std::vector<Link> links, Job& job) {
  return rewritten(std::move(links), [&](std::span<const Link> own) {
    const Uses uses(own, job);
    return uses.fans_out() ? std::nullopt : std::optional(composed(*own.front().source, uses, job));
  });
}

// NOLINTNEXTLINE(misc-no-recursion)
std::vector<Link> links_to_leaves(const Ring& ring, const Masks& masks, Job& job) {
  // NOLINTNEXTLINE(misc-no-recursion)
  return rewritten(masks.links, [&](std::span<const Link> own) {
    return std::optional(expanded(ring, own, job));
  });
}

// NOLINTNEXTLINE(misc-no-recursion)
std::vector<Polynomial> work_out(const Ring& ring, const Masks& masks, Job& job) {
  const std::vector<Link> links = links_to_leaves(ring, masks, job);
  std::vector<MaskRows> rows;
  std::vector<std::vector<std::uint32_t>> repeated_targets;
  for (const Link& link : links) {
    std::span<const std::uint32_t> targets = link.targets.span();
    if (targets.size() != link.rows()) {
      targets = repeated_targets.emplace_back(link.rows(), targets[0]);
    }
    rows.push_back({link.source->leaf.get(), link.slots.span(), targets, link.weights.span()});
  }
  return sum_masks(ring, rows, masks.size, job);
}

}  // namespace hecache::bgv
