#include "hecache/columns/token_cipher.hpp"

#include <algorithm>
#include <memory>
#include <span>
#include <string_view>

#include "hecache/base/aead.hpp"
#include "hecache/base/cipher.hpp"
#include "hecache/base/errors.hpp"
#include "hecache/columns/sealed_rows.hpp"

namespace hecache {
namespace {

static_assert(kTokenOverhead == sizeof(AesBlock));

Bytes label_bytes(std::string_view label) { return std::as_bytes(std::span(label)); }

std::shared_ptr<Siv> siv_for(Bytes key, TokenCipher::Use use) {
  const Bytes note = label_bytes("note");
  return std::make_shared<Siv>(key, std::span(&note, use == TokenCipher::Use::kNotes ? 1 : 0));
}

}  // namespace

TokenCipher::TokenCipher(const SecretKey& key, Bytes domain) : key_(64) {
  const SecretBuffer<std::byte> root = root_key(key);
  Writer halves(key_.span());
  for (const std::string_view info : {"hecache tokens 1 mac", "hecache tokens 1 stream"}) {
    halves.bytes(derive_key(root.span(), sha256(domain), label_bytes(info)).span());
  }
}

void TokenCipher::encrypt(const Strings& values, Use use, StringsOut out, Job& job) const {
  for_each_run(values, job, [&](std::size_t first, std::size_t end) {
    const auto siv = siv_for(key_.span(), use);
    for (std::size_t row = first; row < end; ++row) {
      const auto text = out[row].subspan(kTokenOverhead);
      pad(values[row], text);
      std::ranges::copy(siv->seal(text), out[row].begin());
    }
  });
}

void TokenCipher::decrypt(const Strings& tokens, Use use, StringsOut out, Job& job) const {
  const auto make_opener = [&]() -> RowOpener {
    return [&tokens, siv = siv_for(key_.span(), use)](std::size_t row, std::byte* place) {
      require_valid(tokens[row].size() > kTokenOverhead, "a token is too short");
      const Bytes text = tokens[row].subspan(kTokenOverhead);
      if (!siv->open(text, Reader(tokens[row]).get<AesBlock>(), place)) {
        throw CorruptDataError(
            "a token was altered, or is of another domain or key than its column says; restore "
            "the data from a good copy");
      }
      return unpadded_size({place, text.size()});
    };
  };
  open_rows(tokens, make_opener, out, job);
}

}  // namespace hecache
