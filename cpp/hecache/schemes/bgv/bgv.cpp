#include "hecache/schemes/bgv/bgv.hpp"

#include <algorithm>
#include <bit>
#include <stdexcept>
#include <utility>

#include "hecache/base/errors.hpp"
#include "hecache/kernels/kernels.hpp"
#include "hecache/schemes/keys.hpp"
#include "hecache/schemes/rlwe/noise.hpp"
#include "hecache/schemes/rlwe/product.hpp"

namespace hecache::bgv {
namespace {

// out = the sum of row i of `digits` times radices[i], modulo t and centred.
void combine(std::span<std::int64_t> out, std::span<std::int64_t> digits,
             std::span<const std::uint64_t> radices, std::uint64_t t) {
  const std::size_t width = digits.size() / radices.size();
  const auto row = [&](std::size_t i) { return digits.subspan(i * width, out.size()); };
  if (!std::has_single_bit(t)) {
    const Modulus modulus(t);
    SecretPolynomial scratch(2, out.size());
    scratch.set_zero();
    for (std::size_t i = 0; i < radices.size(); ++i) {
      kernels::lift(scratch.limb(1), row(i), std::uint64_t{1} << 59U, modulus);
      kernels::scale_add(scratch.limb(0), scratch.limb(1), radices[i], modulus);
    }
    kernels::center(out, scratch.limb(0), modulus);
    return;
  }
  // Modulo a power of two, machine words wrap by themselves.
  const int spare_bits = std::countl_zero(t | 2U) + 1;
  std::span<const std::int64_t> sum = row(0);
  for (std::size_t i = radices.size() > 1 ? 1 : 0; i < radices.size(); ++i) {
    const std::uint64_t radix = i == 0 ? 0 : radices[i];
    const auto next = row(i);
    for (std::size_t k = 0; k < out.size(); ++k) {
      const auto word =
          static_cast<std::uint64_t>(sum[k]) + static_cast<std::uint64_t>(next[k]) * radix;
      out[k] = static_cast<std::int64_t>(word << spare_bits) >> spare_bits;
    }
    sum = out;
  }
}

// Without a branch on any one value.
bool within(std::span<const std::int64_t> values, std::int64_t bound) {
  std::int64_t signs = 0;
  for (const std::int64_t value : values) signs |= (bound - value) | (bound + value);
  return signs >= 0;
}

}  // namespace

Scheme::Scheme(std::shared_ptr<const Ring> shared_ring, std::uint64_t plaintext_modulus)
    : rlwe::Scheme(std::move(shared_ring), plaintext_modulus) {
  const std::uint64_t t = plaintext_modulus;
  const bool allowed = std::has_single_bit(t) ? t >> 63U == 0 : t % 2 == 1 && t >> 60U == 0;
  if (t < 3 || !allowed) {
    throw std::invalid_argument(
        "the plaintext modulus must be a power of two up to 2^62, or odd and below 2^60");
  }
  std::uint64_t radix = 1;
  for (const std::uint64_t q : ring().primes()) {
    if (t % q == 0) {
      throw std::invalid_argument("the plaintext modulus must be coprime to the ring's primes");
    }
    radices_.push_back(radix);
    radix = static_cast<std::uint64_t>(Uint128{radix} * q % t);
  }

  // Decryption is right while |m| < t/2 and |m + t*v| < q/2.
  const std::uint64_t largest_value = (t - 1) / 2;
  const double largest_noise = (ring().modulus() / round_up(static_cast<double>(t)) - 1) / 2;
  limits_.value = static_cast<double>(largest_value) / (t >> 53U == 0 ? 1 : round_up(1));
  limits_.noise = largest_noise / rlwe::kTailFactor;
  if (limits_.noise < 2 * rlwe::public_key_noise(ring().size())) {
    throw std::invalid_argument(
        "the modulus leaves no room for noise above the plaintext modulus; give it more bits");
  }
}

std::size_t Scheme::ciphertext_memory(std::size_t count) const {
  return sizeof(rlwe::Ciphertext) +
         ring().limbs() * (ring().size() + count) * sizeof(std::uint64_t);
}

Bounds Scheme::weigh(const Ciphertext& ciphertext, const Norms& norms) const {
  const double growth = rlwe::cast(ciphertext).correlated ? norms.l1 : norms.l2;
  return {ciphertext.bounds.value * norms.l1, ciphertext.bounds.noise * growth};
}

std::unique_ptr<rlwe::Ciphertext> Scheme::blank(double noise) const {
  auto out = std::make_unique<rlwe::Ciphertext>();
  out->bounds.noise = noise;
  out->slots_are_coefficients = true;
  return out;
}

void Scheme::add_plain(Ciphertext& ciphertext, const Message& message) const {
  const auto values = std::get<std::span<const std::int64_t>>(message.values);
  Polynomial& c0 = rlwe::cast(ciphertext).c0;
  if (values.size() > c0.width()) throw std::invalid_argument("the message has too many values");
  const double before = ciphertext.bounds.value;
  const double bound = before == 0 ? message.bound : round_up(before + message.bound);
  if (bound > limits_.value) {
    throw CapacityError("the value does not fit this key's plaintext modulus; use a larger one");
  }
  for (std::size_t i = 0; i < ring().limbs(); ++i) {
    kernels::lift_add(c0.limb(i).first(values.size()), values,
                      static_cast<std::uint64_t>(message.bound), ring().prime(i));
  }
  ciphertext.bounds.value = bound;
}

bool Scheme::try_add(Ciphertext& sum, const Ciphertext& other) const {
  const Bounds bounds = sum.bounds + other.bounds;
  rlwe::Ciphertext& a = rlwe::cast(sum);
  const rlwe::Ciphertext& b = rlwe::cast(other);
  if (bounds.load(limits_) > 1 || a.c0.width() > b.c0.width() || a.dropped != b.dropped) {
    return false;
  }
  add_polynomials(a, b);
  a.correlated |= b.correlated;
  sum.bounds = bounds;
  return true;
}

std::unique_ptr<Ciphertext> Scheme::copy(const Ciphertext& ciphertext) const {
  auto out = std::make_unique<rlwe::Ciphertext>();
  rlwe::copy_into(*out, rlwe::cast(ciphertext));
  return out;
}

void Scheme::multiply(Ciphertext& ciphertext, std::int64_t factor) const {
  const Bounds bounds = product_bounds(ciphertext.bounds, factor);
  rlwe::multiply_polynomials(ring(), rlwe::cast(ciphertext), factor);
  ciphertext.bounds = bounds;
}

void Scheme::decode(const rlwe::Ciphertext& ciphertext, SecretPolynomial& phase,
                    Plaintext out) const {
  const auto values = std::get<std::span<std::int64_t>>(out);
  if (values.size() > phase.width()) throw std::invalid_argument("there are not that many slots");
  combine(values, ring().mixed_radix(phase).span(), radices_, plaintext_modulus());
  for (std::size_t i = 0; i < std::min(values.size(), ciphertext.dropped.size()); ++i) {
    if (ciphertext.dropped[i]) values[i] = 0;
  }
  if (!within(values, static_cast<std::int64_t>(ciphertext.bounds.value))) throw_out_of_bounds();
}

void Scheme::write(Writer& writer) const {
  ring().write(writer);
  writer.put<std::uint64_t>(plaintext_modulus());
}

std::shared_ptr<Scheme> Scheme::read(Reader& reader) {
  auto ring = Ring::read(reader);
  return std::make_shared<Scheme>(std::move(ring), reader.get<std::uint64_t>());
}

}  // namespace hecache::bgv
