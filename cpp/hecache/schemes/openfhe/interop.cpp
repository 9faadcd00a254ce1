#include "hecache/schemes/openfhe/interop.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "hecache/kernels/kernels.hpp"
#include "hecache/schemes/openfhe/keys.hpp"

namespace hecache::openfhe {
namespace {

// The limbs for the ring's primes.
template <bool kSecret>
BasicPolynomial<kSecret> own_limbs(const Ring& ring, const BasicPolynomial<kSecret>& given) {
  require_valid(given.limbs() >= ring.limbs() && given.width() == ring.size(),
                "a key does not have the shape of its context");
  BasicPolynomial<kSecret> out(ring.limbs(), ring.size());
  for (std::size_t i = 0; i < ring.limbs(); ++i) {
    const std::uint64_t prime = ring.prime(i).value();
    require_valid(std::ranges::all_of(given.limb(i), [&](auto word) { return word < prime; }),
                  "a residue is past its prime");
    std::ranges::copy(given.limb(i), out.limb(i).begin());
  }
  return out;
}

SmallPolynomial ternary_secret(const Ring& ring, SecretPolynomial secret) {
  SmallPolynomial out(ring.size());
  SecretBuffer<std::int64_t> centred(ring.size());
  std::int64_t signs = 0;
  std::int64_t differences = 0;
  for (std::size_t i = 0; i < ring.limbs(); ++i) {
    kernels::inverse(secret.limb(i), ring.tables(i));
    kernels::center(centred, secret.limb(i), ring.prime(i));
    for (std::size_t k = 0; k < out.size(); ++k) {
      if (i == 0) out[k] = static_cast<std::int8_t>(centred[k]);
      signs |= (1 - centred[k]) | (1 + centred[k]);
      differences |= centred[k] - out[k];
    }
  }
  require_valid(signs >= 0 && differences == 0, "the secret is not ternary");
  return out;
}

const Scheme& scheme_of(const Context& context) {
  const auto* scheme = dynamic_cast<const Scheme*>(context.scheme.get());
  if (scheme == nullptr) {
    throw std::invalid_argument("the key is not from OpenFHE; use he.openfhe.import_key(...)");
  }
  return *scheme;
}

}  // namespace

std::shared_ptr<hecache::Key> import_public_key(Parameters parameters, const PublicKeyData& key) {
  const auto scheme = Scheme::make(std::move(parameters));
  return std::make_shared<PublicKey>(scheme, own_limbs(scheme->ring(), key.b),
                                     own_limbs(scheme->ring(), key.a));
}

std::shared_ptr<hecache::SecretKey> import_secret_key(Parameters parameters,
                                                      const SecretKeyData& key) {
  const auto scheme = Scheme::make(std::move(parameters));
  const Ring& ring = scheme->ring();
  return std::make_shared<SecretKey>(scheme, ternary_secret(ring, own_limbs(ring, key.s)), nullptr);
}

const Parameters* parameters_of(const hecache::Scheme& scheme) {
  const auto* own = dynamic_cast<const Scheme*>(&scheme);
  return own == nullptr ? nullptr : &own->parameters();
}

const CiphertextData& data_of(const hecache::Ciphertext& ciphertext) {
  return cast(ciphertext).data;
}

std::size_t slot_count(const Context& context, const CiphertextData& data) {
  const Scheme& scheme = scheme_of(context);
  return scheme.is_exact() ? scheme.slots() : data.slots;
}

std::unique_ptr<hecache::Ciphertext> import_ciphertext(const Context& context,
                                                       CiphertextData data) {
  return scheme_of(context).adopt(std::move(data));
}

}  // namespace hecache::openfhe
