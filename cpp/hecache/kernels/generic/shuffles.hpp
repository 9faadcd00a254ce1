// Rearranging lanes in any set's registers. The compiler finds the instructions.
#pragma once

#include <cstddef>
#include <utility>

namespace hecache::kernels {
namespace {

template <auto kSource, class Register, std::size_t... kLanes>
Register pick_each(Register x, Register y, std::index_sequence<kLanes...> /*lanes*/) {
  constexpr std::size_t kWidth = sizeof...(kLanes);
  if constexpr (kWidth == 1) {
    return kSource(0) == 0 ? x : y;
  } else {
    return Register{(kSource(kLanes) < kWidth ? x : y)[kSource(kLanes) % kWidth]...};
  }
}

// Lane i of the result is lane kSource(i) of x followed by y.
template <auto kSource, class Register>
Register pick_lanes(Register x, Register y) {
  return pick_each<kSource>(x, y, std::make_index_sequence<sizeof(Register) / sizeof(double)>());
}

template <std::size_t kFirst>
constexpr std::size_t lanes_down_from(std::size_t i) {
  return kFirst - i;
}

template <class Register>
Register reverse_lanes(Register x) {
  return pick_lanes<lanes_down_from<sizeof(Register) / sizeof(double) - 1>>(x, x);
}

}  // namespace
}  // namespace hecache::kernels
