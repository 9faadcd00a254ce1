// Exact clear weights on the slots of one block, and their collection from rows.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "hecache/columns/numbers.hpp"

namespace hecache {

// The weight of slots[i] is narrow[i] or wide[i], over the denominator. One of those two is empty.
struct WeightVector {
  Integer denominator = 1;
  std::vector<std::uint32_t> slots;  // ascending, below Scale::kMaxCount
  std::vector<std::int64_t> narrow;  // not 0, and of magnitude below 2^63
  std::vector<Integer> wide;         // not 0
};

// digits / 10^places: the weights that need no big integer.
struct ShortDecimal {
  static constexpr unsigned kMaxPlaces = 18;

  std::int64_t digits = 1;  // of magnitude below 2^63
  unsigned places = 0;

  [[nodiscard]] Fraction fraction() const { return {digits, power(10, places)}; }
  // Returns false, and changes nothing, if the product is not short.
  bool try_multiply(const ShortDecimal& other) {
    std::int64_t product = 0;
    if (places + other.places > kMaxPlaces ||
        __builtin_mul_overflow(digits, other.digits, &product) || product == INT64_MIN) {
      return false;
    }
    *this = {product, places + other.places};
    return true;
  }
};

// Adds up the weights of rows, which come in any order and may repeat a slot.
class WeightCollector {
 public:
  // A slot is below Scale::kMaxCount.
  void add(std::uint32_t slot, ShortDecimal weight);
  void add(std::uint32_t slot, const Fraction& weight);
  WeightVector finish() &&;

 private:
  bool try_places(unsigned places);

  // A slot's weight is the sum of its entries in these two.
  std::vector<std::int64_t> narrow_;  // over 10^places_
  unsigned places_ = 0;
  std::map<std::uint32_t, Integer> wide_;  // over denominator_
  Integer denominator_ = 1;
};

}  // namespace hecache
