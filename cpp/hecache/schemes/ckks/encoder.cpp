// A polynomial with real slots has m[N - k] = -m[k], so its first n = N/2 coefficients define it,
// and m[k] is the mean over the slots of slot j times cos(pi * k * 5^j / N).
#include "hecache/schemes/ckks/encoder.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <stdexcept>
#include <variant>

#include "hecache/kernels/kernels.hpp"

namespace hecache::ckks {
namespace {

// Digits of this length are below a 50-bit prime, where lifting them is quickest.
constexpr int kLiftBits = 49;

// The least e, from `least` on, with bound <= 2^e.
int exponent_above(double bound, int least) {
  int exponent = 0;
  if (std::frexp(bound, &exponent) == 0.5) --exponent;
  return bound == 0 ? least : std::max(exponent, least);
}

// x / 2^shift to the nearest integer, for a shift from 0 to 126.
Int128 rounded(Int128 x, int shift) { return (x + (Int128{1} << shift >> 1)) >> shift; }

// Calls put(i, value i * 2^shift), with any fraction cut off. The products are at most 2^125.
void to_fixed(const Message& message, int shift, const auto& put) {
  if (const auto* integers = std::get_if<std::span<const std::int64_t>>(&message.values)) {
    const int up = std::clamp(shift, 0, 125);
    const int down = std::clamp(-shift, 0, 63);
    for (std::size_t i = 0; i < integers->size(); ++i) put(i, Int128{(*integers)[i]} << up >> down);
    return;
  }
  const auto reals = std::get<std::span<const double>>(message.values);
  const double factor = std::ldexp(1.0, shift - 63);
  for (std::size_t i = 0; i < reals.size(); ++i) {
    const double scaled = reals[i] * factor;
    const auto high = static_cast<std::int64_t>(scaled);
    const auto low = static_cast<std::int64_t>((scaled - static_cast<double>(high)) * 0x1p63);
    put(i, (Int128{high} << 63) + low);
  }
}

void check(const Message& message, std::size_t slots) {
  if (message.size() > slots) throw std::invalid_argument("the message has too many values");
  bool within = std::isfinite(message.bound) && message.bound >= 0;
  std::visit(
      [&](auto values) {
        for (const auto x : values) within &= std::abs(static_cast<double>(x)) <= message.bound;
      },
      message.values);
  if (!within) throw std::invalid_argument("a value is past the bound of its message");
}

// Adds each fixed[k] * 2^(bits - 125), rounded, to coefficient k of `sum`, and with `mirrored`
// takes it from coefficient N - k. `fixed` is at most about 2^125, and is overwritten.
void add_coefficients(const Ring& ring, Polynomial& sum, std::span<Int128> fixed, int bits,
                      bool mirrored) {
  const int kept = std::min(bits, 125);
  for (Int128& x : fixed) x = rounded(x, 125 - kept);

  const std::size_t width = mirrored ? ring.size() : fixed.size();
  SecretBuffer<std::int64_t> digits(width);
  SecretBuffer<std::uint64_t> lifted(width);
  for (int low = 0; low <= kept; low += kLiftBits) {
    const bool last = low + kLiftBits > kept;
    const std::int64_t mask = last ? -1 : (std::int64_t{1} << kLiftBits) - 1;
    for (std::size_t k = 0; k < fixed.size(); ++k) {
      digits[k] = static_cast<std::int64_t>(fixed[k] >> low) & mask;
    }
    if (mirrored) {
      digits[fixed.size()] = 0;
      for (std::size_t k = 1; k < fixed.size(); ++k) digits[width - k] = -digits[k];
    }
    const auto power = static_cast<std::uint64_t>(low + bits - kept);
    for (std::size_t i = 0; i < ring.limbs(); ++i) {
      const Modulus& q = ring.prime(i);
      const auto limb = sum.limb(i).first(width);
      if (power == 0) {
        kernels::lift_add(limb, digits, std::uint64_t{1} << kLiftBits, q);
      } else {
        kernels::lift(lifted, digits, std::uint64_t{1} << kLiftBits, q);
        kernels::scale_add(limb, lifted, q.power(2, power), q);
      }
    }
  }
}

// out[k] = coefficient k / 2^shift, rounded down. Says whether all are within `bound`.
bool from_residues(const Ring& ring, SecretPolynomial& residues, double bound, int shift,
                   std::span<Int128> out) {
  const SecretBuffer<std::int64_t> digits = ring.mixed_radix(residues);
  const auto primes = ring.primes();
  const auto down = static_cast<unsigned>(std::max(shift, 0));
  const std::size_t first = down / 64;
  const std::size_t count = (down + 63) / 64 + 2;
  SecretBuffer<std::uint64_t> words(first + 3);
  bool within = true;
  for (std::size_t k = 0; k < out.size(); ++k) {
    // Horner's rule, both roughly and exactly modulo 2^(64 * count).
    double rough = 0;
    std::ranges::fill(words, 0);
    for (std::size_t i = primes.size(); i-- > 0;) {
      const std::int64_t digit = digits[i * out.size() + k];
      const auto prime = static_cast<std::int64_t>(primes[i]);
      rough = rough * static_cast<double>(prime) + static_cast<double>(digit);
      Int128 carry = digit;
      for (std::size_t w = 0; w < count; ++w) {
        carry += static_cast<Int128>(Uint128{words[w]} * primes[i]);
        words[w] = static_cast<std::uint64_t>(carry);
        carry >>= 64;
      }
    }
    within &= std::abs(rough) <= round_up(bound);
    const Uint128 low = Uint128{words[first + 1]} << 64U | words[first];
    const Uint128 high = Uint128{words[first + 2]} << 1U << (127 - down % 64);
    out[k] = static_cast<Int128>((high | low >> down % 64) << std::max(-shift, 0));
  }
  return within;
}

}  // namespace

Encoder::Encoder(const Ring& ring)
    : ring_(ring), transform_(CosineTransform::get(ring.size() / 2)) {}

void Encoder::add(Polynomial& sum, const Message& message, int scale_bits) const {
  check(message, sum.width() == ring_.size() ? slots() : 0);
  const int top = exponent_above(message.bound, -scale_bits);
  SecretBuffer<Int128> data(slots());
  data.wipe();
  to_fixed(message, transform_.slot_bits() - top,
           [&](std::size_t slot, Int128 x) { data[transform_.position(slot)] = x; });
  transform_.from_slots(data);
  add_coefficients(ring_, sum, data, top + scale_bits, true);
}

void Encoder::add_constant(Polynomial& sum, const Message& message, int scale_bits) const {
  check(message, 1);
  const int top = exponent_above(message.bound, -scale_bits);
  Int128 constant = 0;
  to_fixed(message, 125 - top, [&](std::size_t, Int128 x) { constant = x; });
  add_coefficients(ring_, sum, {&constant, 1}, top + scale_bits, false);
}

// The transform and the cut fractions are off by under 2^9 * n, where 2^125 stands for less than
// twice the scaled bound.
double Encoder::coefficient_error(double bound, int scale_bits) const {
  return round_up(0.5 + static_cast<double>(slots()) * std::ldexp(bound, scale_bits - 115));
}

bool Encoder::decode(const SecretPolynomial& polynomial, double bound, int step_bits,
                     std::span<Int128> out) const {
  const std::size_t size = polynomial.width() == 1 ? 1 : slots();
  if (out.size() > size) throw std::invalid_argument("there are not that many slots");
  const int top = exponent_above(bound, std::max(step_bits, 0));
  if (step_bits < 0 || top - step_bits > 108) return false;
  const int shift = top - transform_.slot_bits();

  // The real parts of the slots depend on m[k] - m[N - k] alone.
  SecretPolynomial folded(ring_.limbs(), size);
  for (std::size_t i = 0; i < ring_.limbs(); ++i) {
    const auto from = polynomial.limb(i);
    const auto to = folded.limb(i);
    to[0] = 0;
    std::ranges::reverse_copy(from.last(size - 1), to.begin() + 1);
    kernels::subtract(to, from.first(size), to, ring_.prime(i));
  }
  SecretBuffer<Int128> data(size);
  bool within = from_residues(ring_, folded, 2 * bound, shift, data);
  if (!within) return false;
  if (size > 1) transform_.to_slots(data);

  const auto limit = static_cast<Int128>(std::ldexp(round_up(bound), -shift));
  for (std::size_t slot = 0; slot < out.size(); ++slot) {
    const Int128 x = data[size > 1 ? transform_.position(slot) : 0];
    within &=
        static_cast<Uint128>(x) + static_cast<Uint128>(limit) <= 2 * static_cast<Uint128>(limit);
    out[slot] = ((x >> (step_bits - shift - 1)) + 1) >> 1;
  }
  return within;
}

}  // namespace hecache::ckks
