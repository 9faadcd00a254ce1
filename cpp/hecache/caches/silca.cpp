#include "hecache/caches/silca.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <string>

#include "hecache/base/errors.hpp"

namespace hecache {

Silca::Values Silca::draw_values(const Key& key, std::uint64_t range) {
  if (range < 2 || static_cast<double>(range) > kLargestValue) {
    throw std::invalid_argument("the range must be from 2 to 2^31");
  }
  range = std::min(range, static_cast<std::uint64_t>(std::max(largest_value(key), 2.0)));
  Values values{.each = {}, .bound = static_cast<double>(range)};
  values.each.resize(static_cast<std::size_t>(std::bit_width(range)) - 1);
  for (std::int64_t& r : values.each) r = static_cast<std::int64_t>(1 + draw_below(range));
  return values;
}

Silca::Silca(const std::shared_ptr<const Key>& key, const Settings& settings, std::uint64_t range)
    : MaskCache(key, settings, draw_values(*key, range)),
      range_(mask_bound()),
      least_value_(static_cast<double>(std::ranges::min(values()))) {
  const auto& products = ability<RatioProducts>(*key);
  Mask trial = make(0);
  if (!as_published()) {
    Bounds worst = trial->bounds + trial->bounds + Bounds{.value = kLargestValue};
    if (imported()) worst.value = 0;
    require_room(worst);
    return;
  }
  // Whether a key is refused is not left to chance, so this is as if an r_j were 1. Under an
  // imported key a small r_j only widens the error bound of a result.
  const double largest = largest_value(*key);
  products.multiply_ratio(*trial, {.bound = imported() ? 1 : largest, .product_bound = largest});
  require_room(trial->bounds);
}

std::unique_ptr<Ciphertext> Silca::encrypt(const Message& message) const {
  const double value = only_value(message);
  const bool whole = is_integer(message);
  // A real comes in a unit that fills its bound, so the range says nothing of it. Nor does it of a
  // value under an imported key, whose range may have been lowered.
  const double bound = whole && !imported() ? std::min(message.bound, range_) : message.bound;
  if (std::abs(value) > bound) {
    throw CapacityError("the value, without its decimal point, is outside Silca's range of " +
                        std::to_string(static_cast<std::uint64_t>(range_)) + "; raise the range");
  }

  const std::size_t buffer = draw_below(values().size());
  const std::int64_t r = values()[buffer];
  Mask mask = take(buffer);
  if (as_published()) {
    multiply_ratio(*mask, {.numerator = value,
                           .denominator = static_cast<std::uint64_t>(r),
                           .bound = round_up(bound / least_value_),
                           .product_bound = bound,
                           .whole = whole});
  } else if (whole && !imported()) {
    add_plain(*mask, message_of(static_cast<std::int64_t>(value) - r, bound + range_));
  } else {
    // In two steps, since m - r as a double would lose the low bits of m, and may not fit a slot.
    if (imported()) mask->bounds.value = 0;
    add_plain(*mask, message_of(-r, range_));
    if (imported()) mask->bounds.value = 0;
    add_plain(*mask, message);
  }
  return std::move(mask).release();
}

}  // namespace hecache
