#include "hecache/columns/streaming_sum.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <string>

#include "hecache/base/errors.hpp"

namespace hecache {
namespace {

// Blocks are let go once they take this much. Paillier shares work among those that are held.
constexpr std::size_t kHeldMemory = std::size_t{2} << 20U;
// Past this many lanes, a new multiplier's numerator goes into the weights.
constexpr std::size_t kFreeLanes = 8;
// The length of the sum is unknown, so digits are sized for a part to take this many blocks.
constexpr double kBlocksPerPart = 128;

// This only sets the cost: the tally checks every bound whatever the digits are. It ignores the
// weights, so that all the blocks of a column agree on their shifts.
unsigned choose_digit_bits(const Scheme& scheme, const Block& block) {
  const double rows = kBlocksPerPart * static_cast<double>(block.count);
  const Norms spread{rows, std::sqrt(rows * kBlocksPerPart)};
  double load = 0x1p-40;
  for (const Part& part : block.parts) {
    load = std::max(load, scheme.weigh(*part.ciphertext, spread).load(scheme.limits()));
  }
  return static_cast<unsigned>(std::clamp(std::ilogb(1 / round_up(load)), 1, 32));
}

Integer weight_at(const WeightVector& weights, std::size_t i) {
  return weights.wide.empty() ? Integer(weights.narrow[i]) : weights.wide[i];
}

// `count` bits of the magnitude from bit `low` on, with the sign.
std::int64_t signed_bits(const Integer& value, std::size_t low, unsigned count) {
  const Uint128 words = Uint128{value.word(low / 64 + 1)} << 64U | value.word(low / 64);
  return value.sign() * static_cast<std::int64_t>(words >> low % 64 & ((1ULL << count) - 1));
}

}  // namespace

void StreamingSum::add(Numbers numbers) {
  WeightVector ones;
  ones.slots.resize(numbers.scale.count);
  std::iota(ones.slots.begin(), ones.slots.end(), 0U);
  ones.narrow.assign(numbers.scale.count, 1);
  add(std::move(numbers), ones);
}

void StreamingSum::add(Numbers numbers, const WeightVector& weights) {
  join_context(context_, numbers.context);
  const Scale& scale = numbers.scale;
  if (!weights.slots.empty()) require_slot(scale, weights.slots.back());
  family_ = std::max(
      {family_, scale.family, weights.denominator == 1 ? Family::kInteger : Family::kDecimal});
  const Integer denominator = short_product(scale.denominator, weights.denominator);

  Integer total_weight;
  if (scale.offset != 0) {
    for (std::size_t i = 0; i < weights.slots.size(); ++i) total_weight += weight_at(weights, i);
  }
  add_offset({total_weight * scale.offset, denominator});
  if (weights.slots.empty()) return;

  for (std::size_t k = 0; k < numbers.blocks.size(); ++k) {
    const Block& block = held_.emplace_back(std::move(numbers.blocks[k]));
    for (const Part& part : block.parts) held_memory_ += part.ciphertext->memory();
    add_block(block, {scale.multipliers[k], denominator}, weights);
    if (held_memory_ >= kHeldMemory) release_blocks();
  }
}

void StreamingSum::add_offset(const Fraction& amount) {
  if (amount.denominator != offset_.denominator) {
    const Integer common = common_denominator(offset_.denominator, amount.denominator);
    offset_ = {offset_.numerator * (common / offset_.denominator), common};
  }
  offset_.numerator += amount.numerator * (offset_.denominator / amount.denominator);
  require_short(offset_.numerator);
}

StreamingSum::Lane* StreamingSum::find_lane(const Fraction& multiplier) {
  const auto found = std::ranges::find_if(lanes_, [&](const Lane& lane) {
    return lane.multiplier.denominator == multiplier.denominator &&
           lane.multiplier.numerator == multiplier.numerator;
  });
  return found == lanes_.end() ? nullptr : &*found;
}

void StreamingSum::add_block(const Block& block, Fraction multiplier, const WeightVector& weights) {
  Integer factor = 1;
  Lane* lane = find_lane(multiplier);
  if (lane == nullptr && lanes_.size() >= kFreeLanes) {
    std::swap(factor, multiplier.numerator);
    lane = find_lane(multiplier);
  }
  if (lane == nullptr) {
    require_few_terms(lanes_.size() + 1);
    lane = &lanes_.emplace_back(std::move(multiplier), context_);
  }

  const unsigned digit_bits = choose_digit_bits(*context_.scheme, block);
  if (factor == 1 && weights.wide.empty()) {
    cell_.slots = weights.slots;
    cell_.weights = weights.narrow;
    add_cell(*lane, block, 0, digit_bits);
    return;
  }
  std::vector<Integer> products;
  std::size_t bits = 0;
  for (std::size_t i = 0; i < weights.slots.size(); ++i) {
    products.push_back(short_product(weight_at(weights, i), factor));
    bits = std::max(bits, products.back().bits());
  }
  for (unsigned low = 0; low < bits; low += digit_bits) {
    for (std::size_t i = 0; i < products.size(); ++i) {
      const std::int64_t digit = signed_bits(products[i], low, digit_bits);
      if (digit == 0) continue;
      cell_.slots.push_back(weights.slots[i]);
      cell_.weights.push_back(digit);
    }
    if (!cell_.slots.empty()) add_cell(*lane, block, low, digit_bits);
  }
}

void StreamingSum::add_cell(Lane& lane, const Block& block, unsigned shift, unsigned digit_bits) {
  const std::uint64_t mask = magnitude_mask(cell_.weights);
  // Each digit of the weights may start a sum for each part.
  const std::size_t digits = (static_cast<unsigned>(std::bit_width(mask)) - 1) / digit_bits + 1;
  require_room(digits * block.parts.size());

  const std::pair place(shift, digit_bits);
  Tally& tally = lane.tallies.try_emplace(place, lane.totals, shift, digit_bits).first->second;
  tally.open(block);
  tally.add(0, cell_);
  tally.close();
}

void StreamingSum::require_room(std::size_t more) const {
  std::size_t sums = more;
  for (const Lane& lane : lanes_) {
    sums += lane.totals.parts();
    for (const auto& entry : lane.tallies) sums += entry.second.size();
  }
  if (sums * context_.scheme->sum_memory() > kMaxMemory) {
    throw CapacityError("the sum would take more than " + std::to_string(kMaxMemory >> 20U) +
                        " MiB; use multipliers with fewer digits, or a key with more room");
  }
}

void StreamingSum::release_blocks() {
  for (Lane& lane : lanes_) {
    for (auto& entry : lane.tallies) entry.second.finish();
    lane.tallies.clear();
  }
  held_.clear();
  held_memory_ = 0;
}

StreamingSum::Total StreamingSum::finish() && {
  release_blocks();
  Total total{context_, {family_, 1, offset_.denominator, offset_.numerator, {}}, {}};
  for (Lane& lane : lanes_) {
    const auto& [numerator, denominator] = lane.multiplier;
    total.scale.multipliers.push_back(short_product(numerator, offset_.denominator / denominator));
    total.stores.push_back(std::move(lane.totals).finish());
  }
  return total;
}

}  // namespace hecache
