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

}  // namespace

std::size_t IntegerList::memory() const { return size() * entry_bytes(bits_); }

void IntegerList::make_room(std::size_t bits) {
  bits_ = std::max(bits_, bits);
  if (memory() > kMaxMemory) {
    throw CapacityError("the weights would take more than 128 MiB; sum fewer rows at a time");
  }
}

void IntegerList::push(std::int64_t value) {
  make_room(static_cast<std::size_t>(std::bit_width(static_cast<std::uint64_t>(std::abs(value)))));
  if (is_narrow()) {
    narrow_.push_back(value);
  } else {
    wide_.emplace_back(value);
  }
}

void IntegerList::push(Integer value) {
  if (const auto word = value.to_int64()) {
    push(*word);
    return;
  }
  require_short(value);
  make_room(value.bits());
  if (is_narrow()) {
    wide_.assign(narrow_.begin(), narrow_.end());
    narrow_ = std::vector<std::int64_t>();
  }
  wide_.push_back(std::move(value));
}

void IntegerList::append(const IntegerList& other, const Integer& factor) {
  const auto word = factor.to_int64();
  if (word && other.bits_ + factor.bits() <= kNarrowBits) {
    for (const std::int64_t value : other.narrow_) push(value * *word);
  } else {
    for (std::size_t i = 0; i < other.size(); ++i) push(other[i] * factor);
  }
}

std::vector<std::int64_t> IntegerList::digits(std::size_t k) const {
  const auto digit = [k](std::uint64_t word, bool is_negative) {
    const auto magnitude = static_cast<std::int64_t>(word >> (k % 2 * 32) & 0xffffffffU);
    return is_negative ? -magnitude : magnitude;
  };
  std::vector<std::int64_t> out;
  out.reserve(size());
  for (const std::int64_t value : narrow_) {
    out.push_back(digit(k < 2 ? static_cast<std::uint64_t>(std::abs(value)) : 0, value < 0));
  }
  for (const Integer& value : wide_) out.push_back(digit(value.word(k / 2), value.sign() < 0));
  return out;
}

}  // namespace hecache
