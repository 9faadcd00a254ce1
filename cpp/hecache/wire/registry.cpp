#include "hecache/wire/registry.hpp"

#include <stdexcept>

#include "hecache/base/errors.hpp"
#include "hecache/schemes/bgv/bgv.hpp"
#include "hecache/schemes/ckks/ckks.hpp"
#include "hecache/schemes/fahe/keys.hpp"
#include "hecache/schemes/openfhe/keys.hpp"
#include "hecache/schemes/paillier/keys.hpp"
#include "hecache/schemes/rlwe/keys.hpp"

namespace hecache::wire {
namespace {

[[noreturn]] void throw_unknown() {
  throw Error("the data uses a scheme that this release does not know; upgrade hecache");
}

// A shared key ends with its `Sharing`. Any other ending is the caller's to refuse.
std::shared_ptr<Key> with_parties(const std::shared_ptr<const rlwe::Scheme>& scheme,
                                  std::shared_ptr<rlwe::PublicKey> key, Reader& reader) {
  if (scheme->tag() != SchemeTag::kBgv || reader.remaining() != sizeof(rlwe::Sharing)) return key;
  const auto parties = Reader(reader).get<std::uint8_t>();
  if (parties < 2 || parties > rlwe::kMaxParties) return key;
  const rlwe::Sharing sharing{reader.get<std::uint8_t>(), reader.get<Seed>()};
  return std::make_shared<rlwe::PublicKey>(scheme, key->b(), key->a(), sharing);
}

}  // namespace

std::shared_ptr<const Scheme> read_scheme(SchemeTag tag, Reader& reader) {
  try {
    if (tag == SchemeTag::kBgv) return bgv::Scheme::read(reader);
    if (tag == SchemeTag::kCkks) return ckks::Scheme::read(reader);
    if (tag == SchemeTag::kPaillier) return paillier::Scheme::read(reader);
    if (tag == SchemeTag::kFahe) return fahe::Scheme::read(reader);
    if (tag == SchemeTag::kOpenFheBgv) return openfhe::Scheme::read(openfhe::Kind::kBgv, reader);
    if (tag == SchemeTag::kOpenFheCkks) return openfhe::Scheme::read(openfhe::Kind::kCkks, reader);
  } catch (const std::invalid_argument& problem) {
    require_valid(false, problem.what());
  }
  throw_unknown();
}

std::shared_ptr<Key> read_key_of(const std::shared_ptr<const Scheme>& scheme, bool secret,
                                 Reader& reader) {
  if (const auto ring = std::dynamic_pointer_cast<const rlwe::Scheme>(scheme)) {
    if (secret) return rlwe::SecretKey::read(ring, reader);
    return with_parties(ring, rlwe::PublicKey::read(ring, reader), reader);
  }
  if (const auto imported = std::dynamic_pointer_cast<const openfhe::Scheme>(scheme)) {
    if (secret) return openfhe::SecretKey::read(imported, reader);
    return openfhe::PublicKey::read(imported, reader);
  }
  if (const auto packed = std::dynamic_pointer_cast<const paillier::Scheme>(scheme)) {
    if (secret) return paillier::SecretKey::read(*packed, reader);
    return std::make_shared<paillier::PublicKey>(packed);
  }
  if (const auto symmetric = std::dynamic_pointer_cast<const fahe::Scheme>(scheme)) {
    if (secret) return fahe::SecretKey::read(symmetric, reader);
    return fahe::PublicKey::read(symmetric, reader);
  }
  throw_unknown();
}

}  // namespace hecache::wire
