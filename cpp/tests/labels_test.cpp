// The ciphers of hidden rows and tokens. tests/column compares their formats with
// pyca/cryptography.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "hecache/base/aead.hpp"
#include "hecache/base/cipher.hpp"
#include "hecache/columns/hidden_rows.hpp"
#include "hecache/columns/sealed_rows.hpp"
#include "hecache/random/generator.hpp"
#include "hecache/schemes/bgv/bgv.hpp"
#include "hecache/schemes/rlwe/keys.hpp"
#include "hecache/wire/wrapped_secret.hpp"

namespace hecache::testing {
namespace {

using Octets = std::vector<std::byte>;

Octets octets_of(std::string_view hex) {
  Octets out;
  for (std::size_t at = 0; at < hex.size(); at += 2) {
    out.push_back(static_cast<std::byte>(std::stoi(std::string(hex.substr(at, 2)), nullptr, 16)));
  }
  return out;
}

Octets random_octets(std::size_t size) {
  Octets out(size);
  Generator().fill_bytes(out);
  return out;
}

// The text opens with this tag, and with another nothing of it is left.
void expect_opens(const auto& open, AesBlock tag, const Octets& plain) {
  Octets out(plain.size());
  EXPECT_TRUE(open(tag, out.data()));
  EXPECT_EQ(out, plain);
  tag.back() ^= std::byte{1};
  EXPECT_FALSE(open(tag, out.data()));
  EXPECT_EQ(out, Octets(plain.size()));
}

void expect_siv(std::string_view key, const std::vector<Octets>& associated, std::string_view plain,
                std::string_view iv, std::string_view encrypted) {
  Siv siv(octets_of(key), std::vector<Bytes>(associated.begin(), associated.end()));
  Octets text = octets_of(plain);
  const AesBlock made = siv.seal(text);
  EXPECT_EQ(Octets(made.begin(), made.end()), octets_of(iv));
  EXPECT_EQ(text, octets_of(encrypted));
  expect_opens([&](const AesBlock& tag, std::byte* out) { return siv.open(text, tag, out); }, made,
               octets_of(plain));
}

TEST(LabelCiphers, SivMatchesRfc5297AppendixA1) {
  expect_siv("fffefdfcfbfaf9f8f7f6f5f4f3f2f1f0f0f1f2f3f4f5f6f7f8f9fafbfcfdfeff",
             {octets_of("101112131415161718191a1b1c1d1e1f2021222324252627")},
             "112233445566778899aabbccddee", "85632d07c6e8f37f950acd320a2ecc93",
             "40c02b9690c4dc04daef7f6afe5c");
}

TEST(LabelCiphers, SivMatchesRfc5297AppendixA2) {
  expect_siv(
      "7f7e7d7c7b7a79787776757473727170404142434445464748494a4b4c4d4e4f",
      {octets_of(
           "00112233445566778899aabbccddeeffdeaddadadeaddadaffeeddccbbaa99887766554433221100"),
       octets_of("102030405060708090a0"), octets_of("09f911029d74e35bd84156c5635688c0")},
      "7468697320697320736f6d6520706c61696e7465787420746f20656e6372797074207573696e67205349562d"
      "414553",
      "7bdb6e3b432667eb06f4d14bff2fbd0f",
      "cb900f2fddbe404326601965c889bf17dba77ceb094fa663b7a3f748ba8af829ea64ad544a272e9c485b62a3"
      "fd5c0d");
}

TEST(LabelCiphers, GcmMatchesTheEvpInterface) {
  const Seed key = system_seed();
  Gcm gcm(key);
  // Around a block, the stream's buffer, and the 3 KiB that OpenSSL hashes at a time.
  for (const std::size_t size : {1U, 15U, 16U, 17U, 511U, 512U, 513U, 3072U, 3089U, 70'000U}) {
    const Octets plain = random_octets(size);
    Octets expected(size);
    Cipher reference(Cipher::Mode::kGcmEncrypt, key);
    reference.apply(plain, expected);
    Octets text = plain;
    const AesBlock made = gcm.seal({}, text);
    EXPECT_EQ(made, reference.tag()) << size;
    EXPECT_EQ(text, expected) << size;
    expect_opens([&](const AesBlock& tag, std::byte* out) { return gcm.open({}, text, tag, out); },
                 made, plain);
  }
}

TEST(LabelCiphers, OnlyOnePaddingIsRead) {
  for (std::size_t size = 0; size < 600; ++size) {
    const Octets value(size, std::byte{0x80});
    Octets padded(padded_size(size));
    pad(value, padded);
    ASSERT_EQ(unpadded_size(padded), size);
    padded.resize(padded.size() + 16);
    ASSERT_THROW(unpadded_size(padded), CorruptDataError);
  }
  EXPECT_THROW(unpadded_size(Octets(32)), CorruptDataError);
  EXPECT_THROW(unpadded_size(Octets(32, std::byte{1})), CorruptDataError);
}

TEST(LabelCiphers, ADataKeyHasALimit) {
  const Octets secret = random_octets(32);
  std::array<std::int64_t, 1> offsets{};
  std::byte never_touched{};
  const StringsOut out{{&never_touched, (std::size_t{1} << 35U) + 1}, offsets};
  Job job;
  EXPECT_THROW(DataKey(secret, secret).hide({{}, offsets}, {}, out, job), CapacityError);
}

TEST(LabelCiphers, ASecretUnwrapsOnlyFromItsOwnBytes) {
  for (const std::uint64_t modulus : {1ULL << 34U, 1ULL << 12U}) {
    const auto key = rlwe::SecretKey::generate(
        std::make_shared<bgv::Scheme>(Ring::with_bits(2048, std::vector{53U}), modulus));
    const Octets secret = random_octets(wire::kWrappedBytes);
    Octets wrapped = wire::wrap_secret(*key->public_key(), secret);
    const auto found = wire::unwrap_secret(*key, wrapped).value_or(SecretBuffer<std::byte>());
    EXPECT_TRUE(std::ranges::equal(found, secret));
    // The lowest bit of the bound on the noise, which decryption does not read.
    wrapped[17] ^= std::byte{1};
    EXPECT_FALSE(wire::unwrap_secret(*key, wrapped).has_value());
  }
}

}  // namespace
}  // namespace hecache::testing
