// The two forms of a sum. An explicit one has a mask of its own, and so grows with the groups. A
// factored one keeps the masks of its rows' blocks, and so grows with the rows.
#pragma once

#include <cstddef>

#include "hecache/base/job.hpp"
#include "hecache/columns/store.hpp"

namespace hecache {

// The stored bytes of a store's factored blocks, in either form.
struct FormSizes {
  std::size_t factored = 0;
  std::size_t explicit_form = 0;
};
FormSizes form_sizes(const Store& store);

// The same numbers in the same slots, with a block for each number of a factored block.
Store explicit_form(const Store& store, Job& job);

}  // namespace hecache
