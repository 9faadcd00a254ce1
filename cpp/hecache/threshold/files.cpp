#include "hecache/threshold/files.hpp"

#include <stdexcept>

#include "hecache/wire/key_format.hpp"

namespace hecache::threshold {
namespace {

const KeyId& id_of(const Share& share) { return share.public_key()->context().key_id; }
const KeyId& id_of(const Party& party) { return party.group().id(); }

SecretBuffer<std::byte> write_as(wire::Kind kind, const auto& own,
                                 std::optional<Bytes> passphrase) {
  return wire::write_key_file(
      {kind, SchemeTag::kBgv, id_of(own), kVersion}, [&](Writer& writer) { own.write(writer); },
      passphrase);
}

template <class T>
std::shared_ptr<T> read_as(const wire::Envelope& envelope) {
  require_valid(envelope.header.version == kVersion && envelope.header.scheme == SchemeTag::kBgv,
                "a share has the wrong version or scheme");
  Reader reader(envelope.body);
  auto own = T::read(reader);
  reader.finish();
  require_valid(id_of(*own) == envelope.header.key_id, "a share does not match its id");
  return own;
}

}  // namespace

SecretBuffer<std::byte> write_file(const Share& share, std::optional<Bytes> passphrase) {
  return write_as(wire::Kind::kShare, share, passphrase);
}

SecretBuffer<std::byte> write_file(const Party& party, std::optional<Bytes> passphrase) {
  return write_as(wire::Kind::kParty, party, passphrase);
}

KeyFile read_file(Bytes data, std::optional<Bytes> passphrase) {
  SecretBuffer<std::byte> unlocked;
  const wire::Envelope envelope = wire::open_key_file(data, passphrase, unlocked);
  const wire::Kind kind = envelope.header.kind;
  if (kind == wire::Kind::kShare) return read_as<Share>(envelope);
  if (kind == wire::Kind::kParty) return read_as<Party>(envelope);
  if (kind >= wire::Kind::kHello && kind <= wire::Kind::kPart) {
    throw std::invalid_argument("the data is a message between the parties of a key, not a key");
  }
  return wire::read_unlocked(envelope);
}

}  // namespace hecache::threshold
