#include "hecache/wire/key_record.hpp"

#include <optional>
#include <stdexcept>

#include "hecache/base/buffer.hpp"
#include "hecache/base/errors.hpp"
#include "hecache/columns/hidden_rows.hpp"
#include "hecache/columns/sealed_rows.hpp"
#include "hecache/random/generator.hpp"
#include "hecache/schemes/rlwe/keys.hpp"
#include "hecache/wire/envelope.hpp"
#include "hecache/wire/wrapped_secret.hpp"

namespace hecache::wire {
namespace {

constexpr std::uint16_t kRecordVersion = 2;

// The first byte of an origin. For a wrapped secret it is also the bytes in each number.
enum class Origin : std::uint8_t { kSalt = 0, kBytes = 1, kWords = 4 };

struct KeyRecord {
  Header header;
  Bytes origin;
  Bytes note;
};

KeyRecord read_record(Bytes data) {
  const auto [header, body] = open_envelope(data);
  require_valid(header.kind == Kind::kKeyRecord && header.version == kRecordVersion,
                "a key record is of another kind");
  Reader reader(body);
  const Bytes origin = reader.bytes(reader.get<std::uint64_t>());
  const Bytes note = reader.bytes(reader.get<std::uint64_t>());
  reader.finish();
  const auto form = Reader(origin).get<Origin>();
  require_valid(form == Origin::kSalt ? origin.size() == 1 + sizeof(Seed)
                                      : form == Origin::kBytes || form == Origin::kWords,
                "a key record has an unknown origin");
  return {header, origin, note};
}

}  // namespace

std::vector<std::byte> hide_rows(const Key& key, const Strings& values, Bytes note, StringsOut out,
                                 Job& job) {
  require_lasting(key);
  if (rlwe::is_shared(key)) {
    throw std::invalid_argument(
        "a shared key cannot hide values, since its parties open only numbers; leave the column "
        "out, or hide it in a call of its own under an ordinary key");
  }
  SecretBuffer<std::byte> secret(kWrappedBytes);
  std::vector<std::byte> origin;
  if (const auto* own = dynamic_cast<const SecretKey*>(&key)) {
    secret = root_key(*own);
    origin = to_bytes([salt = system_seed()](Writer& writer) {
      writer.put<Origin>(Origin::kSalt);
      writer.put<Seed>(salt);
    });
  } else {
    Generator().fill(secret.span());
    origin = wrap_secret(key, secret.span());
  }
  const auto sealed = DataKey(secret.span(), origin).hide(values, note, out, job);
  const Context& context = key.context();
  const Header header{Kind::kKeyRecord, context.scheme->tag(), context.key_id, kRecordVersion};
  return to_bytes([&](Writer& writer) {
    write_envelope(writer, header, [&](Writer& body) {
      for (const Bytes field : {Bytes(origin), Bytes(sealed)}) {
        body.put<std::uint64_t>(field.size());
        body.bytes(field);
      }
    });
  });
}

KeyId key_of_record(Bytes record) { return read_record(record).header.key_id; }

std::vector<std::vector<std::byte>> reveal_rows(const SecretKey& key, const Strings& records,
                                                std::span<const std::int64_t> which,
                                                const Strings& rows, StringsOut out, Job& job) {
  const Context& context = key.context();
  const SecretBuffer<std::byte> root = root_key(key);
  std::vector<DataKey> keys(records.size());
  std::vector<std::vector<std::byte>> notes(records.size());
  job.expect(records.size());
  job.parallel_for(records.size(), [&](std::size_t i) {
    const auto [header, origin, note] = read_record(records[i]);
    context.require_same({context.scheme, header.key_id});
    require_valid(header.scheme == context.scheme->tag(), "one key id has two schemes");
    const bool wrapped = Reader(origin).get<Origin>() != Origin::kSalt;
    const auto secret = wrapped ? unwrap_secret(key, origin) : std::nullopt;
    // A secret that does not unwrap fails as a wrong one does, at the tag of the note.
    keys[i] = DataKey(secret ? secret->span() : root.span(), origin);
    notes[i] = keys[i].reveal_note(note);
    job.advance(1);
  });
  DataKey::reveal(keys, which, rows, out, job);
  return notes;
}

}  // namespace hecache::wire
