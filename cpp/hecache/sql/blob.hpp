// Encrypted numbers as SQL values.
#pragma once

#include <span>
#include <string>

#include "hecache/columns/numbers.hpp"
#include "hecache/sql/value.hpp"

namespace hecache::sql {

// Throws std::invalid_argument for a clear number or a NULL.
Bytes blob_bytes(const Value& value);

std::string to_blob(const Context& context, const Scale& scale,
                    std::span<const Block* const> blocks);
std::string to_blob(const Numbers& numbers);
// The numbers in a store of one block, over a positive denominator.
std::string to_blob(const Store& store, Family family, const Integer& denominator);

// What write(Writer&) produces.
std::string written(const auto& write) {
  Writer counter;
  write(counter);
  std::string out(counter.size(), '\0');
  Writer writer(std::as_writable_bytes(std::span(out)));
  write(writer);
  return out;
}

}  // namespace hecache::sql
