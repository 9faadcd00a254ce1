#include "fuzz/samples.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <map>

#include "fuzz/use.hpp"
#include "hecache/columns/encrypt.hpp"
#include "hecache/schemes/abilities.hpp"
#include "hecache/schemes/bgv/bgv.hpp"
#include "hecache/schemes/ckks/ckks.hpp"
#include "hecache/schemes/fahe/keys.hpp"
#include "hecache/schemes/openfhe/ciphertext.hpp"
#include "hecache/schemes/openfhe/interop.hpp"
#include "hecache/sql/blob.hpp"
#include "hecache/wire/key_format.hpp"
#include "hecache/wire/openfhe_format.hpp"
#include "hecache/wire/registry.hpp"

namespace hecache::fuzz {
namespace {

const std::shared_ptr<SecretKey>& paillier_key() {
  static const auto key =
      std::dynamic_pointer_cast<SecretKey>(wire::read_key(frozen("v1/paillier/secret.key")));
  return key;
}

Blob description(const Scheme& scheme) {
  return to_bytes([&](Writer& writer) {
    writer.put<SchemeTag>(scheme.tag());
    scheme.write(writer);
  });
}

std::shared_ptr<SecretKey> make_key(const std::shared_ptr<const Scheme>& scheme) {
  if (scheme->tag() == SchemeTag::kPaillier) {
    const bool known = description(*scheme) == description(*paillier_key()->context().scheme);
    return known ? paillier_key() : nullptr;
  }
  if (const auto symmetric = std::dynamic_pointer_cast<const fahe::Scheme>(scheme)) {
    return fahe::SecretKey::generate(symmetric);
  }
  const Blob zeros(4 * scheme->ciphertext_memory(1));
  Reader reader(zeros);
  return std::dynamic_pointer_cast<SecretKey>(wire::read_key_of(scheme, true, reader));
}

std::shared_ptr<const Scheme> openfhe_scheme(const std::string& name) {
  const std::string stem = "openfhe-1.6/" + name;
  return wire::read_openfhe_key(frozen(stem + "-context.bin"), frozen(stem + "-public.bin"))
      ->context()
      .scheme;
}

// Zeroes what is long. The result still decrypts within its bounds.
void hollow(Ciphertext& any) {
  if (auto* pair = dynamic_cast<rlwe::Ciphertext*>(&any)) {
    if (!pair->seed) pair->c1.set_zero();
    if (pair->c0.width() >= Ring::kMinSize) pair->c0.set_zero();
  } else if (auto* imported = dynamic_cast<openfhe::Ciphertext*>(&any)) {
    for (Polynomial& element : imported->data.elements) element.set_zero();
  } else if (auto* symmetric = dynamic_cast<fahe::Ciphertext*>(&any)) {
    std::ranges::fill(symmetric->number, 0);
  }
}

std::vector<Store> imported_stores(const SecretKey& key) {
  static constexpr std::array<std::int64_t, 3> kIntegers{3, -4, 100};
  static constexpr std::array kReals{0.5, -1.25, 100.0};
  const bool exact = key.context().scheme->is_exact();
  const Message message =
      exact ? Message{std::span(kIntegers), 100} : Message{std::span(kReals), 100};
  Job job;
  std::vector<Store> stores{encrypt_slots(key, {message}, true, job)};
  if (!exact) stores.push_back(encrypt_slots(key, {message, 4}, true, job));
  auto block = std::make_shared<Block>();
  block->count = kIntegers.size();
  block->parts.push_back(
      {openfhe::import_ciphertext(key.context(), openfhe::data_of(*key.encrypt(message))), 0});
  stores.push_back({key.context(), {block}});
  return stores;
}

std::vector<Store> own_stores(const SecretKey& key) {
  static constexpr std::array<std::int64_t, 6> kDigits{3, -4, 100, 1, 0, -2};
  static constexpr std::array kReals{0.5, -1.25, 100.0};
  const Scheme& scheme = *key.context().scheme;
  const std::size_t count = std::min(scheme.slots(), kReals.size());
  Job job;
  std::vector<Store> stores;
  for (const std::size_t digits : {1U, 2U}) {
    const auto planes = std::span(kDigits).first(digits == 1 ? 1 : digits * count);
    stores.push_back(encrypt_digits(key, planes, {digits, true}, job));
  }
  // Past a dozen rows, a sum takes another path.
  const std::vector<std::int64_t> many(std::min<std::size_t>(scheme.slots(), 14), 5);
  stores.push_back(encrypt_digits(key, many, {}, job));
  if (!scheme.is_exact()) stores.push_back(encrypt_reals(key, {kReals, {}, {}, {}}, true, job));
  stores.push_back(weighted_total(stores.back()));
  return stores;
}

}  // namespace

Blob to_blob(std::string_view text) {
  const Bytes bytes = std::as_bytes(std::span(text));
  return {bytes.begin(), bytes.end()};
}

Blob frozen(const std::string& name) {
  const auto path = std::filesystem::path(HECACHE_FROZEN) / name;
  Blob data(std::filesystem::file_size(path));
  std::ifstream(path, std::ios::binary)
      .read(reinterpret_cast<char*>(data.data()), std::ssize(data));
  return data;
}

std::shared_ptr<SecretKey> key_for(const std::shared_ptr<const Scheme>& scheme) {
  constexpr std::size_t kMostKept = 32;
  static std::map<Blob, std::shared_ptr<SecretKey>> kept;
  if (kept.size() > kMostKept) kept.clear();
  const auto [entry, is_new] = kept.try_emplace(description(*scheme));
  if (is_new) entry->second = make_key(scheme);
  return entry->second;
}

const std::vector<std::shared_ptr<SecretKey>>& sample_keys() {
  const auto ring = [](std::size_t size, std::size_t limbs, unsigned bits) {
    return Ring::with_bits(size, std::vector(limbs, bits));
  };
  static const std::vector keys{
      key_for(std::make_shared<bgv::Scheme>(ring(2048, 1, 53), 1ULL << 34U)),
      key_for(std::make_shared<bgv::Scheme>(ring(4096, 2, 50), (1ULL << 50U) - 27)),
      key_for(std::make_shared<ckks::Scheme>(ring(8192, 3, 60), 64)),
      paillier_key(),
      key_for(std::make_shared<fahe::Scheme>(fahe::Parameters{1, 32, 32, 6, true})),
      key_for(std::make_shared<fahe::Scheme>(fahe::Parameters{2, 32, 48, 8, true})),
      key_for(openfhe_scheme("bgv")),
      key_for(openfhe_scheme("ckks")),
  };
  return keys;
}

std::vector<std::shared_ptr<SecretKey>> packing_keys() {
  return {
      key_for(std::make_shared<bgv::Scheme>(Ring::with_bits(1024, std::vector{26U}), 3)),
      key_for(std::make_shared<bgv::Scheme>(Ring::with_bits(2048, std::vector{30U, 23U}), 256))};
}

std::vector<Store> sample_stores(const SecretKey& key) {
  const bool imported = openfhe::parameters_of(*key.context().scheme) != nullptr;
  std::vector<Store> stores = imported ? imported_stores(key) : own_stores(key);
  for (const Store& store : stores) {
    for (const Part& part : store.blocks().front()->parts) hollow(*part.ciphertext);
  }
  return stores;
}

Store lowered_store() {
  static constexpr std::array kMask{2.0};
  const auto key = key_for(wire::read_key(frozen("v2/lowered/secret.key"))->context().scheme);
  auto ciphertext = key->encrypt({std::span(kMask), 2});
  dynamic_cast<const RatioProducts&>(*key->context().scheme)
      .multiply_ratio(*ciphertext, {-3, 2, 2, 4, false});
  hollow(*ciphertext);
  auto block = std::make_shared<Block>();
  block->count = kMask.size();
  block->parts.push_back({std::move(ciphertext), 0});
  return {key->context(), {block}};
}

std::vector<Blob> sample_blobs() {
  std::vector<Blob> blobs;
  for (const auto& key : sample_keys()) {
    if (openfhe::parameters_of(*key->context().scheme) != nullptr) continue;
    for (const Store& store : sample_stores(*key)) {
      blobs.push_back(to_blob(sql::to_blob(store, Family::kDecimal, 100)));
    }
  }
  return blobs;
}

}  // namespace hecache::fuzz
