#include "hecache/columns/integer_list.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <utility>

#include "hecache/base/errors.hpp"

namespace hecache {
namespace {

constexpr std::size_t kNarrowBits = 63;

// A big integer also has a header, and so has its allocation.
std::size_t entry_bytes(std::size_t bits) { return bits <= kNarrowBits ? 8 : 48 + bits / 8; }

std::size_t bits_of(std::span<const std::int64_t> values) {
  std::uint64_t mask = 0;
  for (const std::int64_t value : values) mask |= static_cast<std::uint64_t>(std::abs(value));
  return static_cast<std::size_t>(std::bit_width(mask));
}

}  // namespace

IntegerList::IntegerList(std::vector<std::int64_t> values) : narrow_(std::move(values)) {
  make_room(0, bits_of(narrow_));
}

std::size_t IntegerList::memory() const { return size() * entry_bytes(bits_); }

void IntegerList::make_room(std::size_t more, std::size_t bits) {
  bits_ = std::max(bits_, bits);
  if ((size() + more) * entry_bytes(bits_) > kMaxMemory) {
    throw CapacityError("the weights would take more than 128 MiB; sum fewer rows at a time");
  }
}

void IntegerList::push(Integer value) {
  require_short(value);
  make_room(1, value.bits());
  if (is_narrow()) {
    if (const auto word = value.to_int64()) {
      narrow_.push_back(*word);
      return;
    }
    wide_.assign(narrow_.begin(), narrow_.end());
    narrow_ = std::vector<std::int64_t>();
  }
  wide_.push_back(std::move(value));
}

void IntegerList::append(const IntegerList& other, const Integer& factor) {
  const auto word = factor.to_int64();
  if (!word || !is_narrow() || other.bits_ + factor.bits() > kNarrowBits) {
    for (std::size_t i = 0; i < other.size(); ++i) push(other[i] * factor);
    return;
  }
  narrow_.insert(narrow_.end(), other.narrow_.begin(), other.narrow_.end());
  const auto added = std::span(narrow_).last(other.narrow_.size());
  for (std::int64_t& value : added) value *= *word;
  make_room(0, bits_of(added));
}

IntegerList IntegerList::take(std::span<const std::uint32_t> positions) const {
  if (is_narrow()) {
    std::vector<std::int64_t> taken(positions.size());
    std::ranges::transform(positions, taken.begin(), [&](std::size_t i) { return narrow_[i]; });
    return IntegerList(std::move(taken));
  }
  IntegerList taken;
  for (const std::size_t i : positions) taken.push(wide_[i]);
  return taken;
}

std::vector<std::int64_t> IntegerList::digits(std::size_t k) const {
  const auto digit = [k](std::uint64_t word, bool is_negative) {
    const auto magnitude = static_cast<std::int64_t>(word >> (k % 2 * 32) & 0xffffffffU);
    return is_negative ? -magnitude : magnitude;
  };
  std::vector<std::int64_t> out(narrow_.size());
  std::ranges::transform(narrow_, out.begin(), [&](std::int64_t value) {
    return digit(k < 2 ? static_cast<std::uint64_t>(std::abs(value)) : 0, value < 0);
  });
  for (const Integer& value : wide_) out.push_back(digit(value.word(k / 2), value.sign() < 0));
  return out;
}

}  // namespace hecache
