#include "hecache/columns/weight_vector.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

namespace hecache {
namespace {

constexpr auto kPowersOfTen = [] {
  std::array<std::int64_t, ShortDecimal::kMaxPlaces + 1> powers{1};
  for (std::size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
  return powers;
}();

}  // namespace

bool WeightCollector::try_places(unsigned places) {
  if (places <= places_) return true;
  const std::int64_t factor = kPowersOfTen[places - places_];
  const auto fits = [most = INT64_MAX / factor](std::int64_t w) { return std::abs(w) <= most; };
  if (!std::ranges::all_of(narrow_, fits)) return false;
  for (std::int64_t& weight : narrow_) weight *= factor;
  places_ = places;
  return true;
}

void WeightCollector::add(std::uint32_t slot, ShortDecimal weight) {
  if (slot >= narrow_.size()) narrow_.resize(std::max<std::size_t>(slot + 1, 2 * narrow_.size()));
  // Once a weight is wide, the others are not searched again for room for more places.
  if (weight.places <= places_ || (wide_.empty() && try_places(weight.places))) {
    const Int128 sum =
        Int128{weight.digits} * kPowersOfTen[places_ - weight.places] + narrow_[slot];
    if (-INT64_MAX <= sum && sum <= INT64_MAX) {
      narrow_[slot] = static_cast<std::int64_t>(sum);
      return;
    }
  }
  add(slot, weight.fraction());
}

void WeightCollector::add(std::uint32_t slot, const Fraction& weight) {
  if (denominator_ % weight.denominator != 0) {
    const Integer common = common_denominator(denominator_, weight.denominator);
    const Integer factor = common / denominator_;
    for (auto& entry : wide_) entry.second = short_product(entry.second, factor);
    denominator_ = common;
  }
  Integer& sum = wide_[slot];
  sum += weight.numerator * (denominator_ / weight.denominator);
  require_short(sum);
}

WeightVector WeightCollector::finish() && {
  WeightVector out;
  out.denominator = kPowersOfTen[places_];
  for (std::uint32_t slot = 0; slot < narrow_.size(); ++slot) {
    if (narrow_[slot] == 0) continue;
    if (wide_.empty()) {
      out.slots.push_back(slot);
      out.narrow.push_back(narrow_[slot]);
    } else {
      add(slot, Fraction{narrow_[slot], out.denominator});
    }
  }
  if (wide_.empty()) return out;
  out.denominator = denominator_;
  for (auto& [slot, weight] : wide_) {
    if (weight == 0) continue;
    out.slots.push_back(slot);
    out.wide.push_back(std::move(weight));
  }
  return out;
}

}  // namespace hecache
