#include "hecache/wire/envelope.hpp"

#include <algorithm>
#include <array>
#include <string>

#include "hecache/base/errors.hpp"

namespace hecache::wire {
namespace {

using Magic = std::array<unsigned char, 8>;
constexpr Magic kMagic = {0x89, 'H', 'E', 'C', 'A', 'C', 'H', 'E'};
constexpr std::size_t kHeaderBytes = 36;
constexpr std::size_t kFrameBytes = kHeaderBytes + sizeof(Cipher::Tag);

[[noreturn]] void throw_damaged(const std::string& problem) {
  throw CorruptDataError("the data " + problem + "; restore it from a good copy");
}

std::string newer_format(unsigned version) {
  return "format version " + std::to_string(version) + ", which is newer than the version " +
         std::to_string(kFormatVersion) + " that this release reads; upgrade hecache";
}

}  // namespace

Cipher::Tag checksum(Bytes data) {
  constexpr std::array<std::byte, 32> kZeros{};
  Cipher gmac(Cipher::Mode::kGcmEncrypt, kZeros);
  gmac.authenticate(data);
  return gmac.tag();
}

void write_envelope(Writer& writer, const Header& header,
                    const std::function<void(Writer&)>& write_body) {
  Writer counter;
  write_body(counter);
  const auto out = writer.reserve(kFrameBytes + counter.size());
  if (out.empty()) return;

  Writer inner(out);
  inner.put<Magic>(kMagic);
  inner.put<std::uint16_t>(header.version);
  inner.put<Kind>(header.kind);
  inner.put<SchemeTag>(header.scheme);
  inner.put<KeyId>(header.key_id);
  inner.put<std::uint64_t>(counter.size());
  write_body(inner);
  inner.put<Cipher::Tag>(checksum(out.first(inner.size())));
}

Envelope open_envelope(Bytes data) {
  const Bytes magic = std::as_bytes(std::span(kMagic)).first(std::min(data.size(), kMagic.size()));
  if (!std::ranges::equal(data.first(magic.size()), magic)) {
    throw CorruptDataError(
        "the data was not written by hecache, or its first bytes are damaged; check that it is the "
        "right file, or restore it from a good copy");
  }
  if (data.size() < kFrameBytes) throw_damaged("is truncated");

  Reader reader(data.subspan(kMagic.size()));
  const auto version = reader.get<std::uint16_t>();
  Envelope envelope;
  envelope.header = {reader.get<Kind>(), reader.get<SchemeTag>(), reader.get<KeyId>(), version};
  const auto length = reader.get<std::uint64_t>();
  if (length > data.size() - kFrameBytes) throw_damaged("is truncated, or its length is damaged");
  if (length < data.size() - kFrameBytes) throw_damaged("is longer than its header says");
  envelope.body = reader.bytes(length);

  if (reader.get<Cipher::Tag>() != checksum(data.first(kHeaderBytes + length))) {
    if (version > kFormatVersion) {
      throw CorruptDataError("the data fails its checksum, so it is damaged, unless it is in " +
                             newer_format(version));
    }
    throw_damaged("fails its checksum, so it is damaged");
  }
  if (version > kFormatVersion) throw Error("the data is in " + newer_format(version));
  require_valid(version != 0, "there is no format version 0");
  return envelope;
}

}  // namespace hecache::wire
