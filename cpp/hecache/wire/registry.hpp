// From a stored tag to the scheme that it names. A new scheme adds one case to each function.
#pragma once

#include <memory>

#include "hecache/base/bytes.hpp"
#include "hecache/schemes/keys.hpp"

namespace hecache::wire {

// Parameters are checked as those of a new key are, so insecure ones cannot be loaded.
std::shared_ptr<const Scheme> read_scheme(SchemeTag tag, Reader& reader);

std::shared_ptr<Key> read_key_of(const std::shared_ptr<const Scheme>& scheme, bool secret,
                                 Reader& reader);

}  // namespace hecache::wire
