#include "hecache/sql/methods.hpp"

#include <array>
#include <stdexcept>
#include <string>

#include "hecache/caches/astreche.hpp"
#include "hecache/caches/fstreche.hpp"
#include "hecache/caches/rache.hpp"
#include "hecache/caches/silca.hpp"
#include "hecache/caches/silcaz.hpp"
#include "hecache/caches/smuche.hpp"
#include "hecache/caches/zero_pool.hpp"
#include "hecache/wire/envelope.hpp"
#include "hecache/wire/key_format.hpp"

namespace hecache::sql {
namespace {

constexpr std::size_t kZeros = 256;
constexpr std::size_t kBinaryPivots = 32;
constexpr std::size_t kAStrecheCopies = 8;
constexpr unsigned kDecimalPlaces = 6;
constexpr unsigned kSilcaRangeBits = 31;

struct Description {
  std::string_view name;
  bool bgv = false;
  bool ckks = false;
  bool paillier = false;
  std::string_view scheme;  // a Python expression for one that suits
};

// In the order of Method.
constexpr std::array<Description, 9> kMethods{{
    {"bgv", true, false, false, "he.BGV()"},
    {"ckks", false, true, false, "he.CKKS()"},
    {"zero_pool", true, true, true, "he.BGV()"},
    {"rache", true, true, true, "he.caches.Rache().scheme()"},
    {"astreche", true, true, true, "he.caches.AStreche().scheme()"},
    {"fstreche", false, true, false, "he.caches.FStreche().scheme()"},
    {"silca", false, true, false, "he.caches.Silca().scheme()"},
    {"silcaz", true, false, false, "he.caches.SilcaZ().scheme()"},
    {"smuche", true, true, false, "he.caches.Smuche().scheme()"},
}};

RadixCache::Powers powers(Method method, const Key& key) {
  return {.radix = 2,
          .whole = kBinaryPivots,
          .fraction = key.context().scheme->is_exact() ? 0 : kBinaryPivots,
          .copies = method == Method::kAStreche ? kAStrecheCopies : 1};
}

}  // namespace

Method cache_named(std::string_view name) {
  std::string names;
  for (auto i = static_cast<std::size_t>(Method::kZeroPool); i < kMethods.size(); ++i) {
    if (kMethods[i].name == name) return static_cast<Method>(i);
    names.append(names.empty() ? "" : ", ").append(kMethods[i].name);
  }
  throw std::invalid_argument("the cache must be one of " + names);
}

std::shared_ptr<const Key> read_public_key(Method method, Bytes data) {
  // By the header, so that a secret is never unpacked.
  const wire::Kind kind = wire::open_envelope(data).header.kind;
  if (kind == wire::Kind::kSecretKey || kind == wire::Kind::kLockedKey) {
    throw std::invalid_argument(
        "this is a secret key, which the server and its logs have now seen; replace it, and pass "
        "only the file of key.public.save(path)");
  }
  std::shared_ptr<const Key> key = wire::read_key(data);
  const Scheme& scheme = *key->context().scheme;
  const Description& wanted = kMethods.at(static_cast<std::size_t>(method));
  const bool suits = (wanted.bgv && scheme.tag() == SchemeTag::kBgv) ||
                     (wanted.ckks && scheme.tag() == SchemeTag::kCkks) ||
                     (wanted.paillier && scheme.tag() == SchemeTag::kPaillier);
  if (!suits) {
    throw std::invalid_argument("it does not run on " + scheme.name() + "; make a key with " +
                                std::string(wanted.scheme) + ".keygen()");
  }
  return key;
}

CacheSize default_size(Method method, const Key& key) {
  switch (method) {
    case Method::kBgv:
    case Method::kCkks:
      break;
    case Method::kZeroPool:
      return {.buffers = 1, .length = kZeros};
    case Method::kRache:
    case Method::kAStreche: {
      const RadixCache::Powers table = powers(method, key);
      return {(table.whole + table.fraction) * table.copies, 1, kZeros};
    }
    case Method::kFStreche:
      return {.buffers = 20, .length = 16};
    case Method::kSilca:
      return {.buffers = kSilcaRangeBits, .length = 8};
    case Method::kSilcaZ:
      return {.buffers = SilcaZ::buffer_count(key), .length = 8};
    case Method::kSmuche:
      return {kDecimalPlaces + 1, 1, kZeros};
  }
  return {};
}

std::unique_ptr<Cache> make_cache(Method method, const std::shared_ptr<const Key>& key,
                                  std::size_t length) {
  const PaperCache::Form form{.as_published = false, .zeros = length, .refill = false};
  const MaskCache::Settings masks{.as_published = false, .buffer_length = length, .refill = false};
  switch (method) {
    case Method::kBgv:
    case Method::kCkks:
      break;
    case Method::kZeroPool:
      return std::make_unique<ZeroPool>(key, length, form.refill);
    case Method::kRache:
      return std::make_unique<Rache>(key, form, powers(method, *key));
    case Method::kAStreche:
      return std::make_unique<AStreche>(key, form, powers(method, *key));
    case Method::kFStreche:
      return std::make_unique<FStreche>(key, masks, FStreche::Places{10, kDecimalPlaces});
    case Method::kSilca:
      return std::make_unique<Silca>(key, masks, std::uint64_t{1} << kSilcaRangeBits);
    case Method::kSilcaZ:
      return std::make_unique<SilcaZ>(key, masks);
    case Method::kSmuche:
      return std::make_unique<Smuche>(key, form, 10, kDecimalPlaces);
  }
  return nullptr;
}

}  // namespace hecache::sql
