// Key files: public, secret, locked and evaluation keys.
#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <cstdint>

#include "fuzz/samples.hpp"
#include "fuzz/target.hpp"
#include "fuzz/use.hpp"
#include "hecache/columns/pack.hpp"
#include "hecache/random/generator.hpp"
#include "hecache/wire/envelope.hpp"
#include "hecache/wire/key_format.hpp"

namespace hecache::fuzz {
namespace {

constexpr std::string_view kPassphrase = "passphrase";

Blob key_file(const Key& key) {
  const auto data = wire::write_key(key);
  return {data.begin(), data.end()};
}

Blob key_file(const bgv::EvaluationKey& key) {
  return to_bytes([&](Writer& writer) { wire::write_evaluation_key(writer, key); });
}

// With entries of zeros, which are short for the fuzzer and right under the secret 0.
Blob hollow_evaluation_key(const SecretKey& secret) {
  Job job;
  const auto key = bgv::EvaluationKey::generate(secret, job);
  Writer counter;
  key->write(counter);
  Blob data = key_file(*key);
  const auto sealed = std::span(data).first(data.size() - sizeof(Cipher::Tag));
  std::ranges::fill(sealed.last(counter.size() - 1), std::byte{0});
  reseal(data);
  return data;
}

// Changed entries give wrong sums, so only the bounds and the count can be checked.
void pack_two(const bgv::EvaluationKey& key) {
  static constexpr std::array<std::int64_t, 1> kOne{1};
  const auto sum = std::make_shared<Block>();
  sum->parts.push_back({key_for(key.context().scheme)->encrypt({std::span(kOne), 1}), 0});
  Job job;
  const Store packed = pack({key.context(), {sum, sum}}, key, job);
  check(packed.size() == 2, "packing changes the number of sums");
  succeeds([&] { decrypt(packed); });
}

// As write_key locks a key, but at a cost that takes no time.
Blob locked_cheaply(Blob inner) {
  constexpr std::uint8_t kCost = 2;
  wire::Header header = wire::open_envelope(inner).header;
  header.kind = wire::Kind::kLockedKey;
  const Seed salt{};
  std::array<std::byte, 32> secret{};
  check_openssl(EVP_PBE_scrypt(
      kPassphrase.data(), kPassphrase.size(), reinterpret_cast<const unsigned char*>(salt.data()),
      salt.size(), 1U << kCost, 8, 1, 0, reinterpret_cast<unsigned char*>(secret.data()), 32));
  Cipher cipher(Cipher::Mode::kGcmEncrypt, secret);
  cipher.apply(inner, inner);
  const Cipher::Tag tag = cipher.tag();
  return to_bytes([&](Writer& writer) {
    wire::write_envelope(writer, header, [&](Writer& body) {
      body.put<std::uint8_t>(kCost);
      body.put<Seed>(salt);
      body.put<Cipher::Tag>(tag);
      body.bytes(inner);
    });
  });
}

bool is_slow_to_unlock(const wire::Envelope& envelope) {
  if (envelope.header.kind != wire::Kind::kLockedKey || envelope.body.empty()) return false;
  const auto cost = std::to_integer<int>(envelope.body[0]);
  return cost > 8 && cost <= 20;
}

std::vector<Input> key_samples() {
  std::vector<Input> samples{{locked_cheaply(frozen("v1/fahe/fahe2-secret.key"))}};
  for (const auto& key : sample_keys()) {
    samples.push_back({key_file(*key)});
    samples.push_back({key_file(*key->public_key())});
  }
  for (const auto& key : packing_keys()) samples.push_back({hollow_evaluation_key(*key)});
  return samples;
}

void run_keys(Input& input) {
  Blob& data = input.front();
  // A second string leaves the frame as the fuzzer made it.
  if (input.size() == 1) reseal(data);
  const wire::Envelope envelope = wire::open_envelope(data);
  if (is_slow_to_unlock(envelope)) return;
  if (envelope.header.kind == wire::Kind::kEvaluationKey) {
    const auto evaluation = wire::read_evaluation_key(data);
    check(key_file(*evaluation) == data, "an evaluation key is written otherwise than it was read");
    must("an evaluation key cannot pack", [&] { pack_two(*evaluation); });
    return;
  }
  const auto key = wire::read_key(data, to_blob(kPassphrase));
  // A later version may hold any earlier key, which is then written in the oldest that can.
  check(envelope.header.kind == wire::Kind::kLockedKey || envelope.header.version > 1 ||
            key_file(*key) == data,
        "a key is written otherwise than it was read");
  succeeds([&] { encrypt_one(*key); });
}

}  // namespace

const Target kKeys{"keys", key_samples, run_keys};

}  // namespace hecache::fuzz
