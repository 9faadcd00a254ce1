// Weighted sums for any number of groups, at one addition a row. schemes/bgv/factored.hpp has the
// idea; this is the bookkeeping that keeps every sum within its scheme's limits.
#pragma once

#include <cstddef>
#include <span>

#include "hecache/base/job.hpp"
#include "hecache/columns/weighted_sum.hpp"

namespace hecache {

// Whether the scheme has factored sums, as BGV does.
bool can_factor(const Scheme& scheme);

// The numbers that `weighted_sums` gives, as one factored block. The terms may be factored too.
Store factored_sums(std::span<const SumTerm> terms, const Groups& groups, Job& job);
// The same for a server. Throws CapacityError rather than take more memory than this for the digits
// of the weights, or for the bodies.
Store factored_sums_within(std::span<const SumTerm> terms, const Groups& groups, std::size_t memory,
                           Job& job);

}  // namespace hecache
