// Explicit sums, which take a ciphertext each, as ordinary blocks.
#pragma once

#include "hecache/base/job.hpp"
#include "hecache/columns/store.hpp"
#include "hecache/schemes/bgv/evaluation_key.hpp"

namespace hecache {

// The same numbers in the same order, in new blocks that hold nothing else. A block has a part for
// each shift among its numbers, as often as any one number has that shift. A number with no room
// for more noise keeps a block of its own, and so does each zero of a run with no ciphertext.
//
// Throws WrongKeyError for the evaluation key of another key, and std::invalid_argument unless
// every block holds one number.
Store pack(const Store& sums, const bgv::EvaluationKey& key, Job& job);

}  // namespace hecache
