#include "hecache/caches/smuche.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <stdexcept>
#include <variant>

#include "hecache/base/errors.hpp"
#include "hecache/schemes/ckks/ckks.hpp"

namespace hecache {
namespace {

// Of a value and of radix^precision alike, so that a multiplier fits 63 bits.
constexpr std::int64_t kLargest = std::int64_t{1} << 31U;
// Covers the roundings in `nearest_product` and in a pivot's value.
constexpr double kRounding = 0x1p-50;

std::shared_ptr<const rlwe::PublicKey> public_half(const std::shared_ptr<const Key>& key) {
  const auto* secret = dynamic_cast<const SecretKey*>(key.get());
  auto out = std::dynamic_pointer_cast<const rlwe::PublicKey>(
      secret != nullptr ? secret->public_key() : key);
  if (!out) throw std::invalid_argument("Smuche needs the polynomials of a BGV or CKKS key");
  return out;
}

std::int64_t power(std::int64_t radix, std::size_t exponent) {
  if (radix < 2) throw std::invalid_argument("the radix must be at least 2");
  std::int64_t out = 1;
  for (std::size_t i = 0; i < exponent; ++i) {
    if (out > kLargest / radix) throw std::invalid_argument("radix^precision is past 2^31");
    out *= radix;
  }
  return out;
}

// Enc(1 / steps).
std::unique_ptr<Ciphertext> make_pivot(const Key& key, std::int64_t steps) {
  if (steps == 1) return key.encrypt(message_of(steps, 1));
  // In two parts, since the multiplier also scales what one double would lose.
  const auto divisor = static_cast<double>(steps);
  const double high = 1 / divisor;
  const double low = std::fma(-high, divisor, 1) / divisor;
  auto pivot = key.encrypt(message_of(high, high));
  key.context().scheme->add_plain(*pivot, message_of(low, high * 0x1p-52));
  return pivot;
}

// Of the largest product with the pivot 1 / steps, plus a zero, which is no noisier than a pivot.
Bounds worst_bounds(const Key& key, std::int64_t steps) {
  const Bounds pivot = make_pivot(key, steps)->bounds;
  const double multiplier = round_up(round_up(static_cast<double>(kLargest * steps)));
  return Bounds{pivot.value * multiplier, pivot.noise * multiplier} + Bounds{0, pivot.noise};
}

}  // namespace

Smuche::Smuche(const std::shared_ptr<const Key>& key, const Form& form, std::int64_t radix,
               std::size_t precision)
    : PaperCache(key, form, key->context().scheme->is_exact() ? 1 : precision + 1,
                 [maker = public_half(key), radix](std::size_t i) {
                   return make_pivot(*maker, power(radix, i));
                 }),
      public_(public_half(key)),
      radix_(radix),
      steps_(power(radix, precision)),
      integer_bounds_(worst_bounds(*public_, 1)) {
  require_room(integer_bounds_);
  if (scheme().is_exact()) return;

  // The finest pivot takes the largest multiplier, so its bounds cover the others'.
  const double step = 1 / static_cast<double>(steps_);
  real_bounds_ = worst_bounds(*public_, steps_);
  real_bounds_.error = round_up(ckks::kErrorPerNoise * real_bounds_.noise + step / 2 + kRounding);
  require_room(real_bounds_);
  if (real_bounds_.noise > step) {
    throw CapacityError(
        "this CKKS key has too little room for Smuche's precision, which its noise would drown; "
        "use a key from the cache's .scheme(), or a lower precision");
  }
}

Smuche::Product Smuche::nearest_product(double value) const {
  // The whole part is scaled as an integer, so that only the fraction is ever rounded.
  double whole = 0;
  const double fraction = std::modf(value, &whole);
  // A pivot is fine enough if it misses by no more than the float's own last bit.
  const double tolerance = std::min(std::abs(value) * 0x1p-52, 0.5 / static_cast<double>(steps_));
  std::size_t pivot = 0;
  for (std::int64_t steps = 1;; steps *= radix_, ++pivot) {
    const double scaled = fraction * static_cast<double>(steps);
    const double rounded = std::rint(scaled);
    if (steps == steps_ || std::abs(scaled - rounded) <= tolerance * static_cast<double>(steps)) {
      return {pivot, static_cast<std::int64_t>(whole) * steps + static_cast<std::int64_t>(rounded)};
    }
  }
}

std::unique_ptr<Ciphertext> Smuche::randomised(Product product, const Bounds& bounds) const {
  auto out = copy(*entry(product.pivot));
  multiply(*out, product.multiplier);
  if (as_published()) {
    add(*out, *public_->unsafe_errorless_zero());
  } else {
    add(*out, take_zero());
  }
  out->bounds = bounds;
  return out;
}

std::unique_ptr<Ciphertext> Smuche::encrypt(const Message& message) const {
  if (message.size() != 1) throw std::invalid_argument("Smuche encrypts one value at a time");
  const double value =
      std::visit([](auto values) { return static_cast<double>(values[0]); }, message.values);
  if (!(std::abs(value) <= static_cast<double>(kLargest))) {
    throw CapacityError("the value is outside Smuche's range of 2^31; scale it down");
  }
  if (std::holds_alternative<std::span<const std::int64_t>>(message.values)) {
    return randomised({0, static_cast<std::int64_t>(value)}, integer_bounds_);
  }
  if (scheme().is_exact()) throw std::invalid_argument("an exact scheme cannot encrypt reals");
  return randomised(nearest_product(value), real_bounds_);
}

}  // namespace hecache
