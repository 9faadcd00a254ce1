// Deterministic encryption of byte strings, by AES-256-SIV. docs/formats/hidden-and-tokens.md has
// the format.
#pragma once

#include <cstddef>
#include <cstdint>

#include "hecache/base/buffer.hpp"
#include "hecache/base/job.hpp"
#include "hecache/columns/strings.hpp"
#include "hecache/schemes/keys.hpp"

namespace hecache {

// Beside its padded value, a token has its synthetic IV.
inline constexpr std::size_t kTokenOverhead = 16;

// The cipher of one domain. Threads may share it.
class TokenCipher {
 public:
  // A note never equals a token, even if their bytes do.
  enum class Use : std::uint8_t { kValues, kNotes };

  TokenCipher(const SecretKey& key, Bytes domain);

  // Fills `out`, which lay_out_rows has prepared.
  void encrypt(const Strings& values, Use use, StringsOut out, Job& job) const;
  // `out` is as for open_rows. Throws CorruptDataError unless this cipher made each token.
  void decrypt(const Strings& tokens, Use use, StringsOut out, Job& job) const;

 private:
  SecretBuffer<std::byte> key_;
};

}  // namespace hecache
