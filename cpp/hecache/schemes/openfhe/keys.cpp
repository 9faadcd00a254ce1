#include "hecache/schemes/openfhe/keys.hpp"

#include <algorithm>
#include <utility>

#include "hecache/kernels/kernels.hpp"
#include "hecache/schemes/rlwe/key_parts.hpp"
#include "hecache/schemes/rlwe/noise.hpp"

namespace hecache::openfhe {
namespace {

// out = factor * small + message, transformed. The message may be empty.
void transform(kernels::Residues out, const SmallPolynomial& small, std::uint64_t factor,
               const NttTables& tables, const Encoded& message) {
  if (message.low.empty()) {
    rlwe::transform_small(out, small, factor, tables);
    return;
  }
  const Modulus& q = tables.modulus();
  message.lift(out, q);
  kernels::lift_small_add(out, small, q.reduce(factor), q);
  kernels::forward(out, tables);
}

// The noise model takes the binomial's variance, so it holds for this narrower Gaussian too.
static_assert(kGaussianDeviation * kGaussianDeviation < kErrorVariance);

}  // namespace

PublicKey::PublicKey(std::shared_ptr<const Scheme> scheme, Polynomial b, Polynomial a)
    : scheme_(std::move(scheme)),
      b_(std::move(b)),
      a_(std::move(a)),
      context_{scheme_, scheme_->key_id()} {}

std::shared_ptr<PublicKey> PublicKey::read(const std::shared_ptr<const Scheme>& scheme,
                                           Reader& reader) {
  return rlwe::read_public_key<PublicKey>(scheme, reader);
}

void PublicKey::write(Writer& writer) const {
  rlwe::write_public_key(writer, scheme_->ring(), b_, a_);
}

std::unique_ptr<Ciphertext> PublicKey::seal(const Message* message) const {
  const Ring& ring = scheme_->ring();
  const std::uint64_t t = scheme_->parameters().noise_scale;
  auto out = scheme_->blank(rlwe::public_key_noise(ring.size()));
  const Encoded encoded = message != nullptr ? scheme_->admit(*out, *message) : Encoded{};
  Generator generator;
  const SmallPolynomial u = sample_ternary(generator, ring.size());
  const SmallPolynomial e0 = sample_gaussian(generator, ring.size());
  const SmallPolynomial e1 = sample_gaussian(generator, ring.size());

  SecretBuffer<std::uint64_t> u_limb(ring.size());
  for (std::size_t i = 0; i < ring.limbs(); ++i) {
    const auto c0 = out->data.elements[0].limb(i);
    const auto c1 = out->data.elements[1].limb(i);
    rlwe::transform_small(u_limb, u, 1, ring.tables(i));
    transform(c0, e0, t, ring.tables(i), encoded);
    kernels::multiply_add(c0, b_.limb(i), u_limb, ring.prime(i));
    rlwe::transform_small(c1, e1, t, ring.tables(i));
    kernels::multiply_add(c1, a_.limb(i), u_limb, ring.prime(i));
  }
  rlwe::wipe_kernel_frames();
  return out;
}

std::unique_ptr<Ciphertext> PublicKey::unsafe_errorless_zero() const {
  const Ring& ring = scheme_->ring();
  auto out = scheme_->blank(rlwe::public_key_noise(ring.size()));
  Generator generator;
  const SmallPolynomial u = sample_ternary(generator, ring.size());
  for (std::size_t i = 0; i < ring.limbs(); ++i) {
    const auto c1 = out->data.elements[1].limb(i);
    rlwe::transform_small(c1, u, 1, ring.tables(i));
    kernels::multiply(out->data.elements[0].limb(i), b_.limb(i), c1, ring.prime(i));
    kernels::multiply(c1, a_.limb(i), c1, ring.prime(i));
  }
  return out;
}

SecretKey::SecretKey(std::shared_ptr<const Scheme> scheme, SmallPolynomial secret,
                     std::shared_ptr<const PublicKey> public_key)
    : scheme_(std::move(scheme)),
      secret_(std::move(secret)),
      negated_(rlwe::negate_and_transform(scheme_->ring(), secret_)),
      public_(std::move(public_key)) {
  if (public_) return;
  auto zero = std::move(seal(nullptr)->data.elements);
  public_ = std::make_shared<PublicKey>(scheme_, std::move(zero[0]), std::move(zero[1]));
}

std::shared_ptr<SecretKey> SecretKey::read(const std::shared_ptr<const Scheme>& scheme,
                                           Reader& reader) {
  auto public_key = PublicKey::read(scheme, reader);
  SmallPolynomial secret = rlwe::read_secret(scheme->ring(), reader);
  auto key = std::make_shared<SecretKey>(scheme, std::move(secret), public_key);
  rlwe::require_pair(key->opens(*public_key));
  rlwe::wipe_kernel_frames();
  return key;
}

bool SecretKey::opens(const PublicKey& key) const {
  const Ring& ring = scheme_->ring();
  const Ring& other = key.scheme().ring();
  return ring.size() == other.size() && std::ranges::equal(ring.primes(), other.primes()) &&
         rlwe::is_pair(ring, scheme_->parameters().noise_scale, key.b(), key.a(), negated_);
}

void SecretKey::write(Writer& writer) const {
  public_->write(writer);
  writer.bytes(std::as_bytes(secret_.span()));
}

std::unique_ptr<Ciphertext> SecretKey::seal(const Message* message) const {
  const Ring& ring = scheme_->ring();
  auto out = scheme_->blank(rlwe::secret_key_noise());
  const Encoded encoded = message != nullptr ? scheme_->admit(*out, *message) : Encoded{};
  Generator generator;
  const SmallPolynomial e = sample_gaussian(generator, ring.size());
  Generator uniform(system_seed());
  for (std::size_t i = 0; i < ring.limbs(); ++i) {
    const auto c0 = out->data.elements[0].limb(i);
    const auto c1 = out->data.elements[1].limb(i);
    sample_uniform(uniform, c1, ring.prime(i));
    transform(c0, e, scheme_->parameters().noise_scale, ring.tables(i), encoded);
    kernels::multiply_add(c0, c1, negated_.limb(i), ring.prime(i));
  }
  rlwe::wipe_kernel_frames();
  return out;
}

void SecretKey::decrypt(const hecache::Ciphertext& ciphertext, Plaintext out) const {
  const Ring& ring = scheme_->ring();
  const std::vector<Polynomial>& elements = cast(ciphertext).data.elements;
  SecretPolynomial phase(elements.front().limbs(), ring.size());
  for (std::size_t i = 0; i < phase.limbs(); ++i) {
    const auto limb = phase.limb(i);
    kernels::ConstResidues higher = elements.back().limb(i);
    // Horner's rule in s.
    for (std::size_t k = elements.size() - 1; k > 0; --k, higher = limb) {
      kernels::multiply(limb, higher, negated_.limb(i), ring.prime(i));
      kernels::subtract(limb, elements[k - 1].limb(i), limb, ring.prime(i));
    }
    kernels::inverse(limb, ring.tables(i));
  }
  rlwe::wipe_kernel_frames();
  const SecretBuffer<std::int64_t> digits = ring.mixed_radix(phase);
  scheme_->decode(cast(ciphertext), digits, out);
}

}  // namespace hecache::openfhe
