#include "hecache/columns/sealed_rows.hpp"

#include <bit>
#include <cstring>
#include <ranges>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "hecache/base/cipher.hpp"
#include "hecache/base/errors.hpp"

namespace hecache {
namespace {

constexpr std::size_t kLongestValue = (std::size_t{1} << 30U) - 1;
constexpr std::byte kPaddingMark{0x80};

// The first row of each run, and then the number of rows.
std::vector<std::size_t> run_starts(const Strings& rows) {
  constexpr std::size_t kRunBytes = std::size_t{1} << 20U;
  constexpr std::size_t kRowCost = 64;  // a row takes about as long as this many more bytes
  std::vector<std::size_t> starts{0};
  while (starts.back() < rows.size()) {
    const std::size_t first = starts.back();
    const auto fits = [&](std::size_t end) {
      return rows.start(end) - rows.start(first) + (end - first) * kRowCost < kRunBytes;
    };
    const auto ends = std::views::iota(first + 1, rows.size());
    const auto fitting = std::ranges::partition_point(ends, fits) - ends.begin();
    starts.push_back(first + 1 + static_cast<std::size_t>(fitting));
  }
  return starts;
}

}  // namespace

void require_lasting(const Key& key) {
  const Scheme& scheme = *key.context().scheme;
  if (scheme.tag() != SchemeTag::kNone) return;
  throw std::invalid_argument("keys of " + scheme.name() +
                              " live in one process, and cannot hide or tokenize values; use a key "
                              "from he.keygen() or he.openfhe.import_key");
}

SecretBuffer<std::byte> root_key(const SecretKey& key) {
  constexpr std::string_view kRootInfo = "hecache labels 1";
  require_lasting(key);
  const auto fields = to_bytes<SecretBuffer<std::byte>>([&](Writer& writer) { key.write(writer); });
  // The fields start with those of the public key, except under FAHE. They must not count, since a
  // secret key from OpenFHE gets another public key each time that it is imported.
  Writer skipped;
  if (key.context().scheme->tag() != SchemeTag::kFahe) key.public_key()->write(skipped);
  return derive_key(fields.span().subspan(skipped.size()), key.context().key_id,
                    std::as_bytes(std::span(kRootInfo)));
}

std::size_t padded_size(std::size_t size) {
  if (size < 32) return 32;
  if (size > kLongestValue) {
    throw CapacityError("a value of 1 GiB or more cannot be encrypted; cut it into several rows");
  }
  const std::size_t step = std::max<std::size_t>(16, std::bit_floor(size) / 8);
  return (size | (step - 1)) + 1;
}

void pad(Bytes value, std::span<std::byte> out) {
  std::ranges::fill(out.subspan(value.size()), std::byte{0});
  std::ranges::copy(value, out.begin());
  out[value.size()] = kPaddingMark;
}

std::size_t unpadded_size(Bytes padded) {
  std::size_t end = padded.size();
  while (end > 0 && padded[end - 1] == std::byte{0}) --end;
  require_valid(end > 0 && end - 1 <= kLongestValue && padded[end - 1] == kPaddingMark &&
                    padded_size(end - 1) == padded.size(),
                "a value has the wrong padding");
  return end - 1;
}

void lay_out_rows(const Strings& values, std::span<const bool> nulls, std::size_t overhead,
                  std::span<std::int64_t> offsets) {
  if (!nulls.empty() && nulls.size() != values.size()) {
    throw std::invalid_argument("the lengths differ");
  }
  std::size_t total = 0;
  offsets[0] = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (nulls.empty() || !nulls[i]) total += padded_size(values[i].size()) + overhead;
    offsets[i + 1] = static_cast<std::int64_t>(total);
  }
}

void for_each_run(const Strings& rows, Job& job,
                  const std::function<void(std::size_t, std::size_t)>& task) {
  const std::vector<std::size_t> starts = run_starts(rows);
  job.expect(starts.size() - 1);
  job.parallel_for(starts.size() - 1, [&](std::size_t run) {
    task(starts[run], starts[run + 1]);
    job.advance(1);
  });
}

void open_rows(const Strings& rows, const std::function<RowOpener()>& make_opener, StringsOut out,
               Job& job) {
  // A run cannot know where the one before it ends, so it starts where its rows do, and moves
  // later.
  for_each_run(rows, job, [&](std::size_t first, std::size_t end) {
    const RowOpener open = make_opener();
    std::size_t size = 0;
    for (std::size_t row = first; row < end; ++row) {
      size += open(row, out.data.data() + rows.start(first) + size);
      out.offsets[row + 1] = static_cast<std::int64_t>(size);
    }
  });
  out.offsets[0] = 0;
  const std::vector<std::size_t> starts = run_starts(rows);
  for (std::size_t run = 0; run + 1 < starts.size(); ++run) {
    const std::size_t first = starts[run];
    const std::size_t end = starts[run + 1];
    const std::int64_t place = out.offsets[first];
    if (const auto size = static_cast<std::size_t>(out.offsets[end]); size != 0) {
      std::memmove(out.data.data() + place, out.data.data() + rows.start(first), size);
    }
    for (std::size_t row = first; row < end; ++row) out.offsets[row + 1] += place;
  }
}

}  // namespace hecache
