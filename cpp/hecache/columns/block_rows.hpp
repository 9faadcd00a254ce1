// The rows of a sum's term, dealt out by the block that they lie in.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "hecache/base/job.hpp"
#include "hecache/columns/weighted_sum.hpp"
#include "hecache/schemes/bgv/factored.hpp"

namespace hecache {

struct BlockRows {
  std::size_t block = 0;
  bgv::Sequence<std::uint32_t> slots;  // within the block; there is at least one
  bgv::Sequence<std::uint32_t> groups;
  bgv::Sequence<std::int64_t> weights;
  std::size_t repeats = 1;  // no slot occurs more often

  [[nodiscard]] std::size_t size() const { return slots.span().size(); }
};

// Leaves out the rows that have no slot or no group. Throws std::invalid_argument for a slot, a
// group or a weight that is out of range.
std::vector<BlockRows> rows_by_block(const SumTerm& term, const Groups& groups, Job& job);

}  // namespace hecache
