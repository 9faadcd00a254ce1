// What hellos, offers and decryption parts share: an envelope that starts with its sender's name.
// docs/formats/threshold.md specifies them.
#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hecache/wire/envelope.hpp"

namespace hecache::threshold {

using Digest = std::array<std::byte, 32>;
using Fields = std::function<void(Writer&)>;

inline constexpr std::uint16_t kVersion = 2;

// SHA-256 of the label, a zero byte and the fields.
Digest hash_of(std::string_view label, const Fields& fields);

// 1 to 64 bytes of UTF-8, with no control character.
bool is_name(const std::string& name);
std::string quote(const std::string& name);
std::string quote(std::span<const std::string> names);
// 2 to 10 of them, in ascending order.
void write_names(Writer& writer, std::span<const std::string> names);
std::vector<std::string> read_names(Reader& reader);

std::vector<std::byte> write_message(wire::Kind kind, const KeyId& id, const std::string& sender,
                                     const Fields& fields);

struct Received {
  wire::Kind kind;
  std::string sender;
  KeyId id;
  Bytes fields;

  // As in "the offer of 'west'".
  [[nodiscard]] std::string title() const;
  // Has `parse` read all the fields. A CorruptDataError meanwhile gains the title.
  void read(const std::function<void(Reader&)>& parse) const;
};

// The results point into the messages. Every error names a message's sender if it can, and
// otherwise its position.
std::vector<Received> receive(wire::Kind kind, std::span<const Bytes> messages);

// One from each of `names`, in their order. Throws std::invalid_argument, naming the parties, if
// any is missing, repeated or from someone else.
std::vector<Received> one_from_each(wire::Kind kind, std::span<const Received> received,
                                    std::span<const std::string> names);

}  // namespace hecache::threshold
