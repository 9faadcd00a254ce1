// Weighted sums that never subtract: one ciphertext for what counts up, and one for what counts
// down. Which of them a term joins depends on the signs of clear weights, never on its value.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include "hecache/bigint/words.hpp"
#include "hecache/schemes/fahe/fahe.hpp"

namespace hecache::fahe {
namespace {

struct Term final : Operand {
  explicit Term(const Ciphertext& source) : ciphertext(source) {}

  const Ciphertext& ciphertext;
};

class SignedSums final : public Accumulator {
 public:
  explicit SignedSums(const Scheme& scheme) : scheme_(scheme) {}

  void add(Operand& operand, const Weights& weights) override {
    const Ciphertext& term = dynamic_cast<Term&>(operand).ciphertext;
    const std::int64_t weight = weights.values.front();
    const auto times = static_cast<std::uint64_t>(std::abs(weight));
    Ciphertext& sum = side(term.negated != (weight < 0));
    words::add_multiple(sum.number, term.number, times);
    sum.bias += times * term.bias;
    const auto norm = static_cast<double>(times);
    sum.bounds = sum.bounds + scheme_.weigh(term, {norm, norm});
  }

  std::vector<std::unique_ptr<hecache::Ciphertext>> finish(const Bounds& bounds) override {
    std::vector<std::unique_ptr<hecache::Ciphertext>> out;
    for (auto& sum : sums_) {
      if (!sum) continue;
      // Both hold, and only the caller's is sure to be within the limits after rounding.
      sum->bounds = {std::min(sum->bounds.value, bounds.value),
                     std::min(sum->bounds.noise, bounds.noise)};
      out.push_back(std::move(sum));
    }
    return out;
  }

 private:
  Ciphertext& side(bool negated) {
    auto& sum = sums_[negated ? 1 : 0];
    if (!sum) {
      sum = std::make_unique<Ciphertext>(scheme_.width());
      sum->number.wipe();
      sum->negated = negated;
    }
    return *sum;
  }

  const Scheme& scheme_;
  std::array<std::unique_ptr<Ciphertext>, 2> sums_;
};

}  // namespace

std::unique_ptr<Operand> Scheme::operand(const hecache::Ciphertext& ciphertext) const {
  return std::make_unique<Term>(cast(ciphertext));
}

std::unique_ptr<Accumulator> Scheme::accumulator() const {
  return std::make_unique<SignedSums>(*this);
}

}  // namespace hecache::fahe
