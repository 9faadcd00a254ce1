#include "hecache/schemes/fahe/keys.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <utility>

#include "hecache/base/cipher.hpp"
#include "hecache/bigint/random.hpp"
#include "hecache/random/generator.hpp"

namespace hecache::fahe {
namespace {

// Where the parts of a secret key start, in words.
constexpr std::size_t kPositionAt = 4;
constexpr std::size_t kPrimeAt = 5;

words::Secret blank_secret(const Scheme& scheme) {
  return words::zeros(kPrimeAt + words::count_for(scheme.eta()));
}

}  // namespace

PublicKey::PublicKey(const std::shared_ptr<const Scheme>& scheme, const Digest& digest)
    : digest_(digest), context_{scheme} {
  context_.key_id = fingerprint(*scheme);
}

std::shared_ptr<PublicKey> PublicKey::read(const std::shared_ptr<const Scheme>& scheme,
                                           Reader& reader) {
  return std::make_shared<PublicKey>(scheme, reader.get<Digest>());
}

FreshZero PublicKey::encrypt_zero() const {
  throw std::invalid_argument("FAHE is symmetric; encrypt with the secret key");
}

SecretKey::SecretKey(std::shared_ptr<const Scheme> scheme, words::Secret secret)
    : scheme_(std::move(scheme)),
      secret_(std::move(secret)),
      quotient_limit_(words::divide_power_of_two(scheme_->gamma(), prime())),
      reducer_(prime(), scheme_->width()),
      public_(std::make_shared<PublicKey>(scheme_, sha256(std::as_bytes(secret_.span())))) {}

unsigned SecretKey::position() const { return static_cast<unsigned>(secret_[kPositionAt]); }
words::View SecretKey::prime() const { return secret_.span().subspan(kPrimeAt); }

std::shared_ptr<SecretKey> SecretKey::generate(const std::shared_ptr<const Scheme>& scheme) {
  const Parameters& parameters = scheme->parameters();
  words::Secret secret = blank_secret(*scheme);
  Generator generator;
  generator.fill(secret.span().first(kPositionAt));
  secret[kPositionAt] = parameters.lambda;
  if (parameters.variant == 2) {
    const std::array<std::uint64_t, 1> positions{parameters.lambda + 1};
    words::draw_below(secret.span().subspan(kPositionAt, 1), positions, generator);
  }
  random_prime(generator, scheme->eta())
      .to_bytes(std::as_writable_bytes(secret.span().subspan(kPrimeAt)));
  return std::make_shared<SecretKey>(scheme, std::move(secret));
}

std::shared_ptr<SecretKey> SecretKey::read(const std::shared_ptr<const Scheme>& scheme,
                                           Reader& reader) {
  const Parameters& parameters = scheme->parameters();
  words::Secret secret = blank_secret(*scheme);
  std::memcpy(secret.data(), reader.bytes(secret.bytes()).data(), secret.bytes());
  const std::uint64_t position = secret[kPositionAt];
  require_valid(
      parameters.variant == 1 ? position == parameters.lambda : position <= parameters.lambda,
      "the position of the message is out of range");
  const Integer p = Integer::from_bytes(std::as_bytes(secret.span().subspan(kPrimeAt)));
  require_valid(p.bits() == scheme->eta() && is_prime(p),
                "the secret is not a prime of the right length");
  return std::make_shared<SecretKey>(scheme, std::move(secret));
}

FreshZero SecretKey::encrypt_zero() const {
  const Parameters& parameters = scheme_->parameters();
  Generator generator;
  words::Secret quotient(quotient_limit_.size());
  words::draw_below(quotient, quotient_limit_, generator);

  const unsigned gap = parameters.alpha + parameters.message_bits;
  words::Secret noise(prime().size());
  generator.fill(noise.span());
  words::clear(noise, position(), position() + gap);
  words::clear(noise, parameters.lambda + gap);

  // The product is below 2^gamma, though its factors may have a word more than the ciphertext.
  const std::size_t width = scheme_->width();
  const std::size_t used = quotient.size() + prime().size();
  auto zero = std::make_unique<Ciphertext>(width);
  if (used <= width) {
    words::multiply(zero->number.span().first(used), quotient, prime());
    std::ranges::fill(zero->number.span().subspan(used), 0);
  } else {
    words::Secret product(used);
    words::multiply(product, quotient, prime());
    std::copy_n(product.begin(), width, zero->number.begin());
  }
  words::add(zero->number, noise);
  zero->message_shift = position() + parameters.alpha;
  zero->bounds.noise = 1;
  return FreshZero(std::move(zero));
}

void SecretKey::decrypt(const hecache::Ciphertext& ciphertext, Plaintext out) const {
  const auto values = std::get<std::span<std::int64_t>>(out);
  if (values.size() != 1) throw std::invalid_argument("a FAHE ciphertext holds one value");
  const Ciphertext& own = cast(ciphertext);
  const unsigned alpha = scheme_->parameters().alpha;
  words::Secret residue = reducer_.remainder(own.number);
  // Above the message, FAHE2 has noise and FAHE1 must have nothing.
  const unsigned shift = position() + alpha;
  if (scheme_->parameters().variant == 2) words::clear(residue, shift + scheme_->sum_bits());
  const std::uint64_t carries = words::field(residue, position(), alpha);
  const std::uint64_t biased = words::field(residue, shift, 64);
  if (static_cast<double>(carries) > own.bounds.noise || !words::fits(residue, shift + 64) ||
      static_cast<double>(own.bias) > own.bounds.value || biased > 2 * own.bias) {
    throw_out_of_bounds();
  }
  const auto value = static_cast<std::int64_t>(biased - own.bias);
  values[0] = own.negated ? -value : value;
}

}  // namespace hecache::fahe
