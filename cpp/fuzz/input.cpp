#include "fuzz/input.hpp"

#include <algorithm>
#include <cstdint>
#include <span>

#include "fuzz/target.hpp"
#include "hecache/wire/envelope.hpp"
#include "hecache/wire/registry.hpp"

namespace hecache::fuzz {
namespace {

// After the escape comes a count of zeros, or one of the two codes.
constexpr std::uint16_t kEscape = 0xA7F5;
constexpr std::uint16_t kLiteralEscape = 0;
constexpr std::uint16_t kNextString = 0xFFFF;

// Zeros that are spelled out at the start of a run, where they can be mutated.
constexpr std::size_t kSpelled = 24;
constexpr std::size_t kMostExpanded = std::size_t{2} << 20U;

constexpr std::size_t kKindAt = 10;
constexpr std::size_t kKeyIdAt = 12;
constexpr std::size_t kLengthAt = 28;
constexpr std::size_t kBodyAt = 36;

void put_code(Blob& out, std::size_t code) {
  for (const std::size_t word : {std::size_t{kEscape}, code}) {
    out.push_back(static_cast<std::byte>(word));
    out.push_back(static_cast<std::byte>(word >> 8U));
  }
}

bool is_escape(Bytes rest) {
  return rest.size() >= 2 && rest[0] == std::byte{kEscape & 0xFFU} &&
         rest[1] == std::byte{kEscape >> 8U};
}

void abbreviate_into(Blob& out, Bytes rest) {
  std::size_t zeros = 0;
  while (!rest.empty()) {
    std::size_t taken = 0;
    while (zeros >= kSpelled && taken < std::min<std::size_t>(rest.size(), kNextString - 1) &&
           rest[taken] == std::byte{0}) {
      ++taken;
    }
    if (taken >= kSpelled) {
      put_code(out, taken);
    } else if (is_escape(rest)) {
      put_code(out, kLiteralEscape);
      taken = 2;
    } else {
      out.push_back(rest[0]);
      taken = 1;
    }
    zeros = rest[0] == std::byte{0} ? zeros + taken : 0;
    rest = rest.subspan(taken);
  }
}

}  // namespace

Blob abbreviate(const Input& input) {
  Blob out;
  for (const Blob& blob : input) {
    if (&blob != input.data()) put_code(out, kNextString);
    abbreviate_into(out, blob);
  }
  return out;
}

Input expand(Bytes data) {
  Input input;
  Blob blob;
  std::size_t zeros = 0;
  const auto append = [&](Bytes bytes) { blob.insert(blob.end(), bytes.begin(), bytes.end()); };
  std::size_t start = 0;
  for (std::size_t at = 0; at + 4 <= data.size(); ++at) {
    if (!is_escape(data.subspan(at))) continue;
    const auto code = Reader(data.subspan(at + 2)).get<std::uint16_t>();
    append(data.subspan(start, at - start + (code == kLiteralEscape ? 2 : 0)));
    start = at + 4;
    at += 3;
    if (code == kNextString) {
      input.push_back(blob);
      blob.clear();
    } else if (zeros += code; zeros <= kMostExpanded) {
      blob.resize(blob.size() + code);
    }
  }
  append(data.subspan(start));
  input.push_back(blob);
  return input;
}

void reseal(Blob& data) {
  if (data.size() < kBodyAt + sizeof(Cipher::Tag) || data[0] != std::byte{0x89}) return;
  const auto sealed = std::span(data).first(data.size() - sizeof(Cipher::Tag));
  const Bytes body = sealed.subspan(kBodyAt);
  Reader header(sealed.subspan(kKindAt));
  const auto kind = header.get<wire::Kind>();
  if (kind == wire::Kind::kPublicKey || kind == wire::Kind::kSecretKey) {
    succeeds([&] {
      Reader reader(body);
      const auto scheme = wire::read_scheme(header.get<SchemeTag>(), reader);
      const auto key = wire::read_key_of(scheme, kind == wire::Kind::kSecretKey, reader);
      Writer(sealed.subspan(kKeyIdAt)).put<KeyId>(key->context().key_id);
    });
  }
  Writer(sealed.subspan(kLengthAt)).put<std::uint64_t>(body.size());
  Writer(std::span(data).subspan(sealed.size())).put<Cipher::Tag>(wire::checksum(sealed));
}

}  // namespace hecache::fuzz
