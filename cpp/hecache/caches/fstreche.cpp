#include "hecache/caches/fstreche.hpp"

#include <cmath>
#include <cstdlib>
#include <string>

#include "hecache/base/errors.hpp"

namespace hecache {
namespace {

constexpr std::uint64_t kRadix = 10;
constexpr std::size_t kWholeBuffers = 0;
constexpr std::size_t kFractionBuffers = kRadix;
constexpr unsigned kMaxWholePlaces = 10;     // enough for 2^31
constexpr unsigned kMaxFractionPlaces = 15;  // 10^15 is exact as a double
// A weight multiplies a mask's noise by up to 10^9. So masks are encoded at a scale that is this
// much finer than the key's, and the weights divide it out again.
constexpr std::int64_t kFinerScale = std::int64_t{1} << 20U;

std::uint64_t power(unsigned exponent) {
  std::uint64_t out = 1;
  for (; exponent > 0; --exponent) out *= kRadix;
  return out;
}

// The multiplier that gives a digit the weight numerator / denominator.
Ratio weight_of(double numerator, std::uint64_t denominator, bool whole) {
  const double size = round_up(std::abs(numerator) / static_cast<double>(denominator));
  return {.numerator = numerator / kFinerScale,
          .denominator = denominator,
          .bound = size / kFinerScale,
          .product_bound = (kRadix - 1) * size,
          .whole = whole};
}

}  // namespace

FStreche::Values FStreche::digit_values() {
  Values values{.each = {}, .bound = (kRadix - 1) * kFinerScale};
  for (std::size_t buffer = 0; buffer < 2 * kRadix; ++buffer) {
    values.each.push_back(static_cast<std::int64_t>(buffer % kRadix) * kFinerScale);
  }
  return values;
}

FStreche::FStreche(const std::shared_ptr<const Key>& key, const Settings& settings, Places places)
    : MaskCache(key, settings, digit_values()), places_(places) {
  if (places.whole == 0 || places.whole > kMaxWholePlaces || places.fraction > kMaxFractionPlaces) {
    throw std::invalid_argument("there must be 1 to 10 digits, and up to 15 in the fraction");
  }
  // No place has larger bounds than the highest, which adds two masks.
  Mask trial = make(0);
  trial->bounds = trial->bounds + trial->bounds;
  const auto highest = static_cast<double>(power(places.whole - 1));
  ability<RatioProducts>(*key).multiply_ratio(*trial, weight_of(highest, 1, false));
  const double terms = 1 + places.whole + places.fraction;
  const Bounds& each = trial->bounds;
  require_room({imported() ? 0 : terms * each.value, terms * each.noise, terms * each.error});
}

void FStreche::add_digit(Ciphertext& sum, std::size_t first, std::uint64_t digit,
                         const Ratio& weight) const {
  const std::uint64_t salt = draw_below(kRadix);
  const auto rest = static_cast<std::int64_t>(digit - salt);
  Mask term = take(first + salt);
  Mask other = take(first + static_cast<std::size_t>(std::abs(rest)));
  multiply(*other, 1 - 2 * static_cast<std::int64_t>(rest < 0));
  add(*term, *other);
  multiply_ratio(*term, weight);
  if (imported()) term->bounds.value = 0;
  add(sum, *term);
}

std::unique_ptr<Ciphertext> FStreche::encrypt(const Message& message) const {
  const double value = only_value(message);
  const bool whole = is_integer(message);
  const double sign = std::copysign(1.0, value);
  const unsigned fraction_places = whole ? 0 : places_.fraction;
  const std::uint64_t steps = power(fraction_places);

  double floor = 0;
  const double rest = std::modf(std::abs(value), &floor);
  auto fraction = static_cast<std::uint64_t>(std::round(rest * static_cast<double>(steps)));
  std::uint64_t integer = static_cast<std::uint64_t>(floor) + fraction / steps;
  fraction %= steps;
  if (integer >= power(places_.whole)) {
    throw CapacityError("the value is outside the range of FStreche's " +
                        std::to_string(places_.whole) +
                        " digits; use digits=10, which a float also needs if it is below 1 or has "
                        "a bound=, since it is then scaled up");
  }

  Mask sum = take(kWholeBuffers);
  sum->bounds.value = 0;
  for (unsigned place = 0; place < places_.whole; ++place, integer /= kRadix) {
    if (as_published() && place > 0 && integer == 0) break;
    add_digit(*sum, kWholeBuffers, integer % kRadix,
              weight_of(sign * static_cast<double>(power(place)), 1, whole));
  }
  for (unsigned place = 1; place <= fraction_places; ++place) {
    if (as_published() && fraction == 0) break;
    const std::uint64_t step = power(fraction_places - place);
    add_digit(*sum, kFractionBuffers, fraction / step, weight_of(sign, power(place), false));
    fraction %= step;
  }
  if (!whole) {
    // The rounding to the last place, and that of the product before it.
    sum->bounds.error = round_up(sum->bounds.error + 0.5 / static_cast<double>(steps) + 0x1p-53);
  }
  if (imported()) sum->bounds.value = message.bound;
  return std::move(sum).release();
}

}  // namespace hecache
