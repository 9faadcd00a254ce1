#include "hecache/columns/hidden_rows.hpp"

#include <cstring>
#include <memory>
#include <stdexcept>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "hecache/base/aead.hpp"
#include "hecache/base/cipher.hpp"
#include "hecache/base/errors.hpp"
#include "hecache/columns/sealed_rows.hpp"

namespace hecache {
namespace {

using RowNumber = std::uint32_t;
static_assert(kHiddenOverhead == sizeof(RowNumber) + sizeof(AesBlock));

constexpr std::string_view kDataKeyInfo = "hecache hidden rows 1";
// With the note, under 2^32 blocks of AES, which can be told from random ones with an advantage
// below 2^-64. Nulls take no bytes, so the number of rows has a limit of its own.
constexpr std::size_t kBytesForOneKey = std::size_t{1} << 35U;

enum class Sealed : std::uint8_t { kRow = 0, kNote = 1 };

Gcm::Nonce nonce_of(Sealed what, RowNumber number) {
  Gcm::Nonce nonce{};
  std::memcpy(nonce.data(), &number, sizeof number);
  nonce.back() = static_cast<std::byte>(what);
  return nonce;
}

void seal_hidden(Gcm& gcm, Sealed what, RowNumber number, Bytes value, std::span<std::byte> out) {
  const auto text = out.subspan(sizeof number, out.size() - kHiddenOverhead);
  std::memcpy(out.data(), &number, sizeof number);
  pad(value, text);
  const AesBlock tag = gcm.seal(nonce_of(what, number), text);
  std::memcpy(out.last(sizeof tag).data(), tag.data(), sizeof tag);
}

std::size_t open_hidden(Gcm& gcm, Sealed what, Bytes sealed, std::byte* out) {
  require_valid(sealed.size() > kHiddenOverhead, "a hidden value is too short");
  Reader reader(sealed);
  const auto number = reader.get<RowNumber>();
  const Bytes text = reader.bytes(sealed.size() - kHiddenOverhead);
  if (!gcm.open(nonce_of(what, number), text, reader.get<AesBlock>(), out)) {
    throw CorruptDataError(
        "a hidden value or its key record was altered, or they do not belong together; restore "
        "the data from a good copy");
  }
  return unpadded_size({out, text.size()});
}

}  // namespace

DataKey::DataKey(Bytes secret, Bytes origin)
    : key_(derive_key(secret, sha256(origin), std::as_bytes(std::span(kDataKeyInfo)))) {}

std::vector<std::byte> DataKey::hide(const Strings& values, Bytes note, StringsOut out,
                                     Job& job) && {
  const SecretBuffer<std::byte> key = std::move(key_);
  if (out.data.size() > kBytesForOneKey || !std::in_range<RowNumber>(values.size())) {
    throw CapacityError(
        "one call can hide at most 32 GiB, in fewer than 2^32 rows; encrypt the rows in batches");
  }
  for_each_run(values, job, [&](std::size_t first, std::size_t end) {
    Gcm gcm(key.span());
    for (std::size_t row = first; row < end; ++row) {
      if (out[row].empty()) continue;
      seal_hidden(gcm, Sealed::kRow, static_cast<RowNumber>(row), values[row], out[row]);
    }
  });
  Gcm gcm(key.span());
  std::vector<std::byte> sealed(padded_size(note.size()) + kHiddenOverhead);
  seal_hidden(gcm, Sealed::kNote, 0, note, sealed);
  return sealed;
}

std::vector<std::byte> DataKey::reveal_note(Bytes sealed) const {
  Gcm gcm(key_.span());
  std::vector<std::byte> note(sealed.size());
  note.resize(open_hidden(gcm, Sealed::kNote, sealed, note.data()));
  return note;
}

void DataKey::reveal(std::span<const DataKey> keys, std::span<const std::int64_t> which,
                     const Strings& rows, StringsOut out, Job& job) {
  if (which.size() != rows.size()) throw std::invalid_argument("the lengths differ");
  const auto make_opener = [&]() -> RowOpener {
    // Rows of several keys may be shuffled, so a run keeps the cipher of each key that it meets.
    auto ciphers = std::make_shared<std::unordered_map<std::int64_t, Gcm>>();
    return [&, ciphers](std::size_t row, std::byte* place) -> std::size_t {
      const std::int64_t key = which[row];
      if (key == -1 && rows[row].empty()) return 0;
      require_valid(key >= 0 && std::cmp_less(key, keys.size()), "a row has no key record");
      const Bytes secret = keys[static_cast<std::size_t>(key)].key_.span();
      Gcm& gcm = ciphers->try_emplace(key, secret).first->second;
      return open_hidden(gcm, Sealed::kRow, rows[row], place);
    };
  };
  open_rows(rows, make_opener, out, job);
}

}  // namespace hecache
