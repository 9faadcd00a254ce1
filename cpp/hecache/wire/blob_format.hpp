// What a database stores and passes between SQL functions; docs/formats/index.md
// specifies it.
#pragma once

#include <span>

#include "hecache/base/bytes.hpp"
#include "hecache/columns/group_sums.hpp"
#include "hecache/columns/numbers.hpp"
#include "hecache/columns/weight_vector.hpp"

namespace hecache::wire {

// There is a block for each multiplier. Throws CapacityError past the limits of a Scale.
void write_numbers(Writer& writer, const Context& context, const Scale& scale,
                   std::span<const Block* const> blocks);
void write_weights(Writer& writer, const WeightVector& weights);
void write_group_weights(Writer& writer, const GroupWeights& weights);
void write_group_sums(Writer& writer, const GroupSums& sums);

// These throw std::invalid_argument if the data is intact but of another kind. What they allocate
// is in proportion to the data.
Numbers read_numbers(Bytes data);
WeightVector read_weights(Bytes data);
GroupWeights read_group_weights(Bytes data);
GroupSums read_group_sums(Bytes data);

}  // namespace hecache::wire
