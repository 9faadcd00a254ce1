// Stands in for a database server, and calls the loadable functions through its C interface.
#pragma once

#include <vector>

#include "fuzz/input.hpp"

namespace hecache::fuzz {

// One statement. The first string is a function's name and a digit for its number of arguments.
// The rest are the arguments of one row after another, each after a letter: i for the bytes of an
// integer, r for a double's, n for NULL, d for a decimal, and any other for a string. Envelopes are
// resealed. Returns the results that are not NULL, and throws what failed the statement.
std::vector<Blob> call_function(const Input& input);

}  // namespace hecache::fuzz
