#include "hecache/wire/key_record.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <utility>

#include "hecache/base/buffer.hpp"
#include "hecache/base/errors.hpp"
#include "hecache/columns/hidden_rows.hpp"
#include "hecache/random/generator.hpp"
#include "hecache/wire/column_format.hpp"
#include "hecache/wire/envelope.hpp"

namespace hecache::wire {
namespace {

constexpr std::uint16_t kRecordVersion = 2;
constexpr std::size_t kSecretBytes = 32;

// The first byte of an origin. For a wrapped secret it is also the bytes in each number.
enum class Origin : std::uint8_t { kSalt = 0, kWrappedBytes = 1, kWrappedWords = 4 };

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
  require_valid(form == Origin::kSalt
                    ? origin.size() == 1 + sizeof(Seed)
                    : form == Origin::kWrappedBytes || form == Origin::kWrappedWords,
                "a key record has an unknown origin");
  return {header, origin, note};
}

SecretBuffer<std::byte> bytes_of_secret(const SecretKey& key) {
  return to_bytes<SecretBuffer<std::byte>>([&](Writer& writer) { key.write(writer); });
}

// Encrypts the secret as eight signed numbers, or as 32 if a slot is too narrow for those.
std::vector<std::byte> wrap_secret(const Key& key, Bytes secret) {
  const Scheme& scheme = *key.context().scheme;
  if (!scheme.is_exact() || scheme.limits().value < 0x1p7) {
    throw std::invalid_argument(
        "a public key can hide values only if its scheme holds whole bytes exactly, which this " +
        scheme.name() + " key does not; hide them with the secret key, or use he.BGV()");
  }
  const bool wide = scheme.limits().value >= 0x1p31;
  SecretBuffer<std::int64_t> numbers(wide ? kSecretBytes / 4 : kSecretBytes);
  Reader reader(secret);
  for (std::int64_t& number : numbers) {
    number = wide ? reader.get<std::int32_t>() : std::int32_t{reader.get<std::int8_t>()};
  }
  std::vector<Block> blocks;
  for (std::span<const std::int64_t> rest = numbers.span(); !rest.empty();) {
    Block& block = blocks.emplace_back();
    block.count = std::min(rest.size(), key.slots());
    block.parts.push_back({key.encrypt({rest.first(block.count), wide ? 0x1p31 : 0x1p7}), 0});
    rest = rest.subspan(block.count);
  }
  return to_bytes([&](Writer& writer) {
    writer.put<Origin>(wide ? Origin::kWrappedWords : Origin::kWrappedBytes);
    for (const Block& block : blocks) write_block(writer, scheme, block);
  });
}

// Only a number's low bytes count. A changed origin changes the data key anyway, through its salt.
SecretBuffer<std::byte> unwrap_secret(const SecretKey& key, Bytes origin) {
  const Scheme& scheme = *key.context().scheme;
  require_valid(scheme.is_exact(), "a data key is wrapped by a scheme that is not exact");
  Reader reader(origin);
  const std::size_t width = reader.get<std::uint8_t>();
  SecretBuffer<std::int64_t> numbers(kSecretBytes / width);
  for (std::span<std::int64_t> rest = numbers.span(); !rest.empty();) {
    const auto count = reader.get<std::uint32_t>();
    require_valid(count >= 1 && count <= rest.size(), "a data key has the wrong size");
    const Block block = read_block(reader, scheme, count);
    require_valid(block.parts.size() == 1 && block.parts[0].shift == 0 && version_of(block) == 1,
                  "a data key is not a fresh ciphertext");
    key.decrypt(*block.parts[0].ciphertext, rest.first(count));
    rest = rest.subspan(count);
  }
  reader.finish();
  SecretBuffer<std::byte> secret(kSecretBytes);
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    std::memcpy(&secret[i * width], &numbers[i], width);
  }
  return secret;
}

}  // namespace

std::vector<std::byte> hide_rows(const Key& key, const Strings& values, Bytes note, StringsOut out,
                                 Job& job) {
  SecretBuffer<std::byte> secret(kSecretBytes);
  std::vector<std::byte> origin;
  if (const auto* own = dynamic_cast<const SecretKey*>(&key)) {
    secret = bytes_of_secret(*own);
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
  const SecretBuffer<std::byte> own = bytes_of_secret(key);
  std::vector<DataKey> keys(records.size());
  std::vector<std::vector<std::byte>> notes(records.size());
  job.expect(records.size());
  job.parallel_for(records.size(), [&](std::size_t i) {
    const auto [header, origin, note] = read_record(records[i]);
    context.require_same({context.scheme, header.key_id});
    require_valid(header.scheme == context.scheme->tag(), "one key id has two schemes");
    keys[i] = Reader(origin).get<Origin>() == Origin::kSalt
                  ? DataKey(own.span(), origin)
                  : DataKey(unwrap_secret(key, origin).span(), origin);
    notes[i] = keys[i].reveal_note(note);
    job.advance(1);
  });
  DataKey::reveal(keys, which, rows, out, job);
  return notes;
}

}  // namespace hecache::wire
