// Columns whose rows lie in the same slots of their blocks are added ciphertext by ciphertext.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "hecache/base/job.hpp"
#include "hecache/columns/weighted_sum.hpp"

namespace hecache {

// A store with the sum of the terms for each row, whose slot goes to `slots`. It is nothing unless
// the rows line up: each lies in one slot of blocks of one length, and rows that share a block in
// the first term share their blocks and weights in all. Rows that are `ignored`, or that no term
// counts, get no slot. Weights are cut into digits of `digit_bits`, from 1 to 33.
//
// The scheme must be able to copy and multiply. Throws CapacityError if a sum does not fit.
std::optional<Store> add_lined_up(std::span<const SumTerm> terms, std::span<const bool> ignored,
                                  unsigned digit_bits, std::span<std::int64_t> slots, Job& job);

// About how many parts the plain sum of all the store's numbers would take.
double parts_of_total(const Store& store);

}  // namespace hecache
