// Filters, groups, joins and clear multipliers all come down to this one operation.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "hecache/base/job.hpp"
#include "hecache/columns/store.hpp"

namespace hecache {

// For each row, weight * 2^shift times the number in its slot.
struct SumTerm {
  Selection selection;
  // One for each row, or one for all. Magnitudes are at most 2^32.
  std::span<const std::int64_t> weights;
  unsigned shift = 0;
};

struct Groups {
  // For each row its group, or a negative number to leave it out. Empty puts all rows in group 0.
  std::span<const std::int64_t> ids;
  std::size_t count = 1;
};

// What the terms share. There must be one, and all must be under one key and have the same rows.
const Context& check_terms(std::span<const SumTerm> terms, const Groups& groups);

// A store with a block for each group: the sum of all the terms over its rows. No term may be
// factored. The result is exact, or else this throws CapacityError.
Store weighted_sums(std::span<const SumTerm> terms, const Groups& groups, Job& job);

}  // namespace hecache
