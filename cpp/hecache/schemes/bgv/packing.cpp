// The packing of Chen, Dai, Kim and Song, "Efficient Homomorphic Conversion Between (Ring) LWE
// Ciphertexts" (2021), with no extra prime.
//
// The tree. For a power of two h, node (r, h) holds sums r, r + h, r + 2h, ... in coefficients
// 0, h, 2h, ..., with anything in the others. If it has just one sum, it is that ciphertext.
// Otherwise it comes from even = (r, 2h) and odd = (r + h, 2h), with tau(X) = X^(N/h + 1):
//
//   (even + X^h * odd) / 2 + KeySwitch(tau((even - X^h * odd) / 2))
//
// tau keeps the even multiples of h, negates the odd ones, and moves other exponents only among
// themselves. So coefficient 2kh is exactly that of `even`, and coefficient (2k + 1)h is exactly
// coefficient 2kh of `odd`, plus the noise of the switch. Halving is exact, since q is odd. The
// root (0, 1) has the n sums in coefficients 0 to n - 1, after n - 1 switches in ceil(log2 n)
// levels.
//
// All of this is linear, so the tree takes the masks alone, and each sum's c0 is added at the end.
//
// The noise of a switch is the sum of d_k * e_k, over the digits d_k of the mask and the errors e_k
// of the level. The digits, in base B, are rounded at random, after Genise, Micciancio and
// Polyakov, "Building an Efficient Lattice Gadget Toolkit" (2019):
//
// 1. A residue x modulo p becomes y = x or x - p, with mean 0. Each of its digits but the top one
//    is r or r - B for the remainder r, with mean 0 given all before it. By Hoeffding's lemma these
//    are sub-Gaussian steps with parameters p/2 and B/2. The top digit, number D - 1, is y less the
//    others, over B^(D-1), and p <= B^D. So a coefficient's digits are a vector of steps of
//    parameter B/2, times a matrix of norm at most 1 + 1/(B - 1). Call that product g.
// 2. For a clear w, <w, sum of d_k * e_k> is the sum of <w * e_k(1/X), d_k>, and the squared norms
//    of the w * e_k(1/X) add up to at most |w|^2 * S, where S bounds the sum of |e_k(z)|^2 at every
//    root z. Key generation enforces S. So the noise has parameter g * sqrt(S) * |w|, whatever the
//    key, the mask and the earlier switches were.
// 3. The nodes of a level reach disjoint slots of the result, so the squared norms of their shares
//    of w add up to at most |w|^2. Each switch has fresh coins, and so squared parameters add: L
//    levels have the parameter K = g * sqrt(L * S).
// 4. The sums' own noises, with bounds n_i, pass through unchanged and may be fully correlated. The
//    parameter of their combination is at most the sum of |w_i| * n_i, and so at most
//    |w| * sqrt(sum of n_i^2). Step 3 holds given those noises, so squares add once more.
//
// The bound is thus sqrt(sum of n_i^2 + K^2), and for one slot alone sqrt(max n_i^2 + K^2).
#include "hecache/schemes/bgv/packing.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <stdexcept>
#include <utility>
#include <vector>

#include "hecache/base/errors.hpp"
#include "hecache/kernels/kernels.hpp"
#include "hecache/schemes/rlwe/product.hpp"

namespace hecache::bgv {
namespace {

using SumsToPack = std::span<const rlwe::Ciphertext* const>;

// A batch has from this many sums to twice as many, so that their masks stay in the cache.
constexpr std::size_t kSumsInBatch = 16;

// Both halves are transformed, and an empty one is zero.
struct PackingNode {
  Polynomial c0;
  Polynomial c1;
};

// One thread's coins and scratch space.
class Packer {
 public:
  Packer(std::size_t count, const MasksOfBatch& masks, const EvaluationKey& key, Job& job)
      : count_(count), masks_(masks), key_(key), ring_(key.scheme().ring()), job_(job) {}

  // Depth first, so that only one node for each level is alive.
  PackingNode node(std::size_t first, std::size_t stride) {
    if (stride == batches_) batch_ = masks_(first);
    if (first + stride >= count_) return {{}, std::move(batch_.at(first / batches_))};
    const PackingNode even = node(first, 2 * stride);
    return merge(even, node(first + stride, 2 * stride), stride);
  }

  PackingNode merge(const PackingNode& even, const PackingNode& odd, std::size_t stride) {
    job_.advance(1);
    if (even.c1.empty() && odd.c1.empty()) return {};
    const auto& level = key_.level(static_cast<std::size_t>(std::countr_zero(stride)));
    PackingNode out{Polynomial(ring_.limbs(), size_), Polynomial(ring_.limbs(), size_)};
    for (std::size_t i = 0; i < ring_.limbs(); ++i) {
      butterfly(out.c1.limb(i), image_.limb(i), even.c1, odd.c1, i, level);
      if (even.c0.empty() && odd.c0.empty()) {
        std::ranges::fill(out.c0.limb(i), 0);
      } else {
        butterfly(out.c0.limb(i), uniform_, even.c0, odd.c0, i, level);
        kernels::add(out.c0.limb(i), out.c0.limb(i), uniform_, ring_.prime(i));
      }
    }
    cut_image();
    for (std::size_t i = 0; i < ring_.limbs(); ++i) add_switched(out, i, level.limbs[i]);
    return out;
  }

 private:
  // sum = (even + X^h * odd) / 2 and image = tau((even - X^h * odd) / 2), modulo prime i.
  void butterfly(kernels::Residues sum, kernels::Residues image, const Polynomial& even,
                 const Polynomial& odd, std::size_t i, const EvaluationKey::Level& level) {
    if (even.empty() || odd.empty()) work_.wipe();
    const auto limb = [&](const Polynomial& half) -> kernels::ConstResidues {
      return half.empty() ? work_.span() : half.limb(i);
    };
    kernels::half_butterfly(sum, work_, limb(even), limb(odd), level.shift.limb(i), ring_.prime(i));
    level.tau.apply(image, work_);
  }

  // From `image_` to `digits_`, which has a row for each entry of a level.
  void cut_image() {
    std::span<std::int64_t> rows = digits_;
    for (std::size_t i = 0; i < ring_.limbs(); ++i) {
      const Modulus& p = ring_.prime(i);
      const std::size_t length = key_.digits(p) * size_;
      std::ranges::copy(image_.limb(i), work_.begin());
      kernels::inverse(work_, ring_.tables(i));
      sample_uniform(generator_, uniform_, p);
      if (length > size_) generator_.fill(coins_.span());
      kernels::random_digits(rows.first(length), work_, uniform_, coins_, key_.digit_bits(), p);
      rows = rows.subspan(length);
    }
  }

  // Adds each digit times its entry, modulo prime i.
  void add_switched(PackingNode& out, std::size_t i, const StaggeredRows& entries) {
    const Modulus& q = ring_.prime(i);
    std::size_t own = 0;
    for (std::size_t earlier = 0; earlier < i; ++earlier) own += key_.digits(ring_.prime(earlier));
    for (std::size_t k = 0; k < terms_.size(); ++k) {
      // The entries are folded, so that the limb itself stands in for its lowest digit.
      terms_[k] = {k == own ? image_.limb(i) : transformed_[k], entries[2 * k], entries[2 * k + 1]};
      if (k == own) continue;
      kernels::lift(transformed_[k], digits_.span().subspan(k * size_, size_),
                    std::uint64_t{1} << key_.digit_bits(), q);
      kernels::forward(transformed_[k], ring_.tables(i));
    }
    kernels::multiply_add_pairs(out.c0.limb(i), out.c1.limb(i), terms_, q);
  }

  std::size_t count_;
  const MasksOfBatch& masks_;
  const EvaluationKey& key_;
  const Ring& ring_;
  Job& job_;
  std::size_t size_ = ring_.size();
  std::size_t batches_ = packing_batches(count_, job_);
  std::vector<Polynomial> batch_;
  Generator generator_;
  Polynomial image_{ring_.limbs(), size_};  // the mask that is under tau(s)
  Buffer<std::uint64_t> work_{size_};
  Buffer<std::uint64_t> uniform_{size_};
  Buffer<std::uint64_t> coins_{size_};
  std::vector<kernels::PairTerm> terms_{key_.level(0).seeds.size()};
  Buffer<std::int64_t> digits_{terms_.size() * size_};
  StaggeredRows transformed_{terms_.size(), size_};  // those digits, modulo one prime
};

std::size_t packing_subtrees(std::size_t count, const Job& job) {
  return std::bit_floor(std::min(job.threads() == 1 ? 1 : 4 * job.threads(), count));
}

// Threads take whole subtrees, and then the nodes of each level above those.
PackingNode packing_root(std::size_t count, const MasksOfBatch& masks, const EvaluationKey& key,
                         Job& job) {
  std::vector<PackingNode> nodes(packing_subtrees(count, job));
  job.parallel_for(nodes.size(), [&](std::size_t first) {
    nodes[first] = Packer(count, masks, key, job).node(first, nodes.size());
  });
  for (std::size_t stride = nodes.size() / 2; stride > 0; stride /= 2) {
    job.parallel_for(stride, [&](std::size_t first) {
      nodes[first] =
          Packer(count, masks, key, job).merge(nodes[first], nodes[first + stride], stride);
    });
    nodes.resize(stride);
  }
  return std::move(nodes.front());
}

double with_switches(double noise, double switches) {
  return round_up(std::hypot(noise, switches));
}

void set_packed_bounds(rlwe::Ciphertext& packed, SumsToPack sums, const EvaluationKey& key) {
  double largest = 0;
  double together = 0;
  for (const rlwe::Ciphertext* sum : sums) {
    if (sum == nullptr) continue;
    if (!has_room_to_pack(*sum, key)) {
      throw CapacityError("a sum has no room for the noise of packing; keep it as it is");
    }
    packed.bounds.value = std::max(packed.bounds.value, sum->bounds.value);
    largest = std::max(largest, sum->bounds.noise);
    // A square could pass the range of a double.
    together = round_up(std::hypot(together, sum->bounds.noise));
  }
  const double switches = key.packing_noise(sums.size());
  const double limit = key.scheme().limits().noise;
  const double alone = with_switches(largest, switches);
  const double joint = with_switches(together, switches);
  // The joint bound is the better one for later sums, unless it takes much more of the room.
  packed.correlated = joint > limit || joint > std::max(limit / 4, 2 * alone);
  packed.bounds.noise = packed.correlated ? alone : joint;
}

}  // namespace

bool has_room_to_pack(const hecache::Ciphertext& sum, const EvaluationKey& key) {
  const Scheme& scheme = key.scheme();
  return with_switches(sum.bounds.noise, key.packing_noise(scheme.slots())) <=
         scheme.limits().noise;
}

std::size_t packing_batches(std::size_t count, const Job& job) {
  return std::max(packing_subtrees(count, job), std::bit_floor(count / kSumsInBatch));
}

std::unique_ptr<rlwe::Ciphertext> pack_masks(std::size_t count, const MasksOfBatch& masks,
                                             const EvaluationKey& key, Job& job) {
  const Ring& ring = key.scheme().ring();
  if (count == 0 || count > ring.size()) {
    throw std::invalid_argument("a ciphertext packs from one sum to as many as it has slots");
  }
  PackingNode root = packing_root(count, masks, key, job);
  auto packed = key.scheme().blank(0);
  packed->c1 = root.c1.empty() ? ring.zero(ring.size()) : std::move(root.c1);
  packed->c0 = root.c0.empty() ? ring.zero(ring.size()) : std::move(root.c0);
  for (std::size_t i = 0; i < ring.limbs(); ++i) {
    kernels::inverse(packed->c0.limb(i), ring.tables(i));
  }
  packed->trim(count);
  return packed;
}

std::unique_ptr<rlwe::Ciphertext> pack_sums(SumsToPack sums, const EvaluationKey& key, Job& job) {
  const Ring& ring = key.scheme().ring();
  const auto masks = [&](std::size_t first) {
    std::vector<Polynomial> batch;
    for (std::size_t k = first; k < sums.size(); k += packing_batches(sums.size(), job)) {
      Polynomial& mask = batch.emplace_back();
      if (sums[k] != nullptr) mask = rlwe::copy_of(sums[k]->mask(ring, mask));
    }
    return batch;
  };
  auto packed = pack_masks(sums.size(), masks, key, job);
  set_packed_bounds(*packed, sums, key);
  for (std::size_t i = 0; i < ring.limbs(); ++i) {
    const auto limb = packed->c0.limb(i);
    for (std::size_t slot = 0; slot < sums.size(); ++slot) {
      if (sums[slot] == nullptr) continue;
      limb[slot] = ring.prime(i).add(limb[slot], sums[slot]->c0.limb(i)[0]);
    }
  }
  return packed;
}

}  // namespace hecache::bgv
