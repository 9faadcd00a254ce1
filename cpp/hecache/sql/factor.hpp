// Clear SQL values as exact numbers. A double stands for its shortest decimal. Text is a decimal,
// perhaps with an exponent, or two of them around a slash.
#pragma once

#include <optional>

#include "hecache/columns/weight_vector.hpp"
#include "hecache/sql/value.hpp"

namespace hecache::sql {

// Throws std::invalid_argument for what is no finite number, and CapacityError for one too long.
// No message repeats the value.
Fraction to_fraction(const Value& value);
// The same for the ordinary values, without allocating. Empty for any other.
std::optional<ShortDecimal> to_short_decimal(const Value& value);

Fraction product_of(Row factors);

}  // namespace hecache::sql
