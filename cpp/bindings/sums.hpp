#pragma once

#include "bindings/bindings.hpp"
#include "hecache/columns/store.hpp"

namespace hecache::bindings {

// `slots` is a range of step 1 or a contiguous int64 array, and must outlive the result.
RowMap row_map(py::handle slots);

// Sums, their forms, and what a stored column leaves out.
void bind_sums(py::module_& module);

}  // namespace hecache::bindings
