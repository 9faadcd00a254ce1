#include "hecache/schemes/paillier/keys.hpp"

#include <stdexcept>
#include <utility>

namespace hecache::paillier {

PublicKey::PublicKey(std::shared_ptr<const Scheme> scheme) : context_{std::move(scheme)} {
  context_.key_id = fingerprint(*context_.scheme);
}

FreshZero PublicKey::encrypt_zero() const {
  return FreshZero(std::make_unique<Ciphertext>(scheme().system().encrypt_zero()));
}

SecretKey::SecretKey(Trapdoor trapdoor)
    : trapdoor_(std::move(trapdoor)),
      public_(std::make_shared<PublicKey>(std::make_shared<Scheme>(trapdoor_.system()))) {}

void SecretKey::decrypt(const hecache::Ciphertext& ciphertext, Plaintext out) const {
  public_->scheme().decode(cast(ciphertext), trapdoor_.decrypt_signed(cast(ciphertext).residue),
                           std::get<std::span<std::int64_t>>(out));
}

void SecretKey::write(Writer& writer) const {
  trapdoor_.p().write(writer, public_->scheme().modulus_bytes());
}

std::shared_ptr<SecretKey> SecretKey::read(const Scheme& scheme, Reader& reader) {
  constexpr const char* kProblem = "the secret key does not match its public key";
  const Integer& n = scheme.system().n();
  const Integer p = Integer::from_bytes(reader.bytes(scheme.modulus_bytes()));
  require_valid(p > 1 && n % p == 0 && p * p < n, kProblem);
  std::shared_ptr<SecretKey> key;
  try {
    key = std::make_shared<SecretKey>(Trapdoor(p, n / p, scheme.system().s()));
  } catch (const std::invalid_argument&) {
    require_valid(false, kProblem);
  }
  return key;
}

}  // namespace hecache::paillier
