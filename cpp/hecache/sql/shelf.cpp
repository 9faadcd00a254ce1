#include "hecache/sql/shelf.hpp"

#include <algorithm>
#include <atomic>
#include <list>
#include <mutex>
#include <span>
#include <utility>

#include "hecache/base/errors.hpp"

namespace hecache::sql {
namespace {

constexpr std::size_t kMostEntries = 16;
// A parsed key and the tables of its ring, in ciphertexts.
constexpr std::size_t kKeyWeight = 4;

constinit std::atomic<std::size_t> reserved = 0;

struct Shelf {
  std::mutex mutex;
  std::list<std::shared_ptr<ShelfEntry>> entries;  // the latest used is last

  // Under the mutex.
  void make_room(std::size_t memory) {
    const auto fits = [&] { return reserved + memory <= ShelfEntry::kMostBytes; };
    for (auto entry = entries.begin(); entry != entries.end();) {
      if (fits() && entries.size() < kMostEntries) return;
      entry = entry->use_count() == 1 ? entries.erase(entry) : std::next(entry);
    }
    if (!fits()) {
      throw CapacityError("running statements hold the 1 GiB that caches may take; try again");
    }
  }
};

// Never destroyed, since a server's threads may still be at work when it exits.
Shelf& shelf() {
  static Shelf& only = *new Shelf;
  return only;
}

}  // namespace

ShelfEntry::ShelfEntry(Method method, std::string_view key_bytes, std::shared_ptr<const Key> key,
                       std::size_t length, std::size_t memory)
    : method_(method),
      key_bytes_(key_bytes),
      key_(std::move(key)),
      cache_(make_cache(method, key_, length)),
      length_(length),
      memory_(memory) {
  reserved += memory_;
}

ShelfEntry::~ShelfEntry() { reserved -= memory_; }

const Encrypter& ShelfEntry::encrypter() const {
  if (cache_) return *cache_;
  return *key_;
}

std::size_t ShelfEntry::fill() {
  const std::size_t before = cache_->stats().offline_encryptions;
  Job job;
  cache_->fill(job);
  return cache_->stats().offline_encryptions - before;
}

std::shared_ptr<ShelfEntry> from_shelf(Method method, std::string_view key_bytes,
                                       std::optional<std::size_t> length) {
  auto& entries = shelf().entries;
  const std::scoped_lock lock(shelf().mutex);
  const auto found = std::ranges::find_if(
      entries, [&](const auto& entry) { return entry->matches(method, key_bytes); });
  if (found != entries.end() && (!length || *length == (*found)->length())) {
    entries.splice(entries.end(), entries, found);
    return entries.back();
  }

  auto key = read_public_key(method, std::as_bytes(std::span(key_bytes)));
  CacheSize size = default_size(method, *key);
  size.length = length.value_or(size.length);
  const std::size_t memory = (kKeyWeight + size.reused + size.buffers * size.length) *
                             key->ciphertext_memory(key->slots());
  if (memory > ShelfEntry::kMostBytes) {
    throw CapacityError("the cache would take " + std::to_string(memory >> 20U) +
                        " MiB of the 1024 allowed; give he_fill_cache a smaller length");
  }
  if (found != entries.end()) entries.erase(found);
  shelf().make_room(memory);
  return entries.emplace_back(
      std::make_shared<ShelfEntry>(method, key_bytes, std::move(key), size.length, memory));
}

std::size_t clear_shelf() {
  const std::scoped_lock lock(shelf().mutex);
  return std::exchange(shelf().entries, {}).size();
}

}  // namespace hecache::sql
