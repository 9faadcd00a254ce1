// Answers that show their key holder the values, and nothing of how they were computed.
// docs/reference/evaluation-keys.md has the argument.
#pragma once

#include <cstdint>
#include <span>

#include "hecache/base/job.hpp"
#include "hecache/columns/weighted_sum.hpp"
#include "hecache/schemes/bgv/evaluation_key.hpp"

namespace hecache {

// Number i is offsets[i] plus row i of each term. There may be no term.
struct FloodedRows {
  std::span<const SumTerm> terms;
  std::span<const std::int64_t> offsets;
};

// Full blocks of one ciphertext each, whose bounds and distribution depend only on the key and the
// numbers. Throws CapacityError, before the costly part, if a number may not fit one slot, or the
// parameters have no room for the flooding.
Store flood(const FloodedRows& rows, const bgv::EvaluationKey& key, Job& job);
// The same with a block for each number. Under a shared key, this leaves room for the parties' own
// flooding. Throws std::invalid_argument unless it is a public key of BGV.
Store flood(const FloodedRows& rows, const Key& key, Job& job);

}  // namespace hecache
