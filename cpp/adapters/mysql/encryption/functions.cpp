// The opt-in functions that encrypt in the server, which therefore sees their plaintexts.
#include <charconv>
#include <cstddef>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <variant>

#include "adapters/mysql/guard.hpp"
#include "hecache/sql/encrypt_value.hpp"
#include "hecache/sql/shelf.hpp"

namespace hecache::mysql {
namespace {

using sql::Method;

// Empty for NULL and for a double.
std::string_view text_of(const sql::Value& value) {
  const auto* text = std::get_if<std::string_view>(&value);
  return text != nullptr ? *text : std::string_view();
}

// A variable that was never set is NULL, and must not turn a column into NULLs.
std::string_view key_of(const sql::Value& value) {
  if (text_of(value).empty()) {
    throw std::invalid_argument("the key is NULL or no blob; pass the bytes of a public key file");
  }
  return text_of(value);
}

std::size_t length_of(const sql::Value& value) {
  constexpr std::size_t kLongest = 65536;
  const std::string_view text = text_of(value);
  std::size_t length = 0;
  const char* end = std::from_chars(text.begin(), text.end(), length).ptr;
  if (end != text.end() || length == 0 || length > kLongest) {
    throw std::invalid_argument("the length must be an integer from 1 to 65536");
  }
  return length;
}

template <Method kMethod>
class Encrypt {
 public:
  static constexpr unsigned kLeast = 2, kMost = 2, kFirstExact = 1;
  static constexpr const char* kUsage = "he_encrypt_<method>(public_key, number)";
  static constexpr bool kRandom = true;

  sql::Result operator()(sql::Row row) {
    const std::string_view key = key_of(row[0]);
    if (!entry_ || !entry_->matches(kMethod, key)) {
      entry_.reset();
      entry_ = sql::from_shelf(kMethod, key);
    }
    return sql::encrypt_value(entry_->encrypter(), row[1]);
  }

 private:
  std::shared_ptr<sql::ShelfEntry> entry_;
};

struct FillCache {
  static constexpr unsigned kLeast = 2, kMost = 3, kFirstExact = 2;
  static constexpr const char* kUsage = "he_fill_cache(name, public_key [, length])";
  static constexpr bool kRandom = true;

  sql::Result operator()(sql::Row row) const {
    const Method method = sql::cache_named(text_of(row[0]));
    const auto length = row.size() == kMost ? std::optional(length_of(row[2])) : std::nullopt;
    return std::to_string(sql::from_shelf(method, key_of(row[1]), length)->fill());
  }
};

struct ClearCaches {
  static constexpr unsigned kLeast = 0, kMost = 0;
  static constexpr const char* kUsage = "he_clear_caches()";
  static constexpr bool kRandom = true;

  sql::Result operator()(sql::Row /*row*/) const { return std::to_string(sql::clear_shelf()); }
};

}  // namespace

HECACHE_SCALAR(he_encrypt_bgv, Encrypt<Method::kBgv>)
HECACHE_SCALAR(he_encrypt_ckks, Encrypt<Method::kCkks>)
HECACHE_SCALAR(he_encrypt_zero_pool, Encrypt<Method::kZeroPool>)
HECACHE_SCALAR(he_encrypt_rache, Encrypt<Method::kRache>)
HECACHE_SCALAR(he_encrypt_astreche, Encrypt<Method::kAStreche>)
HECACHE_SCALAR(he_encrypt_fstreche, Encrypt<Method::kFStreche>)
HECACHE_SCALAR(he_encrypt_silca, Encrypt<Method::kSilca>)
HECACHE_SCALAR(he_encrypt_silcaz, Encrypt<Method::kSilcaZ>)
HECACHE_SCALAR(he_encrypt_smuche, Encrypt<Method::kSmuche>)
HECACHE_SCALAR(he_fill_cache, FillCache)
HECACHE_SCALAR(he_clear_caches, ClearCaches)

}  // namespace hecache::mysql
