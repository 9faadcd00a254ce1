// What a store holds besides the rows that are wanted, and leaving that out with no key.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "hecache/base/job.hpp"
#include "hecache/columns/store.hpp"

namespace hecache {

// Like `gather`, but the store also holds no other number of those blocks, where the scheme can
// drop one. BGV can: a slot without its coefficient of c0 is lost even to the key holder. Whatever
// comes from short or partly used factored blocks becomes one, at the end. Rows that are `ignored`
// count as having no slot; that span is empty, or has an entry for each row.
Store own_slots(const Selection& selection, std::span<const bool> ignored,
                std::span<std::int64_t> slots, Job& job);

// Whether every row that is not ignored has either no slot, or one that was not dropped.
bool holds_rows(const Selection& selection, std::span<const bool> ignored);

struct Contents {
  std::size_t numbers = 0;  // that can be decrypted
  // Further values that their parts show. A number's own digits are one part at each multiple of 32
  // bits. Any other part is a sum over some of the rows, or for one digit of their weights.
  std::size_t partial_sums = 0;
};
Contents contents_of(const Store& store);

}  // namespace hecache
