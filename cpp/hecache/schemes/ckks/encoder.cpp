// A polynomial with real slots has m[N - k] = -m[k], so its first n = N/2 coefficients define it,
// and m[k] is the mean over the slots of slot j times cos(pi * k * 5^j / N).
#include "hecache/schemes/ckks/encoder.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <stdexcept>
#include <type_traits>
#include <variant>

#include "hecache/kernels/cosine.hpp"
#include "hecache/kernels/kernels.hpp"

namespace hecache::ckks {
namespace {

// What the largest coefficient of an encoding is scaled to, before it is rounded.
constexpr int kFullBits = 125;

// The least e, from `least` on, with bound <= 2^e.
int exponent_above(double bound, int least) {
  int exponent = 0;
  if (std::frexp(bound, &exponent) == 0.5) --exponent;
  return bound == 0 ? least : std::max(exponent, least);
}

// Sets high[place(i)] + low[place(i)] to exactly value i times `factor`, a power of two. `low`
// starts as zeros.
template <class T>
void spread(std::span<const T> values, double bound, double factor, double* high, double* low,
            const auto& place) {
  bool within = std::isfinite(bound) && bound >= 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto value = static_cast<double>(values[i]);
    within &= std::abs(value) <= bound;
    high[place(i)] = value * factor;
  }
  if (!within) throw std::invalid_argument("a value is past the bound of its message");
  if constexpr (std::is_integral_v<T>) {
    if (bound < 0x1p53) return;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const std::int64_t rest = values[i] & 0x7FF;  // what a double may have no room for
      high[place(i)] = static_cast<double>(values[i] - rest) * factor;
      low[place(i)] = static_cast<double>(rest) * factor;
    }
  }
}

void require_room(const Message& message, std::size_t slots) {
  if (message.size() > slots) throw std::invalid_argument("the message has too many values");
}

// Value i goes in the slot slot_of(i).
Encoding encode_slots(const CosineTransform& transform, const Message& message, int scale_bits,
                      const auto& slot_of) {
  const int top = exponent_above(message.bound, -scale_bits);
  Planes planes(transform.size());
  std::ranges::fill(planes.slots(0), 0.0);
  std::ranges::fill(planes.slots(1), 0.0);
  std::visit(
      [&](auto values) {
        spread(values, message.bound, std::ldexp(1.0, transform.slot_bits() - top),
               planes.slots(0).data(), planes.slots(1).data(),
               [&](std::size_t i) { return transform.position(slot_of(i)); });
      },
      message.values);
  transform.from_slots(planes);
  return {planes.coefficients(), transform.size(), top + scale_bits};
}

// These two are exact, and pass through 64 bits because a direct conversion would branch.
void set_coefficient(Planes& planes, std::size_t k, Int128 x) {
  constexpr std::int64_t kMask = (std::int64_t{1} << 38) - 1;
  planes.coefficients(0)[k] = static_cast<double>(static_cast<std::int64_t>(x >> 76)) * 0x1p76;
  planes.coefficients(1)[k] =
      static_cast<double>(static_cast<std::int64_t>(x >> 38) & kMask) * 0x1p38;
  planes.coefficients(2)[k] = static_cast<double>(static_cast<std::int64_t>(x) & kMask);
}

// The sum wraps, so that an altered ciphertext is no overflow.
Int128 slot_at(Planes& planes, std::size_t position) {
  const auto part = [&](std::size_t i, double unit) {
    return static_cast<Uint128>(static_cast<std::int64_t>(planes.slots(i)[position] / unit));
  };
  return static_cast<Int128>((part(0, 0x1p76) << 76U) + (part(1, 0x1p38) << 38U) + part(2, 1));
}

// out[k] = coefficient k / 2^shift, rounded down. Says whether all are within `bound`.
bool from_residues(const Ring& ring, SecretPolynomial& residues, double bound, int shift,
                   std::span<Int128> out) {
  const SecretBuffer<std::int64_t> digits = ring.mixed_radix(residues);
  const auto primes = ring.primes();
  const auto down = static_cast<unsigned>(std::max(shift, 0));
  const std::size_t first = down / 64;
  const std::size_t count = (down + 63) / 64 + 2;
  bool within = true;
  if (down == 0) {
    // The usual case, where two words do and stay in registers.
    for (std::size_t k = 0; k < out.size(); ++k) {
      double rough = 0;
      Uint128 exact = 0;
      for (std::size_t i = primes.size(); i-- > 0;) {
        const std::int64_t digit = digits[i * out.size() + k];
        const auto prime = static_cast<std::int64_t>(primes[i]);
        rough = rough * static_cast<double>(prime) + static_cast<double>(digit);
        exact = exact * primes[i] + static_cast<Uint128>(digit);
      }
      within &= std::abs(rough) <= round_up(bound);
      out[k] = static_cast<Int128>(exact << -shift);
    }
    return within;
  }
  SecretBuffer<std::uint64_t> words(first + 3);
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
    out[k] = static_cast<Int128>(high | low >> down % 64);
  }
  return within;
}

}  // namespace

Encoding::Encoding(std::span<const double> planes, std::size_t count, int bits)
    : count_(count), power_(static_cast<unsigned>(std::max(bits - kFullBits, 0))) {
  const auto shift = static_cast<unsigned>(std::max(kFullBits - bits, 0));
  digits_ = SecretBuffer<std::int64_t>(kernels::wide_digits(shift) * count);
  kernels::round_wide(digits_, planes, count, shift);
}

kernels::Symmetric Encoding::modulo(const Modulus& q) {
  const std::size_t digits = digits_.size() / count_;
  const auto weight = [&](std::size_t i) {
    return q.power(2, power_ + i * kernels::kWideDigitBits);
  };
  if (digits <= 2 && kernels::kWideDigitBound < q.value()) {
    return {digit(0), digit(digits - 1), digits == 2 ? weight(1) : 0};
  }
  SecretPolynomial room(2, count_);
  room.set_zero();
  for (std::size_t i = 0; i < digits; ++i) {
    kernels::lift(room.limb(1), digit(i), kernels::kWideDigitBound, q);
    kernels::scale_add(room.limb(0), room.limb(1), weight(i), q);
  }
  reduced_ = SecretBuffer<std::int64_t>(count_);
  kernels::center(reduced_, room.limb(0), q);
  return {reduced_, reduced_, 0};
}

Encoder::Encoder(const Ring& ring)
    : ring_(ring), transform_(CosineTransform::get(ring.size() / 2)) {}

void Encoder::add(Polynomial& sum, const Message& message, int scale_bits) const {
  if (sum.width() != ring_.size()) throw std::invalid_argument("the polynomial has no slots");
  require_room(message, slots());
  Encoding encoding =
      encode_slots(transform_, message, scale_bits, [](std::size_t i) { return i; });
  for (std::size_t i = 0; i < ring_.limbs(); ++i) {
    kernels::add_symmetric(sum.limb(i), encoding.modulo(ring_.prime(i)), ring_.tables(i));
  }
}

void Encoder::add_constant(Polynomial& sum, const Message& message, int scale_bits) const {
  require_room(message, 1);
  const int top = exponent_above(message.bound, -scale_bits);
  SecretBuffer<double> parts(kernels::kWideParts);
  parts.wipe();
  std::visit(
      [&](auto values) {
        spread(values, message.bound, std::ldexp(1.0, kFullBits - top), parts.data(), &parts[1],
               [](std::size_t i) { return i; });
      },
      message.values);
  Encoding encoding(parts, 1, top + scale_bits);
  for (std::size_t i = 0; i < ring_.limbs(); ++i) {
    const Modulus& q = ring_.prime(i);
    const auto [low, high, factor] = encoding.modulo(q);
    const std::uint64_t constant = q.add(q.lift(low[0]), q.multiply(q.lift(high[0]), factor));
    sum.limb(i)[0] = q.add(sum.limb(i)[0], constant);
  }
}

Encoding Encoder::encode(const Weights& weights, double bound, int scale_bits) const {
  if (!weights.slots.empty() && weights.slots.back() >= slots()) {
    throw std::invalid_argument("there are not that many slots");
  }
  return encode_slots(transform_, {weights.values, bound}, scale_bits,
                      [&](std::size_t i) { return weights.slots[i]; });
}

// The transform and the rounding of its input are off by under 2^9 * n, where 2^125 stands for less
// than twice the scaled bound.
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
  if (size > 1) {
    Planes planes(size);
    for (std::size_t k = 0; k < size; ++k) set_coefficient(planes, k, data[k]);
    transform_.to_slots(planes);
    for (std::size_t slot = 0; slot < out.size(); ++slot) {
      data[slot] = slot_at(planes, transform_.position(slot));
    }
  }

  const auto limit = static_cast<Int128>(std::ldexp(round_up(bound), -shift));
  for (std::size_t slot = 0; slot < out.size(); ++slot) {
    const Int128 x = data[slot];
    within &=
        static_cast<Uint128>(x) + static_cast<Uint128>(limit) <= 2 * static_cast<Uint128>(limit);
    out[slot] = ((x >> (step_bits - shift - 1)) + 1) >> 1;
  }
  return within;
}

}  // namespace hecache::ckks
