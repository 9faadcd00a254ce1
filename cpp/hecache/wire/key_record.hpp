// What lets the holder of a secret key find the data key of hidden rows, and read their note.
// docs/formats/hidden-and-tokens.md has the format.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "hecache/base/bytes.hpp"
#include "hecache/base/job.hpp"
#include "hecache/columns/strings.hpp"
#include "hecache/schemes/keys.hpp"

namespace hecache::wire {

// Hides the values under a fresh data key, and returns its record. `out` is as for DataKey::hide.
// Throws std::invalid_argument for a key that cannot hide values.
std::vector<std::byte> hide_rows(const Key& key, const Strings& values, Bytes note, StringsOut out,
                                 Job& job);

// Checks all that can be checked without the key. Throws CorruptDataError.
KeyId key_of_record(Bytes record);

// As DataKey::reveal, and returns each record's note. Throws WrongKeyError for a record under
// another key.
std::vector<std::vector<std::byte>> reveal_rows(const SecretKey& key, const Strings& records,
                                                std::span<const std::int64_t> which,
                                                const Strings& rows, StringsOut out, Job& job);

}  // namespace hecache::wire
