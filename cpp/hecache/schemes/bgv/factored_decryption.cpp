#include "hecache/schemes/bgv/factored_decryption.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "hecache/schemes/bgv/bgv.hpp"
#include "hecache/schemes/bgv/links.hpp"
#include "hecache/schemes/rlwe/keys.hpp"

namespace hecache::bgv {
namespace {

// The product of each mask with a secret factor, for masks that are sums.
class Products {
 public:
  Products(const SecretPolynomial& factor, const Ring& ring, Job& job)
      : factor_(factor), ring_(ring), job_(job) {}

  // For masks of one depth, once those of their sources are known.
  void compute(std::span<const Masks* const> level) {
    std::vector<Edge> edges;
    std::unordered_map<const void*, std::size_t> numbers;
    for (std::size_t i = 0; i < level.size(); ++i) {
      for (const Link& link : level[i]->links) {
        edges.push_back(
            {numbers.try_emplace(link.source.get(), numbers.size()).first->second, i, &link});
      }
    }
    std::ranges::sort(edges, {}, &Edge::source);
    job_.expect(edges.size());

    // Each thread has totals of its own, which a few edges would not repay.
    const std::size_t tasks = std::clamp<std::size_t>(edges.size() / 16, 1, job_.threads());
    std::vector<std::vector<SecretPolynomial>> totals(tasks);
    job_.parallel_for(tasks, [&](std::size_t task) {
      for (const Masks* masks : level) totals[task].emplace_back(ring_.limbs(), masks->size);
      for (SecretPolynomial& total : totals[task]) total.set_zero();
      const std::size_t first = edges.size() * task / tasks;
      add(std::span(edges).subspan(first, edges.size() * (task + 1) / tasks - first), totals[task]);
    });
    for (std::size_t i = 0; i < level.size(); ++i) {
      SecretPolynomial& total = known_[level[i]] = std::move(totals[0][i]);
      for (std::size_t task = 1; task < tasks; ++task) {
        for (std::size_t limb = 0; limb < ring_.limbs(); ++limb) {
          kernels::add(total.limb(limb), total.limb(limb), totals[task][i].limb(limb),
                       ring_.prime(limb));
        }
      }
    }
  }

  [[nodiscard]] const SecretPolynomial& of(const Masks& masks) const { return known_.at(&masks); }

 private:
  struct Edge {
    std::size_t source;
    std::size_t total;
    const Link* link;
  };

  // The edges of one source are neighbours.
  void add(std::span<const Edge> edges, std::span<SecretPolynomial> totals) const {
    const Masks* open = nullptr;
    SecretPolynomial of_leaf;
    for (const Edge& edge : edges) {
      const Masks& source = *edge.link->source;
      if (source.leaf && std::exchange(open, &source) != &source) {
        of_leaf = rlwe::mask_product(ring_, *source.leaf, factor_, source.size);
      }
      const SecretPolynomial& from = source.leaf ? of_leaf : of(source);
      for (std::size_t i = 0; i < ring_.limbs(); ++i) {
        apply(*edge.link, from.limb(i), totals[edge.total].limb(i), ring_.prime(i));
      }
      job_.advance(1);
    }
  }

  const SecretPolynomial& factor_;
  const Ring& ring_;
  Job& job_;
  std::unordered_map<const Masks*, SecretPolynomial> known_;
};

}  // namespace

std::vector<SecretPolynomial> mask_products(const Ring& ring, const SecretPolynomial& factor,
                                            std::span<const Factored* const> ciphertexts,
                                            Job& job) {
  std::vector<const Masks*> roots;
  for (const Factored* each : ciphertexts) roots.push_back(each->masks.get());

  Products products(factor, ring, job);
  const std::vector<const Masks*> all = in_order(roots);
  for (auto first = std::ranges::upper_bound(all, 0U, {}, &Masks::depth); first != all.end();) {
    const auto last = std::ranges::upper_bound(all, (*first)->depth, {}, &Masks::depth);
    products.compute({std::exchange(first, last), last});
  }
  std::vector<SecretPolynomial> out;
  out.reserve(roots.size());
  for (const Masks* masks : roots) out.push_back(products.of(*masks));
  return out;
}

std::vector<Buffer<std::int64_t>> decrypt(const SecretKey& key,
                                          std::span<const Factored* const> ciphertexts, Job& job) {
  std::vector<Buffer<std::int64_t>> numbers;
  const auto* own = dynamic_cast<const rlwe::SecretKey*>(&key);
  if (own == nullptr) {
    for (const Factored* each : ciphertexts) {
      key.decrypt(*each, numbers.emplace_back(each->size()).span());
    }
    return numbers;
  }
  const auto& scheme = dynamic_cast<const Scheme&>(*key.context().scheme);
  const Ring& ring = scheme.ring();
  std::vector<SecretPolynomial> products = mask_products(ring, own->negated(), ciphertexts, job);
  for (const Factored* each : ciphertexts) {
    SecretPolynomial phase = std::move(products[numbers.size()]);
    for (std::size_t i = 0; i < ring.limbs(); ++i) {
      kernels::subtract(phase.limb(i), each->bodies.limb(i), phase.limb(i), ring.prime(i));
    }
    rlwe::Ciphertext bounded;
    bounded.bounds = each->bounds;
    scheme.decode(bounded, phase, numbers.emplace_back(each->size()).span());
    job.advance(0);
  }
  return numbers;
}

}  // namespace hecache::bgv
