#include "hecache/bigint/version.hpp"

#include <gmp.h>

namespace hecache {

const char* bigint_version() { return gmp_version; }

}  // namespace hecache
