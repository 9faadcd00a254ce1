// AStreche, rebuilt from the prose of "High-Performance Caching of Homomorphic Encryption for Cloud
// Databases". With each C[i] a random one of the copies of that power:
//
//   c = Z;  for each digit d up to the last that is not 0:  c += d ? d of C[i] : C[i] - C[i]
//
// Every such c lies in the span of the table, and 0 is always Z. The repair takes a single-use Z,
// and goes through every position.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "hecache/base/buffer.hpp"
#include "hecache/caches/radix_cache.hpp"
#include "hecache/random/generator.hpp"

namespace hecache {

class AStreche final : public RadixCache {
 public:
  AStreche(const std::shared_ptr<const Key>& key, const Form& form, const Powers& powers)
      : RadixCache(key, form, powers, uses(powers), form.as_published) {}

 private:
  static std::size_t uses(const Powers& powers) { return std::max(powers.radix - 1, 2U); }

  [[nodiscard]] Terms gather(std::span<const std::uint32_t> digits,
                             std::size_t first) const override {
    Terms terms;
    if (as_published()) {
      terms.added = reused_zero();
      while (!digits.empty() && digits.back() == 0) digits = digits.first(digits.size() - 1);
      if (digits.empty()) return terms;
    }
    SecretBuffer<std::uint64_t> coins(digits.size() * uses(powers()));
    Generator().fill(coins.span());
    std::size_t drawn = 0;
    const auto any_copy = [&] { return coins[drawn++] % powers().copies; };
    for (std::size_t i = 0; i < digits.size(); ++i) {
      for (std::uint32_t k = 0; k < std::max(digits[i], 1U); ++k) {
        add_pivot(terms.added, first + i, any_copy());
      }
      if (digits[i] == 0) add_pivot(terms.subtracted, first + i, any_copy());
    }
    return terms;
  }
};

}  // namespace hecache
