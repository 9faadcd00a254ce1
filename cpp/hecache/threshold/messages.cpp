#include "hecache/threshold/messages.hpp"

#include <algorithm>
#include <bit>
#include <stdexcept>

#include "hecache/schemes/rlwe/keys.hpp"

namespace hecache::threshold {
namespace {

constexpr std::size_t kLongestName = 64;
constexpr std::size_t kNameOffset = 36;

std::string noun_of(wire::Kind kind) {
  if (kind == wire::Kind::kHello) return "hello";
  return kind == wire::Kind::kOffer ? "offer" : "part";
}

void write_name(Writer& writer, const std::string& name) {
  writer.put<std::uint8_t>(static_cast<std::uint8_t>(name.size()));
  writer.bytes(std::as_bytes(std::span(name)));
}

std::string text_of(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

std::string read_name(Reader& reader) {
  std::string name = text_of(reader.bytes(reader.get<std::uint8_t>()));
  require_valid(is_name(name), "a party's name is not printable text");
  return name;
}

// For a message that may be damaged anywhere, even in the name.
std::string describe(Bytes message, std::size_t position) {
  std::string title = "message " + std::to_string(position + 1);
  if (message.size() <= kNameOffset) return title;
  const Bytes rest = message.subspan(kNameOffset + 1);
  const auto length = std::to_integer<std::size_t>(message[kNameOffset]);
  const std::string name = text_of(rest.first(std::min(length, rest.size())));
  return is_name(name) ? title + ", which bears the name " + quote(name) + "," : title;
}

}  // namespace

Digest hash_of(std::string_view label, const Fields& fields) {
  return sha256(to_bytes([&](Writer& writer) {
    writer.bytes(std::as_bytes(std::span(label)));
    writer.put<std::uint8_t>(0);
    fields(writer);
  }));
}

bool is_name(const std::string& name) {
  // By the number of leading ones in a character's first byte. Less would be an overlong form.
  constexpr std::array<unsigned, 5> kLeast{0x20, 0, 0xa0, 0x800, 0x10000};
  for (std::size_t at = 0; at < name.size();) {
    const auto first = static_cast<unsigned char>(name[at++]);
    const auto ones = static_cast<unsigned>(std::countl_one(first));
    if (ones == 1 || ones >= kLeast.size()) return false;
    unsigned code = first & (0x7fU >> ones);
    for (unsigned left = ones; left > 1; --left) {
      const auto next = static_cast<unsigned char>(name[at++]);  // 0 at the end
      if (next >> 6U != 2) return false;
      code = code << 6U | (next & 0x3fU);
    }
    const bool is_surrogate = code >> 11U == 0x1b;
    if (code < kLeast[ones] || code == 0x7f || is_surrogate || code > 0x10ffff) return false;
  }
  return !name.empty() && name.size() <= kLongestName;
}

std::string quote(const std::string& name) { return "'" + name + "'"; }

std::string quote(std::span<const std::string> names) {
  std::string text;
  for (const std::string& name : names) {
    if (!text.empty()) text += &name == &names.back() ? " and " : ", ";
    text += quote(name);
  }
  return text;
}

void write_names(Writer& writer, std::span<const std::string> names) {
  writer.put<std::uint8_t>(static_cast<std::uint8_t>(names.size()));
  for (const std::string& name : names) write_name(writer, name);
}

std::vector<std::string> read_names(Reader& reader) {
  std::vector<std::string> names(reader.get<std::uint8_t>());
  require_valid(names.size() >= 2 && names.size() <= rlwe::kMaxParties,
                "there are too few parties or too many");
  for (std::string& name : names) name = read_name(reader);
  require_valid(std::ranges::adjacent_find(names, std::greater_equal{}) == names.end(),
                "the parties are out of order");
  return names;
}

std::vector<std::byte> write_message(wire::Kind kind, const KeyId& id, const std::string& sender,
                                     const Fields& fields) {
  return to_bytes([&](Writer& writer) {
    wire::write_envelope(writer, {kind, SchemeTag::kBgv, id, kVersion}, [&](Writer& body) {
      write_name(body, sender);
      fields(body);
    });
  });
}

std::string Received::title() const { return "the " + noun_of(kind) + " of " + quote(sender); }

void Received::read(const std::function<void(Reader&)>& parse) const {
  try {
    Reader reader(fields);
    parse(reader);
    reader.finish();
  } catch (const CorruptDataError& problem) {
    throw CorruptDataError(title() + " cannot be read: " + problem.what());
  }
}

std::vector<Received> receive(wire::Kind kind, std::span<const Bytes> messages) {
  const std::string wanted = "; pass each party's " + noun_of(kind);
  std::vector<Received> received;
  for (const Bytes message : messages) {
    const std::string title = describe(message, received.size());
    try {
      const auto [header, body] = wire::open_envelope(message);
      if (header.kind < wire::Kind::kHello || header.kind > wire::Kind::kPart) {
        throw std::invalid_argument("message " + std::to_string(received.size() + 1) +
                                    " holds a key or encrypted values" + wanted);
      }
      require_valid(header.version == kVersion && header.scheme == SchemeTag::kBgv,
                    "a message has the wrong version or scheme");
      Reader reader(body);
      received.push_back(
          {header.kind, read_name(reader), header.key_id, reader.bytes(reader.remaining())});
    } catch (const CorruptDataError& problem) {
      throw CorruptDataError(title + " cannot be read: " + problem.what());
    }
    if (received.back().kind != kind) {
      throw std::invalid_argument(received.back().title() + " belongs to another round" + wanted);
    }
  }
  return received;
}

std::vector<Received> one_from_each(wire::Kind kind, std::span<const Received> received,
                                    std::span<const std::string> names) {
  const std::string wanted = "; pass one " + noun_of(kind) + " from each of " + quote(names);
  for (const Received& each : received) {
    if (std::ranges::find(names, each.sender) == names.end()) {
      throw std::invalid_argument(each.title() + " is not expected" + wanted);
    }
  }
  std::vector<Received> ordered;
  std::vector<std::string> missing;
  for (const std::string& name : names) {
    const auto count = std::ranges::count(received, name, &Received::sender);
    if (count == 0) {
      missing.push_back(name);
      continue;
    }
    ordered.push_back(*std::ranges::find(received, name, &Received::sender));
    if (count > 1) throw std::invalid_argument(ordered.back().title() + " is repeated" + wanted);
  }
  if (!missing.empty()) {
    throw std::invalid_argument("there is no " + noun_of(kind) + " from " + quote(missing) +
                                "; every party that takes part must send one");
  }
  return ordered;
}

}  // namespace hecache::threshold
