#include "hecache/caches/mask_cache.hpp"

#include <cmath>
#include <cstring>
#include <span>
#include <variant>

#include "hecache/random/generator.hpp"

namespace hecache {

MaskCache::MaskCache(const std::shared_ptr<const Key>& key, const Settings& settings, Values values)
    : PaperCache(key, {.as_published = settings.as_published}),
      values_(std::move(values)),
      buffers_(values_.each.size(), settings.buffer_length, settings.refill,
               [this](std::size_t buffer) { return make(buffer); }) {}

CacheStats MaskCache::stats() const {
  CacheStats stats = PaperCache::stats();
  stats += buffers_.stats();
  return stats;
}

Mask MaskCache::make(std::size_t buffer) const {
  return Mask(key().encrypt(message_of(values_.each[buffer], values_.bound)));
}

void MaskCache::multiply_ratio(Ciphertext& ciphertext, const Ratio& ratio) const {
  ability<RatioProducts>(key()).multiply_ratio(ciphertext, ratio);
  count(0, 1, 0);
}

double MaskCache::only_value(const Message& message) {
  if (message.size() != 1) throw std::invalid_argument("the message must have one value");
  const double value =
      std::visit([](auto values) { return static_cast<double>(values[0]); }, message.values);
  if (!(std::abs(value) <= message.bound) || message.bound > kLargestValue) {
    throw std::invalid_argument("the value must be within its bound, and that within 2^31");
  }
  return value;
}

bool MaskCache::is_integer(const Message& message) {
  return std::holds_alternative<std::span<const std::int64_t>>(message.values);
}

// The bias is below limit / 2^128.
std::uint64_t MaskCache::draw_below(std::uint64_t limit) {
  Uint128 wide = 0;
  std::memcpy(&wide, system_seed().data(), sizeof(wide));
  return static_cast<std::uint64_t>(wide % limit);
}

}  // namespace hecache
