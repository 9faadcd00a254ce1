// Randomised encryption of byte strings, a row at a time, by AES-256-GCM.
// docs/formats/hidden-and-tokens.md has the format.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "hecache/base/buffer.hpp"
#include "hecache/base/job.hpp"
#include "hecache/columns/strings.hpp"

namespace hecache {

// Beside its padded value, a row has its number and its tag.
inline constexpr std::size_t kHiddenOverhead = 4 + 16;

// The key of one call's rows and note.
class DataKey {
 public:
  // Only assignment and destruction may follow.
  DataKey() = default;
  // HKDF of a secret, salted with the hash of the public bytes that the key record holds about it.
  DataKey(Bytes secret, Bytes origin);
  DataKey(DataKey&&) = default;
  DataKey& operator=(DataKey&&) = default;
  ~DataKey() = default;

  // Fills `out`, which lay_out_rows has prepared, and returns the encrypted note. It consumes the
  // key, so that no nonce can be used again. Throws CapacityError past the limits of one key.
  std::vector<std::byte> hide(const Strings& values, Bytes note, StringsOut out, Job& job) &&;

  // Throws CorruptDataError unless this key encrypted it.
  [[nodiscard]] std::vector<std::byte> reveal_note(Bytes sealed) const;

  // Row i is under keys[which[i]], or else it is null, with -1 there and no bytes. `out` is as for
  // open_rows. Throws CorruptDataError unless each row is intact.
  static void reveal(std::span<const DataKey> keys, std::span<const std::int64_t> which,
                     const Strings& rows, StringsOut out, Job& job);

 private:
  SecretBuffer<std::byte> key_;
};

}  // namespace hecache
