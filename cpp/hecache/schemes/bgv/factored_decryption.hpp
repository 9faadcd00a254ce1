// The key holder's share of a factored sum.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "hecache/base/job.hpp"
#include "hecache/schemes/bgv/factored.hpp"
#include "hecache/schemes/keys.hpp"

namespace hecache::bgv {

// The numbers of each ciphertext. Whatever masks they share are multiplied by the secret once.
// Throws CorruptDataError if a number contradicts the bounds.
std::vector<Buffer<std::int64_t>> decrypt(const SecretKey& key,
                                          std::span<const Factored* const> ciphertexts, Job& job);

}  // namespace hecache::bgv
