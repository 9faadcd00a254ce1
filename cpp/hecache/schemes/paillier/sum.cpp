// Weighted sums by Ge and Zdonik's three algorithms.
//
// 1. A block whose values all have one weight goes whole into a ciphertext that stands for the
//    total of its slots.
// 2. Otherwise each slot has a ciphertext of its own, which takes the block raised to that slot's
//    weight. Its other slots fill with sums that nobody wants, but within the same bound.
// 3. Those ciphertexts all multiply subsets of the same blocks, so they share the subsets'
// products,
//    a segment of blocks at a time. With segments of one block this is Algorithm 2.
//
// Each bit of the weights has its own product until the end, so Algorithm 3 serves any weights.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <map>
#include <optional>
#include <stdexcept>
#include <vector>

#include "hecache/schemes/paillier/experiment.hpp"
#include "hecache/schemes/paillier/paillier.hpp"
#include "hecache/schemes/paillier/subsets.hpp"

namespace hecache::paillier {
namespace {

// Blocks wait in batches of this many, which most segment sizes divide.
constexpr unsigned kBatch = 60;
constexpr unsigned kLargestChosenSegment = 10;

struct Block final : Operand {
  explicit Block(const Ciphertext& source) : ciphertext(source) {}
  const Ciphertext& ciphertext;
};

// Empty until it has a factor, which saves multiplying by 1.
using Product = std::optional<Integer>;

// The blocks whose weights have one sign and a certain bit set.
struct Plane {
  Product product;
  std::uint64_t waiting = 0;  // the blocks of the batch that it still lacks, one bit each
};

// What becomes one ciphertext of the sum.
struct Lane {
  std::vector<Plane> positive;  // by bit
  std::vector<Plane> negative;
  double bound = 0;
};

class Sum final : public Accumulator {
 public:
  explicit Sum(const Cryptosystem& system) : system_(system), experiment_(Experiment::running()) {
    if (!experiment_) return;
    algorithm_ = experiment_->algorithm;
    segment_ = algorithm_ == Algorithm::kSlotBySlot ? 1 : experiment_->segment;
  }

  void add(Operand& operand, const Weights& weights) override {
    const Ciphertext& block = static_cast<Block&>(operand).ciphertext;
    const double bound = block.bounds.value;
    if (block.count == 1) {
      enter(block.selector, weights.values[0], bound);
    } else if (takes_whole(block, weights)) {
      enter(kTotal, weights.values[0], bound * static_cast<double>(block.count));
    } else {
      for (std::size_t k = 0; k < weights.slots.size(); ++k) {
        enter(static_cast<Selector>(weights.slots[k]), weights.values[k], bound);
      }
    }
    batch_.push_back(&block.residue);
    if (batch_.size() == kBatch - kBatch % std::max(segment_, 1U)) multiply_batch();
  }

  std::vector<std::unique_ptr<hecache::Ciphertext>> finish(const Bounds& bounds) override {
    multiply_batch();
    std::vector<std::unique_ptr<hecache::Ciphertext>> parts;
    for (const auto& [selector, lane] : lanes_) {
      Product product = combine(lane.positive);
      if (const Product divisor = combine(lane.negative)) {
        include(product, system_.power(*divisor, -1));
      }
      if (!product) continue;
      auto part = std::make_unique<Ciphertext>(*std::move(product));
      part->selector = selector;
      part->bounds.value = std::min(lane.bound, bounds.value);
      parts.push_back(std::move(part));
    }
    return parts;
  }

 private:
  [[nodiscard]] bool takes_whole(const Ciphertext& block, const Weights& weights) const {
    if (algorithm_ == Algorithm::kSlotBySlot || algorithm_ == Algorithm::kSubsets) return false;
    const bool even =
        std::cmp_equal(std::ranges::count(weights.values, weights.values[0]), block.count);
    if (!even && algorithm_ == Algorithm::kWholeBlocks) {
      throw std::invalid_argument(
          "Algorithm 1 needs one weight for all the rows of a block; use Algorithm 2 or 3");
    }
    return even;
  }

  // For the block that is about to join the batch.
  void enter(Selector selector, std::int64_t weight, double bound) {
    Lane& lane = lanes_[selector];
    auto bits = static_cast<std::uint64_t>(std::abs(weight));
    lane.bound = round_up(lane.bound + bound * static_cast<double>(bits));
    std::vector<Plane>& planes = weight < 0 ? lane.negative : lane.positive;
    planes.resize(std::max(planes.size(), static_cast<std::size_t>(std::bit_width(bits))));
    for (; bits != 0; bits &= bits - 1) {
      planes[static_cast<std::size_t>(std::countr_zero(bits))].waiting |= 1ULL << batch_.size();
    }
  }

  void multiply_batch() {
    std::vector<Plane*> planes;
    for (auto& [selector, lane] : lanes_) {
      for (auto* side : {&lane.positive, &lane.negative}) {
        for (Plane& plane : *side) {
          if (plane.waiting != 0) planes.push_back(&plane);
        }
      }
    }
    const unsigned size = segment_ != 0 ? segment_ : cheapest_segment(planes);
    for (std::size_t first = 0; first < batch_.size(); first += size) {
      multiply_segment(planes, first, size);
    }
    for (Plane* plane : planes) plane->waiting = 0;
    batch_.clear();
  }

  static std::vector<Subset> subsets(std::span<Plane* const> planes, std::size_t first,
                                     unsigned size) {
    std::vector<Subset> wanted;
    wanted.reserve(planes.size());
    for (const Plane* plane : planes) {
      wanted.push_back(static_cast<Subset>(plane->waiting >> first & ((1U << size) - 1)));
    }
    return wanted;
  }

  // Planning costs far less than multiplying, so each size is planned in full.
  [[nodiscard]] unsigned cheapest_segment(std::span<Plane* const> planes) const {
    unsigned best = 1;
    if (planes.size() == 1) return best;
    std::size_t least = std::numeric_limits<std::size_t>::max();
    for (unsigned size = 1; size <= kLargestChosenSegment && size <= batch_.size(); ++size) {
      std::size_t cost = 0;
      for (std::size_t first = 0; first < batch_.size(); first += size) {
        std::vector<Subset> wanted = subsets(planes, first, size);
        std::erase(wanted, 0);
        cost += plan_subsets(wanted, size).size() + wanted.size();
      }
      if (cost < least) best = size;
      least = std::min(least, cost);
    }
    return best;
  }

  void multiply_segment(std::span<Plane* const> planes, std::size_t first, unsigned size) {
    const std::vector<Subset> wanted = subsets(planes, first, size);
    std::map<Subset, Integer> products;
    const auto product_of = [&](Subset subset) -> const Integer& {
      if (!std::has_single_bit(subset)) return products.at(subset);
      return *batch_[first + static_cast<std::size_t>(std::countr_zero(subset))];
    };
    for (const auto [a, b] : plan_subsets(wanted, size)) {
      products.emplace(static_cast<Subset>(a | b), multiply(product_of(a), product_of(b)));
    }
    for (std::size_t i = 0; i < planes.size(); ++i) {
      if (wanted[i] != 0) include(planes[i]->product, product_of(wanted[i]));
    }
  }

  // Horner's rule: plane i counts 2^i times.
  Product combine(const std::vector<Plane>& planes) {
    Product result;
    for (std::size_t i = planes.size(); i-- > 0;) {
      if (result) result = multiply(*result, *result);
      if (const Product& product = planes[i].product) include(result, *product);
    }
    return result;
  }

  void include(Product& product, const Integer& factor) {
    product = product ? multiply(*product, factor) : factor;
  }

  Integer multiply(const Integer& a, const Integer& b) {
    if (experiment_) ++experiment_->multiplications;
    return system_.multiply(a, b);
  }

  const Cryptosystem& system_;
  std::shared_ptr<Experiment> experiment_;
  Algorithm algorithm_ = Algorithm::kCheapest;
  unsigned segment_ = 0;  // chosen for each batch if 0
  std::vector<const Integer*> batch_;
  std::map<Selector, Lane> lanes_;
};

}  // namespace

std::unique_ptr<Operand> Scheme::operand(const hecache::Ciphertext& ciphertext) const {
  return std::make_unique<Block>(cast(ciphertext));
}

std::unique_ptr<Accumulator> Scheme::accumulator() const { return std::make_unique<Sum>(*system_); }

}  // namespace hecache::paillier
