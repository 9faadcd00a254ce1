#include "hecache/random/gaussian_loop.hpp"

namespace hecache::gaussian {

void invert_avx2(std::int8_t* out, const std::int32_t* random, std::size_t count,
                 const std::int32_t* tails) {
  invert(out, random, count, tails);
}

}  // namespace hecache::gaussian
