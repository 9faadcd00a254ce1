#pragma once

#include <cstdint>
#include <memory>

#include "hecache/caches/mask_cache.hpp"

namespace hecache {

// Zhao, "Silca: Singular Caching of Homomorphic Encryption for Outsourced Databases in Cloud
// Computing", Algorithm 1. Buffer j holds Enc(r_j), for floor(log2 N) random r_j in [1, N].
//
//   as published  Enc(r_j) * (m / r_j), for a random j
//   repaired      Enc(r_j) + (m - r_j), which is an ordinary encryption of m
class Silca final : public MaskCache {
 public:
  // `range` is N, from 2 to 2^31. It is lowered to what a slot of an imported key holds.
  Silca(const std::shared_ptr<const Key>& key, const Settings& settings, std::uint64_t range);

  [[nodiscard]] std::unique_ptr<Ciphertext> encrypt(const Message& message) const override;

 private:
  static Values draw_values(const Key& key, std::uint64_t range);

  double range_;
  double least_value_;
};

}  // namespace hecache
