#include "hecache/schemes/ckks/ckks.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>
#include <variant>

#include "hecache/base/errors.hpp"
#include "hecache/kernels/kernels.hpp"
#include "hecache/schemes/keys.hpp"
#include "hecache/schemes/rlwe/noise.hpp"
#include "hecache/schemes/rlwe/product.hpp"

namespace hecache::ckks {
namespace {

constexpr int kMinScaleBits = 40;
constexpr int kMaxScaleBits = 128;
// What q holds above the two scales of a sum: a sign, a value of 31 bits, and 2^26 rows.
constexpr int kRoomBits = 58;
constexpr int kMinWeightBits = 48;
// With this many bits more than the values, the weights' rounding is about a public key's noise.
constexpr int kExtraWeightBits = 14;
// The encoder has no more precision than this.
constexpr int kMaxWeightBits = 84;
// A ratio's numerator times 2^this fits an Int128.
constexpr int kMaxRatioBits = 64;
// Counted as noise, this share of a value covers decoding, and keeps a slot within 2^108 steps.
constexpr double kPrecision = 16 * Encoder::kDecodingError;

enum class Form : std::uint8_t { kPacked = 0, kScalar = 1 };

int modulus_bits(const Ring& ring) { return std::ilogb(ring.modulus()) + 1; }

bool is_zero(const Ciphertext& ciphertext) { return ciphertext.bounds.value == 0; }

// The constant coefficient is the mean of the n slots, so its weights have the norm 1 / sqrt(n).
double scalar_noise(const Ciphertext& ciphertext) {
  if (ciphertext.is_scalar()) return ciphertext.bounds.noise;
  return round_up(ciphertext.bounds.noise /
                  std::sqrt(static_cast<double>(ciphertext.c0.width()) / 2));
}

void make_scalar(Ciphertext& ciphertext) {
  ciphertext.slots_are_coefficients = true;
  ciphertext.trim(1);
}

// The error of reals that had the bounds `before`, once their noise is `noise`.
double error_at(const Bounds& before, double noise) {
  const double inherited = std::max(before.error - kErrorPerNoise * before.noise, 0.0);
  return round_up(inherited + kErrorPerNoise * noise);
}

// sum = sum * 2^own + other * 2^others, over the width of `sum`.
void add_rescaled(const Ring& ring, Polynomial& sum, int own, const Polynomial& other, int others) {
  for (std::size_t i = 0; i < ring.limbs(); ++i) {
    const Modulus& q = ring.prime(i);
    kernels::scale(sum.limb(i), sum.limb(i), q.power(2, static_cast<std::uint64_t>(own)), q);
    kernels::scale_add(sum.limb(i), other.limb(i).first(sum.width()),
                       q.power(2, static_cast<std::uint64_t>(others)), q);
  }
}

}  // namespace

Scheme::Scheme(std::shared_ptr<const Ring> shared_ring, unsigned scale_bits)
    : rlwe::Scheme(std::move(shared_ring), 1),
      encoder_(ring()),
      scale_bits_(static_cast<int>(std::min<unsigned>(scale_bits, kMaxScaleBits + 1))),
      weight_bits_(std::min({scale_bits_ + kExtraWeightBits, kMaxWeightBits,
                             modulus_bits(ring()) - scale_bits_ - kRoomBits})) {
  if (scale_bits_ < kMinScaleBits || scale_bits_ > kMaxScaleBits) {
    throw std::invalid_argument("the scale must have 40 to 128 bits");
  }
  if (weight_bits_ < kMinWeightBits) {
    throw std::invalid_argument(
        "the modulus leaves no room for sums at this scale; give it at least " +
        std::to_string(scale_bits_ + kRoomBits + kMinWeightBits) + " bits, or lower the scale");
  }
  // No scale is within 32 bits of q, so this margin holds the noise.
  limits_.value = ring().modulus() / 2 * (1 - 0x1p-30);
  // Integers then stay exact.
  limits_.noise = 0.25;
}

std::size_t Scheme::ciphertext_memory(std::size_t count) const {
  const std::size_t words = ring().size() + (count == 1 ? 1 : ring().size());
  return sizeof(Ciphertext) + ring().limbs() * words * sizeof(std::uint64_t);
}

std::unique_ptr<rlwe::Ciphertext> Scheme::blank(double noise) const {
  auto out = std::make_unique<Ciphertext>();
  out->scale_bits = scale_bits_;
  // A weighted sum of slots is an inner product with coefficients of norm sqrt(n) * |w|_2.
  const double spread = rlwe::kTailFactor * std::sqrt(static_cast<double>(slots()));
  out->bounds.noise = round_up(std::ldexp(spread * noise, -scale_bits_));
  return out;
}

Grid Scheme::grid(const hecache::Ciphertext& any) const {
  const Bounds& bounds = any.bounds;
  const int scale = cast(any).scale_bits;
  const double noise = std::max(bounds.noise, std::ldexp(1.0, -scale - 2));
  return {bounds.error == 0 ? 0 : std::ilogb(noise) + 2,
          round_up(std::ldexp(bounds.value, -scale) + bounds.error)};
}

void Scheme::add_plain(hecache::Ciphertext& any, const Message& message) const {
  Ciphertext& ciphertext = cast(any);
  const Bounds& before = ciphertext.bounds;
  const int scale = ciphertext.scale_bits;
  const bool scalar = ciphertext.is_scalar() || (message.size() == 1 && is_zero(ciphertext));

  // N coefficients that are each off by d leave the slots off by sqrt(n * N) * d in norm.
  const double spread = scalar ? 1 : std::sqrt(2.0) * static_cast<double>(slots());
  const double rounding =
      std::ldexp(spread * encoder_.coefficient_error(message.bound, scale), -scale);
  Bounds after;
  after.value = round_up(before.value + std::ldexp(message.bound, scale));
  after.noise = round_up((scalar ? scalar_noise(ciphertext) : before.noise) + rounding +
                         kPrecision * message.bound);
  if (before.error != 0 || std::holds_alternative<std::span<const double>>(message.values)) {
    after.error = error_at(before, after.noise);
  }
  if (after.load(limits_) > 1) {
    throw CapacityError("the value is too large for this key's modulus; scale it down");
  }

  if (scalar) {
    encoder_.add_constant(ciphertext.c0, message, scale);
    make_scalar(ciphertext);
  } else {
    encoder_.add(ciphertext.c0, message, scale);
  }
  ciphertext.bounds = after;
}

bool Scheme::try_add(hecache::Ciphertext& any_sum, const hecache::Ciphertext& any_other) const {
  Ciphertext& sum = cast(any_sum);
  const Ciphertext& other = cast(any_other);
  const bool scalar = sum.is_scalar() || other.is_scalar();
  const bool real = sum.bounds.error != 0 || other.bounds.error != 0;
  const int scale = std::max(sum.scale_bits, other.scale_bits);

  const auto fits = [&](const Ciphertext& each) {
    return is_zero(each) || (each.is_scalar() == scalar && (each.bounds.error != 0) == real);
  };
  const auto share = [&](const Ciphertext& each) {
    const double noise = scalar ? scalar_noise(each) : each.bounds.noise;
    return Bounds{std::ldexp(each.bounds.value, scale - each.scale_bits), noise,
                  real ? error_at(each.bounds, noise) : 0};
  };
  const Bounds bounds = share(sum) + share(other);
  if (!fits(sum) || !fits(other) || bounds.load(limits_) > 1) return false;

  if (scalar) make_scalar(sum);
  if (sum.scale_bits == other.scale_bits) {
    add_polynomials(sum, other);
  } else {
    Polynomial scratch;
    const int own = scale - sum.scale_bits;
    const int others = scale - other.scale_bits;
    sum.expand_seed(ring());
    add_rescaled(ring(), sum.c0, own, other.c0, others);
    add_rescaled(ring(), sum.c1, own, other.mask(ring(), scratch), others);
  }
  sum.scale_bits = scale;
  sum.bounds = bounds;
  return true;
}

std::unique_ptr<hecache::Ciphertext> Scheme::copy(const hecache::Ciphertext& ciphertext) const {
  auto out = std::make_unique<Ciphertext>();
  rlwe::copy_into(*out, cast(ciphertext));
  out->scale_bits = cast(ciphertext).scale_bits;
  return out;
}

// An integer needs no scale of its own, so the ciphertext keeps its scale.
void Scheme::multiply(hecache::Ciphertext& ciphertext, std::int64_t factor) const {
  const Bounds bounds = product_bounds(ciphertext.bounds, factor);
  rlwe::multiply_polynomials(ring(), cast(ciphertext), factor);
  ciphertext.bounds = bounds;
}

// The ratio becomes an integer at a scale of its own, which the ciphertext takes on.
void Scheme::multiply_ratio(hecache::Ciphertext& any, const Ratio& ratio) const {
  Ciphertext& ciphertext = cast(any);
  const Bounds& before = ciphertext.bounds;
  if (!ciphertext.is_scalar() || ciphertext.scale_bits != scale_bits_ || before.error != 0) {
    throw std::invalid_argument("only a fresh ciphertext of one integer can take a ratio");
  }
  const int bits = std::min(weight_bits_, kMaxRatioBits);
  // The cast and the division below each cut off less than 1.
  const double cut = std::ldexp(2.0, -bits);
  Bounds after;
  after.value = round_up(std::ldexp(ratio.product_bound, scale_bits_ + bits));
  after.noise = round_up(before.noise * ratio.bound + std::ldexp(before.value, -scale_bits_) * cut +
                         kPrecision * ratio.product_bound);
  after.error = ratio.whole ? 0 : error_at({}, after.noise);
  if (after.load(limits_) > 1) {
    throw CapacityError(
        "this CKKS key has too little room for a product with a real; use a larger scale and "
        "modulus, such as those of he.CKKS()");
  }

  const Uint128 size =
      static_cast<Uint128>(std::ldexp(std::abs(ratio.numerator), bits)) / ratio.denominator;
  const std::int64_t sign = 1 - 2 * static_cast<std::int64_t>(std::signbit(ratio.numerator));
  ciphertext.expand_seed(ring());
  for (std::size_t i = 0; i < ring().limbs(); ++i) {
    const Modulus& q = ring().prime(i);
    const std::uint64_t factor = q.multiply(q.reduce(size), q.lift(sign));
    kernels::scale(ciphertext.c0.limb(i), ciphertext.c0.limb(i), factor, q);
    kernels::scale(ciphertext.c1.limb(i), ciphertext.c1.limb(i), factor, q);
  }
  ciphertext.scale_bits += bits;
  ciphertext.bounds = after;
}

void Scheme::decode(const rlwe::Ciphertext& ciphertext, SecretPolynomial& phase,
                    Plaintext out) const {
  const Bounds& bounds = ciphertext.bounds;
  const int scale = ckks::cast(ciphertext).scale_bits;
  const int exponent = grid(ciphertext).exponent;
  const auto fill = [&](std::span<Int128> steps) {
    const double bound = round_up(bounds.value + std::ldexp(bounds.noise, scale));
    if (!encoder_.decode(phase, bound, scale + exponent, steps)) throw_out_of_bounds();
  };
  if (const auto* steps = std::get_if<std::span<Int128>>(&out)) {
    fill(*steps);
    return;
  }
  const auto reals = std::get<std::span<double>>(out);
  SecretBuffer<Int128> steps(reals.size());
  fill(steps);
  std::ranges::transform(steps, reals.begin(), [&](Int128 count) {
    return std::ldexp(static_cast<double>(count), exponent);
  });
}

void Scheme::write(Writer& writer) const {
  ring().write(writer);
  writer.put<std::uint16_t>(static_cast<std::uint16_t>(scale_bits_));
}

std::shared_ptr<Scheme> Scheme::read(Reader& reader) {
  auto ring = Ring::read(reader);
  return std::make_shared<Scheme>(std::move(ring), reader.get<std::uint16_t>());
}

void Scheme::write_ciphertext(Writer& writer, const hecache::Ciphertext& any,
                              std::size_t /*count*/) const {
  const Ciphertext& ciphertext = cast(any);
  writer.put<Form>(ciphertext.is_scalar() ? Form::kScalar : Form::kPacked);
  writer.put<std::uint16_t>(static_cast<std::uint16_t>(ciphertext.scale_bits));
  writer.put<std::uint8_t>(rlwe::form_of_mask(ciphertext));
  ring().write_polynomial(writer, ciphertext.c0, ciphertext.c0.width());
  write_mask(writer, ciphertext);
}

std::unique_ptr<hecache::Ciphertext> Scheme::read_ciphertext(Reader& reader,
                                                             std::size_t count) const {
  auto out = std::make_unique<Ciphertext>();
  const auto form = reader.get<Form>();
  const bool scalar = form == Form::kScalar;
  out->scale_bits = reader.get<std::uint16_t>();
  out->slots_are_coefficients = scalar;
  require_valid(scalar ? count == 1 : form == Form::kPacked, "a ciphertext is of an unknown form");
  require_valid(
      scalar ? out->scale_bits <= modulus_bits(ring()) - 32 : out->scale_bits == scale_bits_,
      "a ciphertext has an impossible scale");
  const auto mask = reader.get<std::uint8_t>();
  require_valid(mask <= rlwe::kSeededMask, "a ciphertext is of an unknown form");
  out->c0 = ring().read_polynomial(reader, scalar ? 1 : ring().size());
  read_mask(reader, *out, mask);
  return out;
}

}  // namespace hecache::ckks
