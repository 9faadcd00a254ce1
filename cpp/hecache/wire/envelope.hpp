// The frame around everything that is stored; docs/formats/index.md specifies it. The
// frame is the same in every format version, so that damage can be told from a newer format.
#pragma once

#include <cstdint>
#include <functional>

#include "hecache/base/bytes.hpp"
#include "hecache/base/cipher.hpp"
#include "hecache/schemes/keys.hpp"

namespace hecache::wire {

// The newest that this release reads.
inline constexpr std::uint16_t kFormatVersion = 2;

enum class Kind : std::uint8_t {
  kPublicKey = 1,
  kSecretKey = 2,
  kLockedKey = 3,
  kColumn = 4,
  kNumbers = 5,
  kWeights = 6,
  kEvaluationKey = 7,
  kGroupWeights = 8,
  kGroupSums = 9,
  kKeyRecord = 10,
  kHiddenColumn = 11,
  kTokenColumn = 12,
  kHello = 20,
  kOffer = 21,
  kPart = 22,
  kShare = 23,
  kParty = 24,
};

struct Header {
  Kind kind = Kind::kColumn;
  SchemeTag scheme = SchemeTag::kNone;
  KeyId key_id{};
  // The oldest that can hold the body, so that earlier releases read whatever they can.
  std::uint16_t version = 1;
};

struct Envelope {
  Header header;
  Bytes body;
};

// GMAC under a key of zeros: a CRC of 128 bits that runs at the speed of memory. It catches damage,
// and anyone can forge it.
Cipher::Tag checksum(Bytes data);

void write_envelope(Writer& writer, const Header& header,
                    const std::function<void(Writer&)>& write_body);

// Throws CorruptDataError, or Error for an intact envelope of a newer version.
Envelope open_envelope(Bytes data);

}  // namespace hecache::wire
