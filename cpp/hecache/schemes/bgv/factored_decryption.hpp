// The key holder's share of a factored sum.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "hecache/base/job.hpp"
#include "hecache/schemes/bgv/factored.hpp"
#include "hecache/schemes/keys.hpp"

namespace hecache::bgv {

// For each ciphertext, the product of each sum's mask with `factor`, which is transformed. Whatever
// masks they share are multiplied once.
std::vector<SecretPolynomial> mask_products(const Ring& ring, const SecretPolynomial& factor,
                                            std::span<const Factored* const> ciphertexts, Job& job);

// The numbers of each ciphertext. A key that has no secret polynomial is asked for each in turn.
// Throws CorruptDataError if a number contradicts the bounds.
std::vector<Buffer<std::int64_t>> decrypt(const SecretKey& key,
                                          std::span<const Factored* const> ciphertexts, Job& job);

}  // namespace hecache::bgv
