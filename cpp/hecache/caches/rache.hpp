// Rache (Tawose et al., SIGMOD 2023), with the fractional pivots of Rache+:
//
//   c = the sum of digit[i] * C[i];  for each i below the last, on a coin, c += C[i+1] - r * C[i]
//
// Every such c lies in the span of the pivots C. The repair adds a single-use zero.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "hecache/base/buffer.hpp"
#include "hecache/caches/radix_cache.hpp"
#include "hecache/random/generator.hpp"

namespace hecache {

class Rache final : public RadixCache {
 public:
  // A pivot serves r - 1 times as a digit, and r + 1 times in the zeros on either side of it.
  Rache(const std::shared_ptr<const Key>& key, const Form& form, const Powers& powers)
      : RadixCache(key, form, powers, std::size_t{2} * powers.radix, false) {}

 private:
  [[nodiscard]] Terms gather(std::span<const std::uint32_t> digits,
                             std::size_t first) const override {
    SecretBuffer<std::uint8_t> coins(digits.size());
    Generator().fill(coins.span());
    Terms terms;
    for (std::size_t i = 0; i < digits.size(); ++i) {
      for (std::uint32_t k = 0; k < digits[i]; ++k) add_pivot(terms.added, first + i);
      if (i + 1 == digits.size() || coins[i] % 2 == 0) continue;
      add_pivot(terms.added, first + i + 1);
      for (std::uint32_t k = 0; k < powers().radix; ++k) add_pivot(terms.subtracted, first + i);
    }
    return terms;
  }
};

}  // namespace hecache
