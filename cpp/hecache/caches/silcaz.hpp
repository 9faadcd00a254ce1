#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "hecache/caches/mask_cache.hpp"
#include "hecache/kernels/modulus.hpp"

namespace hecache {

// Algorithm 2 of Silca's paper, for BGV with a prime plaintext modulus t. Buffer j holds Enc(r_j),
// for floor(log2 t) random r_j in [2, t - 1].
//
//   as published  Enc(r_j) * (m / r_j mod t), for a random j
//   repaired      Enc(r_j) + (m - r_j mod t), which is an ordinary encryption of m
class SilcaZ final : public MaskCache {
 public:
  SilcaZ(const std::shared_ptr<const Key>& key, const Settings& settings);

  // Throws std::invalid_argument unless the key's plaintext modulus is prime.
  static std::size_t buffer_count(const Key& key);

  [[nodiscard]] std::unique_ptr<Ciphertext> encrypt(const Message& message) const override;

 private:
  static Modulus prime_of(const Key& key);
  static Values draw_values(const Key& key);

  Modulus t_;
  std::vector<std::uint64_t> inverses_;
  double noise_ = 0;  // of every result
};

}  // namespace hecache
