#pragma once

namespace hecache {

// The version of the GMP that is loaded, which may be newer than its header.
const char* bigint_version();

}  // namespace hecache
