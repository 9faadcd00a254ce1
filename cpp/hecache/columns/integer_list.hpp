// Clear integers of up to Scale::kMaxBits, which take a word each for as long as all of them fit
// one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "hecache/columns/numbers.hpp"

namespace hecache {

// Whatever lengthens it throws CapacityError past kMaxMemory or Scale::kMaxBits.
class IntegerList {
 public:
  static constexpr std::size_t kMaxMemory = std::size_t{128} << 20U;

  IntegerList() = default;
  // Magnitudes are below 2^63.
  explicit IntegerList(std::vector<std::int64_t> values);

  void push(Integer value);
  // Adds every entry of `other`, times the factor.
  void append(const IntegerList& other, const Integer& factor);

  [[nodiscard]] std::size_t size() const { return narrow_.size() + wide_.size(); }
  // Of the largest magnitude.
  [[nodiscard]] std::size_t bits() const { return bits_; }
  [[nodiscard]] std::size_t memory() const;

  [[nodiscard]] bool is_narrow() const { return wide_.empty(); }
  // Empty unless the list is narrow.
  [[nodiscard]] std::span<const std::int64_t> narrow() const { return narrow_; }
  Integer operator[](std::size_t i) const { return is_narrow() ? Integer(narrow_[i]) : wide_[i]; }
  // The entries at these positions.
  [[nodiscard]] IntegerList take(std::span<const std::uint32_t> positions) const;
  // Bits 32k to 32k + 32 of each magnitude, with its sign.
  [[nodiscard]] std::vector<std::int64_t> digits(std::size_t k) const;

 private:
  void make_room(std::size_t more, std::size_t bits);

  // One of these two is empty.
  std::vector<std::int64_t> narrow_;
  std::vector<Integer> wide_;
  std::size_t bits_ = 0;
};

}  // namespace hecache
