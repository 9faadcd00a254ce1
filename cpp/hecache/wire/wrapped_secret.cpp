#include "hecache/wire/wrapped_secret.hpp"

#include <openssl/crypto.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <span>
#include <stdexcept>
#include <string_view>
#include <utility>

#include "hecache/base/cipher.hpp"
#include "hecache/base/errors.hpp"
#include "hecache/base/memory.hpp"
#include "hecache/schemes/rlwe/keys.hpp"
#include "hecache/wire/column_format.hpp"

namespace hecache::wire {
namespace {

constexpr std::string_view kCoinsInfo = "hecache wrapped secret 1";

// How many bytes of the secret go in each number.
std::size_t bytes_in_number(const Scheme& scheme) {
  return scheme.is_exact() && scheme.limits().value >= 0x1p31 ? 4 : 1;
}

// A BGV secret key can be read from whether chosen ciphertexts decrypt to chosen values. So the
// randomness follows from the secret, and the reader encrypts again and compares (Fujisaki and
// Okamoto). Then a ciphertext opens only if its writer knew what it holds.
bool is_repeatable(const Scheme& scheme) { return scheme.tag() == SchemeTag::kBgv; }

std::unique_ptr<Ciphertext> encrypt_numbers(const Key& key, Bytes secret, const Message& message) {
  const auto& [scheme, id] = key.context();
  if (!is_repeatable(*scheme)) return key.encrypt(message);
  Seed seed{};
  std::ranges::copy(derive_key(secret, id, std::as_bytes(std::span(kCoinsInfo))), seed.begin());
  Generator generator(seed);
  memory::wipe(seed.data(), seed.size());
  return dynamic_cast<const rlwe::PublicKey&>(key).zero_from(generator).encrypt(*scheme, message);
}

// The result is itself a secret when a reader makes it, from what an altered ciphertext held.
SecretBuffer<std::byte> wrapped_form(const Key& key, Bytes secret) {
  const Scheme& scheme = *key.context().scheme;
  const std::size_t width = bytes_in_number(scheme);
  SecretBuffer<std::int64_t> numbers(kWrappedBytes / width);
  SecretBuffer<double> reals(numbers.size());
  Reader reader(secret);
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    numbers[i] = width == 4 ? reader.get<std::int32_t>() : std::int32_t{reader.get<std::int8_t>()};
    reals[i] = static_cast<double>(numbers[i]);
  }
  std::vector<Block> blocks;
  for (std::size_t at = 0; at < numbers.size(); at += blocks.back().count) {
    Block& block = blocks.emplace_back();
    block.count = std::min(numbers.size() - at, key.slots());
    Message message{std::as_const(numbers).span().subspan(at, block.count),
                    width == 4 ? 0x1p31 : 0x1p7};
    if (!scheme.is_exact()) message.values = std::as_const(reals).span().subspan(at, block.count);
    block.parts.push_back({encrypt_numbers(key, secret, message), 0});
    if (block.parts[0].ciphertext->bounds.error >= 0.5) throw CapacityError("a byte is blurred");
  }
  auto wrapped = to_bytes<SecretBuffer<std::byte>>([&](Writer& writer) {
    writer.put<std::uint8_t>(static_cast<std::uint8_t>(width));
    for (const Block& block : blocks) write_block(writer, scheme, block);
  });
  for (const Block& block : blocks) block.parts[0].ciphertext->wipe();
  return wrapped;
}

std::vector<Block> read_wrapped(const Scheme& scheme, Bytes wrapped) {
  require_valid(scheme.tag() != SchemeTag::kFahe, "FAHE has no public key to wrap a data key");
  Reader reader(wrapped);
  const std::size_t width = bytes_in_number(scheme);
  require_valid(reader.get<std::uint8_t>() == width, "a data key does not suit its scheme");
  std::vector<Block> blocks;
  for (std::size_t left = kWrappedBytes / width; left > 0; left -= blocks.back().count) {
    const auto count = reader.get<std::uint32_t>();
    require_valid(count == std::min(left, scheme.slots()), "a data key has the wrong size");
    const Block& block = blocks.emplace_back(read_block(reader, scheme, count));
    require_valid(block.parts.size() == 1 && block.parts[0].shift == 0 && version_of(block) == 1,
                  "a data key is not a fresh ciphertext");
  }
  reader.finish();
  return blocks;
}

void decrypt_numbers(const SecretKey& key, Ciphertext& ciphertext, std::span<std::int64_t> out) {
  const Scheme& scheme = *key.context().scheme;
  // Every value is within this bound, so that none takes the slower way out through an exception.
  if (is_repeatable(scheme)) ciphertext.bounds.value = 0x1p62;
  if (scheme.is_exact()) {
    key.decrypt(ciphertext, out);
    return;
  }
  SecretBuffer<double> reals(out.size());
  key.decrypt(ciphertext, reals.span());
  std::ranges::transform(reals, out.begin(), [](double real) { return std::llrint(real); });
}

}  // namespace

std::vector<std::byte> wrap_secret(const Key& key, Bytes secret) {
  try {
    const SecretBuffer<std::byte> wrapped = wrapped_form(key, secret);
    return {wrapped.begin(), wrapped.end()};
  } catch (const CapacityError&) {
    throw std::invalid_argument(
        "a public key can hide values only if a slot holds a whole byte, which those of this " +
        key.context().scheme->name() +
        " key do not; hide them with the secret key, or use a key from he.keygen()");
  }
}

std::optional<SecretBuffer<std::byte>> unwrap_secret(const SecretKey& key, Bytes wrapped) {
  const Scheme& scheme = *key.context().scheme;
  const std::vector<Block> blocks = read_wrapped(scheme, wrapped);
  const std::size_t width = bytes_in_number(scheme);
  SecretBuffer<std::int64_t> numbers(kWrappedBytes / width);
  std::span<std::int64_t> rest = numbers.span();
  try {
    for (const Block& block : blocks) {
      decrypt_numbers(key, *block.parts[0].ciphertext, rest.first(block.count));
      rest = rest.subspan(block.count);
    }
  } catch (const Error&) {
    return std::nullopt;  // the reason depends on the secret key
  }
  SecretBuffer<std::byte> secret(kWrappedBytes);
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    std::memcpy(&secret[i * width], &numbers[i], width);
  }
  if (is_repeatable(scheme)) {
    const SecretBuffer<std::byte> again = wrapped_form(*key.public_key(), secret.span());
    if (again.size() != wrapped.size() ||
        CRYPTO_memcmp(again.data(), wrapped.data(), again.size()) != 0) {
      return std::nullopt;
    }
  }
  return secret;
}

}  // namespace hecache::wire
