#include "fuzz/use.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <vector>

#include "fuzz/samples.hpp"
#include "fuzz/target.hpp"
#include "hecache/columns/decrypt.hpp"
#include "hecache/columns/factored_sum.hpp"
#include "hecache/schemes/openfhe/interop.hpp"
#include "hecache/wire/column_format.hpp"
#include "hecache/wire/openfhe_columns.hpp"
#include "hecache/wire/openfhe_format.hpp"

namespace hecache::fuzz {
void export_to_openfhe(const Store& store) {
  const wire::OpenFheWriter format(wire::openfhe_parameters(store.scheme()));
  for (const auto& block : store.blocks()) {
    const Blob data =
        to_bytes([&](Writer& writer) { format.write(writer, wire::openfhe_ciphertext(*block)); });
    wire::read_openfhe_ciphertext(data, wire::openfhe_parameters(store.scheme()));
  }
}

Blob column_file(Bytes layout, const std::vector<Store>& stores, std::uint16_t version) {
  std::vector<const Store*> pointers;
  pointers.reserve(stores.size());
  for (const Store& store : stores) pointers.push_back(&store);
  return to_bytes([&](Writer& writer) { wire::write_column(writer, layout, pointers, version); });
}

void encrypt_one(const Key& key) {
  static constexpr std::array<std::int64_t, 1> kInteger{-7};
  static constexpr std::array kReal{-7.0};
  const Scheme& scheme = *key.context().scheme;
  // The first encryption under a Paillier key builds a table, for a large part of a second.
  if (scheme.tag() == SchemeTag::kPaillier) return;
  const auto ciphertext = key.encrypt(scheme.is_exact() ? Message{std::span(kInteger), 7}
                                                        : Message{std::span(kReal), 7});
  const auto* secret = dynamic_cast<const SecretKey*>(&key);
  if (secret == nullptr) return;
  if (scheme.is_exact()) {
    std::array<std::int64_t, 1> out{};
    must("a key cannot decrypt its own ciphertext", [&] { secret->decrypt(*ciphertext, out); });
    check(out == kInteger, "a key decrypts its own ciphertext wrongly");
  } else {
    std::array<double, 1> out{};
    must("a key cannot decrypt its own ciphertext", [&] { secret->decrypt(*ciphertext, out); });
    check(std::abs(out[0] - kReal[0]) <= ciphertext->bounds.error, "an error is past its bound");
  }
}

Store weighted_total(const Store& store) {
  static constexpr std::array<std::int64_t, 14> kWeights{
      3, -1, 1, 70000, -(1LL << 32U), 1, 1, 1, 1, 1, 1, 1, 1, 1};
  const std::size_t rows = std::min(store.size(), kWeights.size());
  const SumTerm term{{&store, {nullptr, 0, rows}}, std::span(kWeights).first(rows)};
  Job job;
  return (store.has_factored() ? factored_sums : weighted_sums)({&term, 1}, {}, job);
}

void decrypt(const Store& store) {
  check(store.summarize().load <= 1, "a ciphertext is past its limits");
  for (const auto& block : store.blocks()) {
    const BlockBounds bounds = bounds_of(store.scheme(), *block);
    check(bounds.error >= 0 && bounds.largest >= 0, "a bound is negative or no number");
    check(divisor_of(*block) >= 1, "a divisor is 0");
  }
  const auto key = key_for(store.context().scheme);
  if (!key) return;
  const Store own(key->context(), {store.blocks().begin(), store.blocks().end()});
  Buffer<std::int64_t> planes(plane_count(own) * own.size());
  Job job;
  decrypt_planes(*key, own, planes, job);
  constexpr std::int64_t kLimit = 1LL << 62U;
  check(std::ranges::all_of(planes, [](auto entry) { return -kLimit < entry && entry < kLimit; }),
        "a plane's entry is too large");
}

void use(const Store& store) {
  succeeds([&] { decrypt(store); });
  if (openfhe::parameters_of(store.scheme()) != nullptr) {
    succeeds([&] { export_to_openfhe(store); });
  } else if (store.size() > 0) {
    succeeds([&] { decrypt(weighted_total(store)); });
  }
}

}  // namespace hecache::fuzz
