// The commonest weighted sum, that of the rows that a mask selects, with no list of their slots.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "hecache/base/job.hpp"
#include "hecache/columns/store.hpp"

namespace hecache {

// Bit i % 8 of byte i / 8 selects the slot `first` + i.
struct MaskedTerm {
  const Store* store;
  std::size_t first;
  std::span<const std::uint8_t> bits;
  bool negated = false;
};

// A store of one number, with the bounds that `weighted_sums` gives for the same slots. Throws
// std::invalid_argument if there is no term, one is factored, or it selects a slot that its store
// lacks. The result is exact, or else this throws CapacityError.
Store masked_sum(std::span<const MaskedTerm> terms, Job& job);

}  // namespace hecache
