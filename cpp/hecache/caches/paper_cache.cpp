#include "hecache/caches/paper_cache.hpp"

#include <algorithm>
#include <string>
#include <utility>

#include "hecache/base/errors.hpp"
#include "hecache/schemes/openfhe/scheme.hpp"

namespace hecache {

bool is_imported(const Key& key) {
  return dynamic_cast<const openfhe::Scheme*>(key.context().scheme.get()) != nullptr;
}

double largest_value(const Key& key) {
  constexpr double kDigit = 0x1p31;
  return is_imported(key) ? std::min(key.context().scheme->limits().value, kDigit) : kDigit;
}

PaperCache::PaperCache(std::shared_ptr<const Key> key, const Form& form, std::size_t table_size,
                       Table::Maker make_entry)
    : key_(std::move(key)),
      as_published_(form.as_published),
      imported_(is_imported(*key_)),
      table_(table_size, std::move(make_entry)),
      zeros_(key_, as_published_ ? 0 : form.zeros,
             !as_published_ && form.zeros > 0 && form.refill) {}

void PaperCache::fill(Job& job) {
  table_.fill(job);
  zeros_.fill(job);
}

void PaperCache::close() {
  zeros_.close();
  table_.close();
}

CacheStats PaperCache::stats() const {
  CacheStats stats = table_.stats();
  stats += zeros_.stats();
  stats.additions += additions_;
  stats.multiplications += multiplications_;
  stats.encryptions += encryptions_;
  return stats;
}

void PaperCache::throw_no_room() const {
  if (imported_) {
    const std::string setting = scheme().is_exact() ? "MultiplicativeDepth" : "ScalingModSize";
    throw CapacityError(
        "this OpenFHE context has too little room to compute on the cache's results; raise its " +
        setting + ", leave its ScalingTechnique at FLEXIBLEAUTOEXT, or use smaller settings");
  }
  throw CapacityError("this " + scheme().name() +
                      " key has too little room for the cache's results; use a key from the "
                      "cache's .scheme(), or smaller settings");
}

void PaperCache::require_room(const Bounds& worst) const {
  if (!(worst.load(scheme().limits()) <= 1)) throw_no_room();
  if (imported_ && !dynamic_cast<const openfhe::Scheme&>(scheme()).is_usable(worst)) {
    throw_no_room();
  }
}

void PaperCache::add(Ciphertext& sum, const Ciphertext& other) const {
  if (!scheme().try_add(sum, other)) throw_no_room();
  ++additions_;
}

void PaperCache::add(Ciphertext& sum, FreshZero zero) const {
  if (!std::move(zero).try_add_to(scheme(), sum)) throw_no_room();
  ++additions_;
}

void PaperCache::add_plain(Ciphertext& ciphertext, const Message& message) const {
  scheme().add_plain(ciphertext, message);
  ++additions_;
}

void PaperCache::multiply(Ciphertext& ciphertext, std::int64_t factor) const {
  scheme().multiply(ciphertext, factor);
  ++multiplications_;
}

void PaperCache::count(std::size_t additions, std::size_t multiplications,
                       std::size_t encryptions) const {
  additions_ += additions;
  multiplications_ += multiplications;
  encryptions_ += encryptions;
}

}  // namespace hecache
