#include "hecache/wire/key_format.hpp"

#include <openssl/evp.h>

#include <cstdint>
#include <stdexcept>
#include <string>

#include "hecache/base/cipher.hpp"
#include "hecache/base/errors.hpp"
#include "hecache/random/generator.hpp"
#include "hecache/schemes/rlwe/keys.hpp"
#include "hecache/wire/registry.hpp"

namespace hecache::wire {
namespace {

// scrypt with N = 2^cost, r = 8 and p = 1 takes 2^cost KiB: 128 MiB when written, and at most
// 1 GiB for a file that asks for more.
constexpr std::uint8_t kCost = 17;
constexpr std::uint8_t kMaxCost = 20;

constexpr std::uint16_t kEvaluationKeyVersion = 2;
constexpr std::uint16_t kSharedKeyVersion = 2;

Cipher passphrase_cipher(Cipher::Mode mode, Bytes passphrase, const Seed& salt, unsigned cost) {
  SecretBuffer<std::byte> key(32);
  check_openssl(EVP_PBE_scrypt(reinterpret_cast<const char*>(passphrase.data()), passphrase.size(),
                               reinterpret_cast<const unsigned char*>(salt.data()), salt.size(),
                               std::uint64_t{1} << cost, 8, 1, std::uint64_t{4096} << cost,
                               reinterpret_cast<unsigned char*>(key.data()), key.size()));
  return {mode, key.span().first<32>()};
}

SecretBuffer<std::byte> seal(const Header& header, const std::function<void(Writer&)>& body) {
  return to_bytes<SecretBuffer<std::byte>>(
      [&](Writer& writer) { write_envelope(writer, header, body); });
}

SecretBuffer<std::byte> unlock(Bytes body, std::optional<Bytes> passphrase) {
  if (!passphrase) throw WrongKeyError("the key is locked; pass its passphrase as passphrase=");
  Reader reader(body);
  const auto cost = reader.get<std::uint8_t>();
  require_valid(cost >= 1 && cost <= kMaxCost, "the cost of scrypt is out of range");
  const auto salt = reader.get<Seed>();
  const auto tag = reader.get<Cipher::Tag>();
  SecretBuffer<std::byte> plain(reader.remaining());
  Cipher cipher = passphrase_cipher(Cipher::Mode::kGcmDecrypt, *passphrase, salt, cost);
  cipher.apply(reader.bytes(plain.size()), plain);
  if (!cipher.verify(tag)) {
    throw WrongKeyError("the passphrase is wrong; use the one that the key was saved with");
  }
  return plain;
}

std::uint16_t version_of_key(const Key& key) {
  return rlwe::is_shared(key) ? kSharedKeyVersion : 1;
}

}  // namespace

std::shared_ptr<Key> read_unlocked(const Envelope& envelope) {
  const Kind kind = envelope.header.kind;
  if (kind == Kind::kEvaluationKey) {
    throw std::invalid_argument(
        "the data holds an evaluation key, which can neither encrypt nor decrypt; use the public "
        "or the secret key");
  }
  if (kind != Kind::kPublicKey && kind != Kind::kSecretKey) {
    throw std::invalid_argument("the data holds encrypted values, not a key");
  }
  Reader reader(envelope.body);
  const auto scheme = read_scheme(envelope.header.scheme, reader);
  auto key = read_key_of(scheme, kind == Kind::kSecretKey, reader);
  reader.finish();
  require_valid(key->context().key_id == envelope.header.key_id, "the key does not match its id");
  require_valid(envelope.header.version >= version_of_key(*key),
                "format version 1 has no shared keys");
  return key;
}

SecretBuffer<std::byte> write_key(const Key& key, std::optional<Bytes> passphrase) {
  const Context& context = key.context();
  const bool secret = dynamic_cast<const SecretKey*>(&key) != nullptr;
  const Header header{secret ? Kind::kSecretKey : Kind::kPublicKey, context.scheme->tag(),
                      context.key_id, version_of_key(key)};
  const auto body = [&](Writer& writer) {
    context.scheme->write(writer);
    key.write(writer);
  };
  return write_key_file(header, body, passphrase);
}

SecretBuffer<std::byte> write_key_file(Header header, const std::function<void(Writer&)>& body,
                                       std::optional<Bytes> passphrase) {
  SecretBuffer<std::byte> inner = seal(header, body);
  if (!passphrase) return inner;

  const Seed salt = system_seed();
  Cipher cipher = passphrase_cipher(Cipher::Mode::kGcmEncrypt, *passphrase, salt, kCost);
  cipher.apply(inner, inner);
  const Cipher::Tag tag = cipher.tag();
  header.kind = Kind::kLockedKey;
  return seal(header, [&](Writer& writer) {
    writer.put<std::uint8_t>(kCost);
    writer.put<Seed>(salt);
    writer.put<Cipher::Tag>(tag);
    writer.bytes(inner);
  });
}

std::shared_ptr<Key> read_key(Bytes data, std::optional<Bytes> passphrase) {
  SecretBuffer<std::byte> unlocked;
  return read_unlocked(open_key_file(data, passphrase, unlocked));
}

Envelope open_key_file(Bytes data, std::optional<Bytes> passphrase,
                       SecretBuffer<std::byte>& unlocked) {
  const Envelope envelope = open_envelope(data);
  if (envelope.header.kind != Kind::kLockedKey) return envelope;
  unlocked = unlock(envelope.body, passphrase);
  const Envelope own = open_envelope(unlocked);
  require_valid(
      own.header.key_id == envelope.header.key_id && own.header.scheme == envelope.header.scheme,
      "the locked key is not the one that its header names");
  return own;
}

void write_evaluation_key(Writer& writer, const bgv::EvaluationKey& key) {
  const Header header{Kind::kEvaluationKey, key.scheme().tag(), key.context().key_id,
                      kEvaluationKeyVersion};
  write_envelope(writer, header, [&](Writer& body) {
    key.scheme().write(body);
    key.write(body);
  });
}

std::shared_ptr<bgv::EvaluationKey> read_evaluation_key(Bytes data) {
  try {
    const auto [header, body] = open_envelope(data);
    if (header.kind != Kind::kEvaluationKey) {
      throw std::invalid_argument(
          "the data is no evaluation key; make one with key.evaluation_key()");
    }
    require_valid(header.version >= kEvaluationKeyVersion,
                  "format version 1 has no evaluation keys");
    Reader reader(body);
    auto key =
        bgv::EvaluationKey::read({read_scheme(header.scheme, reader), header.key_id}, reader);
    reader.finish();
    return key;
  } catch (const CorruptDataError& problem) {
    throw CorruptDataError(std::string("the evaluation key cannot be read: ") + problem.what());
  }
}

}  // namespace hecache::wire
