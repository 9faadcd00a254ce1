#include "hecache/caches/smuche.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <stdexcept>
#include <variant>

#include "hecache/base/errors.hpp"
#include "hecache/schemes/ckks/ckks.hpp"
#include "hecache/schemes/openfhe/keys.hpp"
#include "hecache/schemes/rlwe/keys.hpp"

namespace hecache {
namespace {

// Of a value and of radix^precision alike, so that a multiplier fits 63 bits.
constexpr std::int64_t kLargest = std::int64_t{1} << 31U;
// Covers the roundings in `nearest_product` and in a pivot's value.
constexpr double kRounding = 0x1p-50;

std::shared_ptr<const Key> public_half(const std::shared_ptr<const Key>& key) {
  const auto* secret = dynamic_cast<const SecretKey*>(key.get());
  auto out = secret != nullptr ? secret->public_key() : key;
  if (!is_imported(*out) && dynamic_cast<const rlwe::PublicKey*>(out.get()) == nullptr) {
    throw std::invalid_argument("Smuche needs the polynomials of a BGV or CKKS key");
  }
  return out;
}

std::unique_ptr<Ciphertext> errorless_zero(const Key& key) {
  if (const auto* own = dynamic_cast<const rlwe::PublicKey*>(&key)) {
    return own->unsafe_errorless_zero();
  }
  return dynamic_cast<const openfhe::PublicKey&>(key).unsafe_errorless_zero();
}

// What a real loses on its way to a multiple of 1 / steps.
double rounding_error(std::int64_t steps) { return 0.5 / static_cast<double>(steps) + kRounding; }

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
      steps_(power(radix, precision)) {
  if (imported()) {
    const std::int64_t steps = scheme().is_exact() ? 1 : steps_;
    coarsest_ = make_pivot(*public_, 1)->bounds;
    finest_ = make_pivot(*public_, steps)->bounds;
    require_room(imported_bounds(scheme().is_exact() ? largest_value(*key) : 1, steps));
    return;
  }
  integer_bounds_ = worst_bounds(*public_, 1);
  require_room(integer_bounds_);
  if (scheme().is_exact()) return;

  // The finest pivot takes the largest multiplier, so its bounds cover the others'.
  const double step = 1 / static_cast<double>(steps_);
  real_bounds_ = worst_bounds(*public_, steps_);
  real_bounds_.error = round_up(ckks::kErrorPerNoise * real_bounds_.noise + rounding_error(steps_));
  require_room(real_bounds_);
  if (real_bounds_.noise > step) {
    throw CapacityError(
        "this CKKS key has too little room for Smuche's precision, which its noise would drown; "
        "use a key from the cache's .scheme(), or a lower precision");
  }
}

Bounds Smuche::imported_bounds(double bound, std::int64_t steps) const {
  // A coarser pivot takes a smaller multiplier. The 2 is for its rounding, and for the zero.
  const Bounds& pivot = steps == 1 ? coarsest_ : finest_;
  const double uses = round_up(bound * static_cast<double>(steps) + 2);
  const Bounds bounds{bound, uses * pivot.noise, uses * pivot.error};
  if (bounds.error * static_cast<double>(steps) > 1) {
    throw CapacityError(
        "this OpenFHE context has too little room for Smuche's precision, which its noise would "
        "drown; use a lower precision, encrypt with a lower bound=, or raise the ScalingModSize");
  }
  return bounds;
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
  if (imported()) out->bounds.value = 0;
  multiply(*out, product.multiplier);
  if (as_published()) {
    add(*out, *errorless_zero(*public_));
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
    return randomised({0, static_cast<std::int64_t>(value)},
                      imported() ? imported_bounds(message.bound, 1) : integer_bounds_);
  }
  if (scheme().is_exact()) throw std::invalid_argument("an exact scheme cannot encrypt reals");
  if (!imported()) return randomised(nearest_product(value), real_bounds_);
  Bounds bounds = imported_bounds(message.bound, steps_);
  bounds.error = round_up(bounds.error + rounding_error(steps_));
  return randomised(nearest_product(value), bounds);
}

}  // namespace hecache
