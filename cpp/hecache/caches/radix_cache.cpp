#include "hecache/caches/radix_cache.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <string>
#include <utility>
#include <variant>

#include "hecache/base/buffer.hpp"
#include "hecache/base/errors.hpp"

namespace hecache {
namespace {

// The largest digit or real that a column hands over.
constexpr double kLargestMessage = 0x1p31;

// Exact up to 2^53.
double power_of(std::uint32_t radix, std::size_t exponent) {
  double power = 1;
  for (std::size_t i = 0; i < exponent; ++i) power *= radix;
  return power;
}

std::size_t pivot_count(const RadixCache::Powers& powers) {
  return (powers.whole + powers.fraction) * powers.copies;
}

// The most ciphertexts in a result. Three are a zero, and the pivot that is taken from itself when
// there is no term.
double term_count(std::size_t uses, std::size_t positions) {
  return static_cast<double>(uses * positions + 3);
}

// A real is rounded to the finest pivot, and a pivot such as 0.1 is not quite a double.
double rounding_error(const RadixCache::Powers& powers, double terms) {
  return 0.5 / power_of(powers.radix, powers.fraction) + terms * 0x1p-53;
}

std::unique_ptr<Ciphertext> encrypt_whole(const Key& key, double value) {
  return key.encrypt(message_of(static_cast<std::int64_t>(value), value));
}

std::unique_ptr<Ciphertext> make_entry(const Key& key, const RadixCache::Powers& powers,
                                       std::size_t index) {
  const std::size_t position = index / powers.copies;
  std::unique_ptr<Ciphertext> entry;
  if (index == pivot_count(powers)) {
    entry = encrypt_whole(key, 0);
  } else if (position >= powers.fraction) {
    entry = encrypt_whole(key, power_of(powers.radix, position - powers.fraction));
  } else {
    const double pivot = 1 / power_of(powers.radix, powers.fraction - position);
    entry = key.encrypt(message_of(pivot, pivot));
    // Schemes keep integers and reals apart. A result's error follows from its noise instead.
    entry->bounds.error = 0;
  }
  if (is_imported(key)) entry->bounds.value = 0;
  // This expands a seeded mask now, rather than at every use.
  key.context().scheme->multiply(*entry, 1);
  return entry;
}

}  // namespace

RadixCache::RadixCache(const std::shared_ptr<const Key>& key, const Form& form,
                       const Powers& powers, std::size_t uses, bool reused_zero)
    : PaperCache(key, form, pivot_count(powers) + (reused_zero ? 1 : 0),
                 [key, powers](std::size_t index) { return make_entry(*key, powers, index); }),
      powers_(powers),
      largest_(std::min(power_of(powers.radix, powers.whole) - 1, kLargestMessage)) {
  if (imported()) {
    set_imported_bounds(uses);
    return;
  }
  const double radix = powers.radix;
  const double top = power_of(powers.radix, powers.whole - 1);

  // Bounds.value has a scheme's own unit. Before they cancel, the terms reach at most radix + 1
  // times the sum of all pivots.
  const double unit = encrypt_whole(*key, 1)->bounds.value;
  const double reach = unit * ((radix + 1) / (radix - 1) * radix * top + 2);
  require_room({reach});
  // No pivot, and no zero, is noisier than the largest pivot.
  const auto probe = encrypt_whole(*key, top);
  const double noise = probe->bounds.noise;
  const double all_terms = term_count(uses, powers.whole + powers.fraction);
  // The margin covers the upward rounding of every addition's bounds.
  require_room({reach * 1.001, all_terms * noise * 1.001});

  integer_bounds_ = {unit * largest_, round_up(term_count(uses, powers.whole) * noise)};
  if (scheme().is_exact()) return;
  const double rounding = rounding_error(powers, all_terms);
  probe->bounds = {round_up(unit * (largest_ + rounding)), round_up(all_terms * noise)};
  scheme().add_plain(*probe, message_of(0.0, 0));  // makes the bounds those of a real
  real_bounds_ = probe->bounds;
  real_bounds_.error = round_up(real_bounds_.error + rounding);
}

void RadixCache::set_imported_bounds(std::size_t uses) {
  const double radix = powers_.radix;
  const double top = power_of(powers_.radix, powers_.whole - 1);
  if (top > scheme().limits().value) {
    throw CapacityError(
        "the slots of this OpenFHE context have too little room for the largest pivot; give the "
        "cache fewer pivots, or leave `pivots` out");
  }
  // Every term has the error of a zero, and a part that is in proportion to its value. The terms'
  // values add up to at most `tops` times the largest pivot.
  const Bounds zero = encrypt_whole(key(), 0)->bounds;
  const double tops = static_cast<double>(uses) * radix / (radix - 1) + 2;
  const double encoding = tops * encrypt_whole(key(), top)->bounds.error;
  const auto bounds_of = [&](double terms) {
    return Bounds{0, round_up(terms * zero.noise), round_up(terms * zero.error + encoding)};
  };
  const double all_terms = term_count(uses, powers_.whole + powers_.fraction);
  integer_bounds_ = bounds_of(term_count(uses, powers_.whole));
  real_bounds_ = bounds_of(all_terms);
  require_room(real_bounds_);
  real_bounds_.error = round_up(real_bounds_.error + rounding_error(powers_, all_terms));
}

void RadixCache::add_pivot(std::unique_ptr<Ciphertext>& sum, std::size_t position,
                           std::size_t which) const {
  const auto pivot = entry(position * powers_.copies + which);
  if (sum) {
    add(*sum, *pivot);
  } else {
    sum = copy(*pivot);
  }
}

std::unique_ptr<Ciphertext> RadixCache::reused_zero() const {
  return copy(*entry(pivot_count(powers_)));
}

std::unique_ptr<Ciphertext> RadixCache::combine(Terms terms, bool negative) const {
  auto& [added, subtracted] = terms;
  if (!added) {
    add_pivot(added, 0);
    add_pivot(subtracted, 0);
  }
  if (negative) std::swap(added, subtracted);
  if (!subtracted) return std::move(added);
  multiply(*subtracted, -1);
  if (added) {
    add(*subtracted, *added);
    added->wipe();
  }
  return std::move(subtracted);
}

std::unique_ptr<Ciphertext> RadixCache::encrypt(const Message& message) const {
  if (message.size() != 1) throw std::invalid_argument("the message must have one value");
  const bool real = std::holds_alternative<std::span<const double>>(message.values);
  if (real && scheme().is_exact()) {
    throw std::invalid_argument("an exact scheme cannot encrypt reals");
  }
  const double value =
      std::visit([](auto values) { return static_cast<double>(values[0]); }, message.values);
  const double magnitude = std::abs(value);
  if (!(magnitude <= largest_)) {
    throw CapacityError(
        "a value is outside the cache's range, which ends at " +
        std::to_string(static_cast<std::int64_t>(largest_)) +
        " once fractions are scaled up; give the cache more pivots, or leave `pivots` out");
  }

  const std::size_t places = real ? powers_.fraction : 0;
  const double steps = power_of(powers_.radix, places);
  const double whole = std::floor(magnitude);
  Uint128 rest = Uint128{static_cast<std::uint64_t>(whole)} * static_cast<std::uint64_t>(steps) +
                 static_cast<std::uint64_t>(std::round((magnitude - whole) * steps));
  SecretBuffer<std::uint32_t> digits(places + powers_.whole);
  for (std::uint32_t& digit : digits) {
    digit = static_cast<std::uint32_t>(rest % powers_.radix);
    rest /= powers_.radix;
  }

  auto out = combine(gather(digits.span(), powers_.fraction - places), value < 0);
  if (!as_published()) add(*out, take_zero());
  out->bounds = real ? real_bounds_ : integer_bounds_;
  if (imported()) out->bounds.value = message.bound;
  return out;
}

}  // namespace hecache
