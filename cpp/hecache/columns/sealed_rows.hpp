// What hidden rows and tokens share: their keys have one root, and each value is padded and then
// encrypted by itself. docs/formats/hidden-and-tokens.md has the formats.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include "hecache/base/buffer.hpp"
#include "hecache/base/bytes.hpp"
#include "hecache/base/job.hpp"
#include "hecache/columns/strings.hpp"
#include "hecache/schemes/keys.hpp"

namespace hecache {

// Throws std::invalid_argument for a key that has no stored form.
void require_lasting(const Key& key);

// 32 bytes that follow from the secret and the key id alone.
SecretBuffer<std::byte> root_key(const SecretKey& key);

// The size of a value with its padding: 32 bytes, then steps of 16, and from 256 on eight steps to
// each doubling. Throws CapacityError for a value of 1 GiB or more.
std::size_t padded_size(std::size_t size);

// Writes the value, the byte 0x80, and zeros to the end of `out`.
void pad(Bytes value, std::span<std::byte> out);

// The size of the value. Throws CorruptDataError unless it was padded as above.
std::size_t unpadded_size(Bytes padded);

// Fills `offsets` for rows of a padded value and `overhead` more bytes. A null row is empty.
// `nulls` is empty if there are none.
void lay_out_rows(const Strings& values, std::span<const bool> nulls, std::size_t overhead,
                  std::span<std::int64_t> offsets);

// Calls task(first, end) on the job's threads, for runs of rows that take about a millisecond.
void for_each_run(const Strings& rows, Job& job,
                  const std::function<void(std::size_t, std::size_t)>& task);

// Decrypts a row to `out`, which has room for the whole row, and returns the value's size.
using RowOpener = std::function<std::size_t(std::size_t row, std::byte* out)>;

// Writes the values side by side. `out` has as much room as the rows take, and each thread gets an
// opener of its own.
void open_rows(const Strings& rows, const std::function<RowOpener()>& make_opener, StringsOut out,
               Job& job);

}  // namespace hecache
