// Many sums, each the first slot of a ciphertext, into the slots of one ciphertext.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "hecache/base/job.hpp"
#include "hecache/schemes/bgv/evaluation_key.hpp"
#include "hecache/schemes/rlwe/ciphertext.hpp"

namespace hecache::bgv {

// Whether a sum has room for the noise of packing, among any number of others.
bool has_room_to_pack(const hecache::Ciphertext& sum, const EvaluationKey& key);

// Slot i of the result is the first slot of sums[i], or zero if that is null, and c0 has no further
// coefficient. There are 1 to N sums, under the key's secret; they may repeat. The job advances by
// sums.size() - 1, which the caller has to expect. Throws CapacityError if a sum has no room.
std::unique_ptr<rlwe::Ciphertext> pack_sums(std::span<const rlwe::Ciphertext* const> sums,
                                            const EvaluationKey& key, Job& job);

// Packing takes `count` sums in this many batches, and needs only one at a time on each thread.
// Batch k has the sums k, k + batches, k + 2 * batches, and so on.
std::size_t packing_batches(std::size_t count, const Job& job);

// The transformed masks of a batch, of which an empty one is zero. Any thread may call it.
using MasksOfBatch = std::function<std::vector<Polynomial>(std::size_t)>;

// As `pack_sums`, for `count` sums whose bodies are zero. The bounds are the caller's to set.
std::unique_ptr<rlwe::Ciphertext> pack_masks(std::size_t count, const MasksOfBatch& masks,
                                             const EvaluationKey& key, Job& job);

}  // namespace hecache::bgv
