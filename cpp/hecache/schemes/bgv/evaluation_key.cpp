#include "hecache/schemes/bgv/evaluation_key.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <stdexcept>
#include <string>
#include <utility>

#include "hecache/base/errors.hpp"
#include "hecache/schemes/bgv/flooding.hpp"
#include "hecache/schemes/rlwe/key_parts.hpp"

namespace hecache::bgv {
namespace {

constexpr unsigned kWidestDigit = 60;
// Shares of the noise limit for packing a full ciphertext: the aim, and the most that is allowed.
constexpr double kUsualNoiseShare = 1.0 / 8;
constexpr double kLargestNoiseShare = 3.0 / 4;

unsigned digits_in(const Modulus& prime, unsigned digit_bits) {
  return (prime.bits() + digit_bits - 1) / digit_bits;
}

std::size_t entries_in_level(const Ring& ring, unsigned digit_bits) {
  std::size_t count = 0;
  for (std::size_t i = 0; i < ring.limbs(); ++i) count += digits_in(ring.prime(i), digit_bits);
  return count;
}

std::size_t levels_for(std::size_t count) {
  return static_cast<std::size_t>(std::countr_zero(std::bit_ceil(count)));
}

std::size_t bytes_of_polynomial(const Ring& ring) {
  std::size_t bytes = 0;
  for (std::size_t i = 0; i < ring.limbs(); ++i) {
    bytes += kernels::packed_size(ring.size(), ring.prime(i).bits());
  }
  return bytes;
}

std::size_t bytes_of_entries(const Ring& ring, unsigned digit_bits) {
  const std::size_t entry = bytes_of_polynomial(ring) + sizeof(Seed);
  return levels_for(ring.size()) * entries_in_level(ring, digit_bits) * entry;
}

// No key has a level whose `largest_spectrum` is above this. At one root, the sum for D errors
// passes (D + sqrt(2 D x) + x) * N * variance with probability at most exp(-x) (Hsu, Kakade and
// Zhang, "A tail inequality for quadratic forms of subgaussian random vectors", 2012). At x = 102
// that is under 2^-129 over all roots and levels, so drawing again leaves the errors' distribution
// as good as unchanged.
double spectrum_limit(const Ring& ring, unsigned digit_bits) {
  constexpr double kTail = 102;
  const auto errors = static_cast<double>(entries_in_level(ring, digit_bits));
  return (errors + std::sqrt(2 * errors * kTail) + kTail) * static_cast<double>(ring.size()) *
         kErrorVariance;
}

double noise_of_packing(const Ring& ring, unsigned digit_bits, std::size_t count) {
  const double base = std::ldexp(1.0, static_cast<int>(digit_bits));
  const double digit = base / 2 * (1 + 1 / (base - 1));
  const auto levels = static_cast<double>(levels_for(count));
  return round_up(digit * std::sqrt(levels * spectrum_limit(ring, digit_bits)));
}

bool leaves_room(const Scheme& scheme, unsigned digit_bits, double share) {
  const Ring& ring = scheme.ring();
  return noise_of_packing(ring, digit_bits, ring.size()) <= share * scheme.limits().noise;
}

// Time and size grow with the number of digits, so this takes the fewest that leave room, and then
// the narrowest that come to that number.
unsigned choose_digit_bits(const Scheme& scheme) {
  const Ring& ring = scheme.ring();
  bool has_room = false;
  for (const double share : {kUsualNoiseShare, kLargestNoiseShare}) {
    unsigned bits = kWidestDigit;
    while (bits > 0 && !leaves_room(scheme, bits, share)) --bits;
    if (bits == 0) continue;
    has_room = true;
    while (bits > 2 && entries_in_level(ring, bits - 1) == entries_in_level(ring, bits)) --bits;
    if (bytes_of_entries(ring, bits) <= EvaluationKey::kMaxBytes) return bits;
  }
  if (has_room) {
    throw CapacityError(
        "an evaluation key for these parameters would pass the limit of 1 GiB; encrypt under a key "
        "with fewer primes or a smaller ring_size, such as he.keygen() makes");
  }
  throw CapacityError(
      "these parameters leave no room for the noise of an evaluation key; encrypt under a key with "
      "more prime_bits or a smaller plaintext_modulus, such as he.keygen() makes");
}

std::vector<SmallPolynomial> draw_level_errors(const Ring& ring, unsigned digit_bits) {
  // The margin is far more than the transform's rounding can hide.
  const double limit = spectrum_limit(ring, digit_bits) * (1 - 0x1p-20);
  Generator generator;
  std::vector<SmallPolynomial> errors(entries_in_level(ring, digit_bits));
  do {
    for (SmallPolynomial& error : errors) error = sample_error(generator, ring.size());
  } while (largest_spectrum(errors) > limit);
  return errors;
}

std::vector<std::uint16_t> reversed_indices(std::size_t size) {
  std::vector<std::uint16_t> out(size);
  for (std::size_t i = 1; i < size; ++i) {
    out[i] = static_cast<std::uint16_t>(out[i / 2] / 2 + i % 2 * (size / 2));
  }
  return out;
}

}  // namespace

Automorphism::Automorphism(std::size_t ring_size, std::size_t exponent) : sources_(ring_size) {
  // Entry i is the value at root^(2 * reversed[i] + 1), and that power is multiplied.
  const std::vector<std::uint16_t> reversed = reversed_indices(ring_size);
  for (std::size_t i = 0; i < ring_size; ++i) {
    sources_[i] = reversed[((2 * std::size_t{reversed[i]} + 1) * exponent / 2) & (ring_size - 1)];
  }
}

void Automorphism::apply(kernels::Residues out, kernels::ConstResidues values) const {
#pragma GCC unroll 8
  for (std::size_t i = 0; i < out.size(); ++i) out[i] = values[sources_[i]];
}

// The transform of kernels.hpp, over the complex numbers.
double largest_spectrum(std::span<const SmallPolynomial> errors) {
  const std::size_t size = errors.front().size();
  std::vector<std::pair<double, double>> twiddles;
  twiddles.reserve(size);
  for (const std::uint16_t power : reversed_indices(size)) {
    const double angle = std::numbers::pi * power / static_cast<double>(size);
    twiddles.emplace_back(std::cos(angle), std::sin(angle));
  }
  SecretBuffer<double> real(size);
  SecretBuffer<double> imaginary(size);
  SecretBuffer<double> total(size);
  total.wipe();
  for (const SmallPolynomial& error : errors) {
    std::ranges::copy(error, real.begin());
    imaginary.wipe();
    for (std::size_t nodes = 1, gap = size / 2; gap > 0; nodes *= 2, gap /= 2) {
      for (std::size_t node = 0; node < nodes; ++node) {
        const auto [cosine, sine] = twiddles[nodes + node];
        for (std::size_t i = 2 * node * gap; i < (2 * node + 1) * gap; ++i) {
          const double x = real[i + gap] * cosine - imaginary[i + gap] * sine;
          const double y = real[i + gap] * sine + imaginary[i + gap] * cosine;
          real[i + gap] = real[i] - x;
          imaginary[i + gap] = imaginary[i] - y;
          real[i] += x;
          imaginary[i] += y;
        }
      }
    }
    for (std::size_t i = 0; i < size; ++i) {
      total[i] += real[i] * real[i] + imaginary[i] * imaginary[i];
    }
  }
  // Doubles that are not negative are ordered as their bits are.
  std::uint64_t largest = 0;
  for (const double value : total) {
    const std::uint64_t shortfall = largest - std::bit_cast<std::uint64_t>(value);
    largest -= shortfall & sign_mask(shortfall);
  }
  return std::bit_cast<double>(largest);
}

EvaluationKey::EvaluationKey(Context context, unsigned digit_bits)
    : context_(std::move(context)), digit_bits_(digit_bits) {
  const Ring& ring = scheme().ring();
  for (std::size_t shift = 1; shift < ring.size(); shift *= 2) {
    Polynomial monomial = ring.zero(ring.size());
    for (std::size_t i = 0; i < ring.limbs(); ++i) {
      monomial.limb(i)[shift] = 1;
      kernels::forward(monomial.limb(i), ring.tables(i));
    }
    levels_.push_back({{ring.size(), ring.size() / shift + 1}, std::move(monomial), {}, {}});
    for (std::size_t i = 0; i < ring.limbs(); ++i) {
      levels_.back().limbs.emplace_back(2 * entries_in_level(ring, digit_bits), ring.size());
    }
  }
}

void EvaluationKey::add_entry(Level& level, std::size_t i, unsigned k, const Polynomial& b,
                              const Polynomial& a, const Seed& seed) const {
  const std::size_t row = 2 * level.seeds.size();
  level.seeds.push_back(seed);
  for (std::size_t limb = 0; limb < b.limbs(); ++limb) {
    std::ranges::copy(b.limb(limb), level.limbs[limb][row].begin());
    std::ranges::copy(a.limb(limb), level.limbs[limb][row + 1].begin());
  }
  if (k == 0) return;
  const Modulus& q = scheme().ring().prime(i);
  for (const std::size_t half : {row, row + 1}) {
    kernels::scale_add(level.limbs[i][half], level.limbs[i][half - 2 * k],
                       q.value() - (std::uint64_t{1} << (k * digit_bits_)), q);
  }
}

unsigned EvaluationKey::digits(const Modulus& prime) const { return digits_in(prime, digit_bits_); }

double EvaluationKey::packing_noise(std::size_t count) const {
  return noise_of_packing(scheme().ring(), digit_bits_, count);
}

std::shared_ptr<EvaluationKey> EvaluationKey::generate(const SecretKey& key, Job& job) {
  const auto* scheme = dynamic_cast<const Scheme*>(key.context().scheme.get());
  if (scheme == nullptr) {
    throw std::invalid_argument("only hecache's own BGV has evaluation keys; use he.keygen()");
  }
  const Ring& ring = scheme->ring();
  const SecretPolynomial& negated = dynamic_cast<const rlwe::SecretKey&>(key).negated();
  const unsigned bits = choose_digit_bits(*scheme);
  std::shared_ptr<EvaluationKey> out(new EvaluationKey(key.context(), bits));
  if (flooding_bits(out->packing_noise(ring.size()), 1) <= widest_flooding(scheme->limits())) {
    out->public_ = std::dynamic_pointer_cast<const rlwe::PublicKey>(key.public_key());
  }

  job.expect(out->levels_.size() * entries_in_level(ring, bits));
  job.parallel_for(out->levels_.size(), [&](std::size_t j) {
    Level& level = out->levels_[j];
    const std::vector<SmallPolynomial> errors = draw_level_errors(ring, bits);
    SecretBuffer<std::uint64_t> image(ring.size());  // -tau(s)
    for (std::size_t i = 0; i < ring.limbs(); ++i) {
      const Modulus& q = ring.prime(i);
      level.tau.apply(image, negated.limb(i));
      for (unsigned k = 0; k < digits_in(q, bits); ++k) {
        const Seed seed = system_seed();
        const Polynomial a = ring.expand(seed);
        const SmallPolynomial& error = errors[level.seeds.size()];
        Polynomial b = rlwe::encrypt_error(ring, scheme->error_factor(), negated, error, a);
        kernels::scale_add(b.limb(i), image, q.value() - (std::uint64_t{1} << (k * bits)), q);
        out->add_entry(level, i, k, b, a, seed);
        job.advance(1);
      }
    }
  });
  return out;
}

void EvaluationKey::write(Writer& writer) const {
  const Ring& ring = scheme().ring();
  writer.put<std::uint8_t>(static_cast<std::uint8_t>(digit_bits_));
  Polynomial b(ring.limbs(), ring.size());
  for (const Level& level : levels_) {
    std::size_t entry = 0;
    for (std::size_t i = 0; i < ring.limbs(); ++i) {
      for (unsigned k = 0; k < digits(ring.prime(i)); ++k, ++entry) {
        for (std::size_t limb = 0; limb < ring.limbs(); ++limb) {
          std::ranges::copy(level.limbs[limb][2 * entry], b.limb(limb).begin());
        }
        if (k > 0) {
          kernels::scale_add(b.limb(i), level.limbs[i][2 * (entry - k)],
                             std::uint64_t{1} << (k * digit_bits_), ring.prime(i));
        }
        ring.write_polynomial(writer, b, ring.size());
        writer.put<Seed>(level.seeds[entry]);
      }
    }
  }
  if (public_) public_->write(writer);
}

std::shared_ptr<EvaluationKey> EvaluationKey::read(const Context& context, Reader& reader) {
  require_valid(context.scheme->tag() == SchemeTag::kBgv, "its scheme has no evaluation keys");
  const auto& scheme = dynamic_cast<const Scheme&>(*context.scheme);
  const Ring& ring = scheme.ring();
  const unsigned bits = reader.get<std::uint8_t>();
  require_valid(bits >= 1 && bits <= kWidestDigit, "the digit size is out of range");
  require_valid(leaves_room(scheme, bits, kLargestNoiseShare),
                "its digits leave no room for noise");
  require_valid(bytes_of_entries(ring, bits) <= kMaxBytes, "it is past the limit of 1 GiB");
  reader.require(bytes_of_entries(ring, bits));

  std::shared_ptr<EvaluationKey> out(new EvaluationKey(context, bits));
  for (Level& level : out->levels_) {
    for (std::size_t i = 0; i < ring.limbs(); ++i) {
      for (unsigned k = 0; k < digits_in(ring.prime(i), bits); ++k) {
        const Polynomial b = ring.read_polynomial(reader, ring.size());
        const auto seed = reader.get<Seed>();
        out->add_entry(level, i, k, b, ring.expand(seed), seed);
      }
    }
  }
  if (reader.remaining() >= 2 * bytes_of_polynomial(ring)) {
    out->public_ = rlwe::PublicKey::read({context.scheme, &scheme}, reader);
    require_valid(out->public_->context().key_id == context.key_id,
                  "its public key does not match its id");
  }
  return out;
}

}  // namespace hecache::bgv
