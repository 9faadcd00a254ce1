#include "hecache/schemes/keys.hpp"

#include <algorithm>
#include <string_view>
#include <vector>

#include "hecache/base/cipher.hpp"
#include "hecache/base/errors.hpp"

namespace hecache {
namespace {

std::vector<std::byte> describe(const Scheme& scheme) {
  return to_bytes([&](Writer& writer) {
    writer.put<SchemeTag>(scheme.tag());
    scheme.write(writer);
  });
}

}  // namespace

std::string to_hex(const KeyId& id) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string out;
  for (const std::byte byte : id) {
    out += kDigits[std::to_integer<std::size_t>(byte) / 16];
    out += kDigits[std::to_integer<std::size_t>(byte) % 16];
  }
  return out;
}

void Context::require_same(const Context& other) const {
  if (key_id != other.key_id) {
    throw WrongKeyError("values encrypted under keys " + to_hex(key_id).substr(0, 8) + " and " +
                        to_hex(other.key_id).substr(0, 8) +
                        " cannot be mixed; encrypt them all under one key");
  }
  require_valid(scheme == other.scheme || describe(*scheme) == describe(*other.scheme),
                "one key id has two sets of parameters");
}

std::unique_ptr<Ciphertext> FreshZero::encrypt(const Scheme& scheme, const Message& message) && {
  scheme.add_plain(*zero_, message);
  zero_->trim(message.size());
  return std::move(zero_);
}

bool FreshZero::try_add_to(const Scheme& scheme, Ciphertext& sum) && {
  const FreshZero used = std::move(*this);
  return scheme.try_add(sum, *used.zero_);
}

KeyId Key::fingerprint(const Scheme& scheme) const {
  const auto digest = sha256(to_bytes([&](Writer& writer) {
    writer.bytes(describe(scheme));
    write(writer);
  }));
  KeyId id{};
  std::copy_n(digest.begin(), id.size(), id.begin());
  return id;
}

void throw_out_of_bounds() {
  throw CorruptDataError(
      "a ciphertext decrypts to a value outside its own bounds, so it was altered; restore it from "
      "a good copy");
}

}  // namespace hecache
