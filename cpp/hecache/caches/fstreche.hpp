#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "hecache/caches/mask_cache.hpp"

namespace hecache {

// "High-Performance Caching of Homomorphic Encryption for Cloud Databases", Algorithm 2, rebuilt
// from the prose. Buffers I[d] and F[d] hold Enc(d), for the digits of the integer part and of the
// fraction. A result starts as I[0], and each decimal digit d of weight w adds
//
//   w * (Q[s] + sign(d - s) * Q[|d - s|]), for a random digit s, where Q is I or F.
//
// As published it stops at the value's last digit. Repaired, it always takes every place.
class FStreche final : public MaskCache {
 public:
  struct Places {
    unsigned whole = 0;     // from 1 to 10
    unsigned fraction = 0;  // up to 15
  };

  FStreche(const std::shared_ptr<const Key>& key, const Settings& settings, Places places);

  [[nodiscard]] std::unique_ptr<Ciphertext> encrypt(const Message& message) const override;

 private:
  static Values digit_values();
  // `first` is the buffer of the digit 0.
  void add_digit(Ciphertext& sum, std::size_t first, std::uint64_t digit,
                 const Ratio& weight) const;

  Places places_;
};

}  // namespace hecache
