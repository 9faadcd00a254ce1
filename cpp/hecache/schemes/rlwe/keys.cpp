#include "hecache/schemes/rlwe/keys.hpp"

#include <array>
#include <utility>

#include "hecache/base/memory.hpp"
#include "hecache/kernels/kernels.hpp"
#include "hecache/schemes/rlwe/key_parts.hpp"
#include "hecache/schemes/rlwe/noise.hpp"

namespace hecache::rlwe {
namespace {

// The constant coefficient of x*y, which is the mean of its transformed values.
std::uint64_t constant_of_product(kernels::ConstResidues x, kernels::ConstResidues y,
                                  const Modulus& q) {
  const std::uint64_t inverse_size = q.value() - (q.value() - 1) / x.size();
  return q.multiply(kernels::dot(x, y, q), inverse_size);
}

}  // namespace

// The kernels' frames lay where this function's own frame does.
[[gnu::noinline]] void wipe_kernel_frames() {
  std::array<std::byte, 8192> frames;  // NOLINT(*-member-init): it is only wiped
  memory::wipe(frames.data(), frames.size());
}

PublicKey::PublicKey(std::shared_ptr<const Scheme> scheme, Polynomial b, Polynomial a,
                     const Sharing& sharing)
    : scheme_(std::move(scheme)),
      b_(std::move(b)),
      a_(std::move(a)),
      sharing_(sharing),
      context_{scheme_, fingerprint(*scheme_)} {}

std::shared_ptr<PublicKey> PublicKey::read(const std::shared_ptr<const Scheme>& scheme,
                                           Reader& reader) {
  return read_public_key<PublicKey>(scheme, reader);
}

void PublicKey::write(Writer& writer) const {
  write_public_key(writer, scheme_->ring(), b_, a_);
  if (parties() == 1) return;
  writer.put<std::uint8_t>(parties());
  writer.bytes(sharing_.ceremony);
}

FreshZero PublicKey::encrypt_zero() const {
  Generator generator;
  return zero_from(generator);
}

FreshZero PublicKey::zero_from(Generator& generator) const {
  const Ring& ring = scheme_->ring();
  const std::uint64_t t = scheme_->error_factor();
  const SmallPolynomial u = sample_ternary(generator, ring.size());
  const SmallPolynomial e0 = sample_error(generator, ring.size());
  const SmallPolynomial e1 = sample_error(generator, ring.size());

  auto zero = scheme_->blank(public_key_noise(ring.size(), parties()));
  zero->c0 = Polynomial(ring.limbs(), ring.size());
  zero->c1 = Polynomial(ring.limbs(), ring.size());
  SecretBuffer<std::uint64_t> scratch(ring.size());
  for (std::size_t i = 0; i < ring.limbs(); ++i) {
    kernels::encrypt_zero(zero->c0.limb(i), zero->c1.limb(i), b_.limb(i), a_.limb(i), {u, e0, e1},
                          t, ring.tables(i), scratch);
  }
  wipe_kernel_frames();
  return FreshZero(std::move(zero));
}

std::unique_ptr<Ciphertext> PublicKey::unsafe_errorless_zero() const {
  const Ring& ring = scheme_->ring();
  Generator generator;
  const SmallPolynomial u = sample_ternary(generator, ring.size());

  auto zero = scheme_->blank(public_key_noise(ring.size(), parties()));
  zero->slots_are_coefficients = true;
  zero->c0 = Polynomial(ring.limbs(), 1);
  zero->c1 = Polynomial(ring.limbs(), ring.size());
  for (std::size_t i = 0; i < ring.limbs(); ++i) {
    const auto limb = zero->c1.limb(i);
    transform_small(limb, u, 1, ring.tables(i));
    zero->c0.limb(i)[0] = constant_of_product(b_.limb(i), limb, ring.prime(i));
    kernels::multiply(limb, limb, a_.limb(i), ring.prime(i));
  }
  return zero;
}

SecretKey::SecretKey(std::shared_ptr<const PublicKey> public_key, SmallPolynomial secret)
    : public_(std::move(public_key)),
      secret_(std::move(secret)),
      negated_(negate_and_transform(public_->scheme().ring(), secret_)) {}

std::shared_ptr<SecretKey> SecretKey::generate(const std::shared_ptr<const Scheme>& scheme) {
  Generator generator;
  return generate(scheme, generator, scheme->ring().expand(system_seed()));
}

std::shared_ptr<SecretKey> SecretKey::generate(const std::shared_ptr<const Scheme>& scheme,
                                               Generator& generator, Polynomial a) {
  const Ring& ring = scheme->ring();
  SmallPolynomial secret = sample_ternary(generator, ring.size());
  const SmallPolynomial e = sample_error(generator, ring.size());
  Polynomial b =
      encrypt_error(ring, scheme->error_factor(), negate_and_transform(ring, secret), e, a);
  return std::make_shared<SecretKey>(
      std::make_shared<PublicKey>(scheme, std::move(b), std::move(a)), std::move(secret));
}

std::shared_ptr<SecretKey> SecretKey::read(const std::shared_ptr<const Scheme>& scheme,
                                           Reader& reader) {
  auto public_key = PublicKey::read(scheme, reader);
  SmallPolynomial secret = read_secret(scheme->ring(), reader);
  auto key = std::make_shared<SecretKey>(public_key, std::move(secret));
  require_pair(is_pair(scheme->ring(), scheme->error_factor(), public_key->b(), public_key->a(),
                       key->negated()));
  wipe_kernel_frames();
  return key;
}

void SecretKey::write(Writer& writer) const {
  public_->write(writer);
  writer.bytes(std::as_bytes(secret_.span()));
}

FreshZero SecretKey::encrypt_zero() const {
  const Scheme& scheme = public_->scheme();
  const Ring& ring = scheme.ring();
  Generator generator;
  const SmallPolynomial e = sample_error(generator, ring.size());
  Seed seed{};
  generator.fill_bytes(seed);

  auto zero = scheme.blank(secret_key_noise());
  zero->seed = seed;
  zero->c0 = ring.expand(seed);
  for (std::size_t i = 0; i < ring.limbs(); ++i) {
    const auto limb = zero->c0.limb(i);
    kernels::inverse_noisy_product(limb, limb, negated_.limb(i), e, scheme.error_factor(),
                                   ring.tables(i));
  }
  wipe_kernel_frames();
  return FreshZero(std::move(zero));
}

SecretPolynomial mask_product(const Ring& ring, const Ciphertext& ciphertext,
                              const SecretPolynomial& factor, std::size_t width) {
  Polynomial expanded;
  const Polynomial& c1 = ciphertext.mask(ring, expanded);

  SecretPolynomial out(ring.limbs(), width);
  SecretBuffer<std::uint64_t> scratch(width > 1 && width < ring.size() ? ring.size() : 0);
  for (std::size_t i = 0; i < ring.limbs(); ++i) {
    const Modulus& q = ring.prime(i);
    const auto product = scratch.empty() ? out.limb(i) : scratch.span();
    if (width == 1) {
      product[0] = constant_of_product(c1.limb(i), factor.limb(i), q);
    } else {
      kernels::inverse_product(product, c1.limb(i), factor.limb(i), ring.tables(i));
    }
    if (!scratch.empty()) std::ranges::copy(product.first(width), out.limb(i).begin());
  }
  wipe_kernel_frames();
  return out;
}

SecretPolynomial SecretKey::phase(const Ciphertext& ciphertext) const {
  const Ring& ring = public_->scheme().ring();
  SecretPolynomial out = mask_product(ring, ciphertext, negated_, ciphertext.c0.width());
  for (std::size_t i = 0; i < ring.limbs(); ++i) {
    kernels::subtract(out.limb(i), ciphertext.c0.limb(i), out.limb(i), ring.prime(i));
  }
  return out;
}

void SecretKey::decrypt(const hecache::Ciphertext& ciphertext, Plaintext out) const {
  SecretPolynomial coefficients = phase(cast(ciphertext));
  public_->scheme().decode(cast(ciphertext), coefficients, out);
}

}  // namespace hecache::rlwe
