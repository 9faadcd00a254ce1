#pragma once

#include <cstddef>
#include <cstdint>

#include "hecache/kernels/modulus.hpp"

namespace hecache {

// What the transforms need for one ring size and one prime. Immutable, and movable.
class NttTables {
 public:
  // `size` is a power of two from 1024 to 32768, and `root` a primitive (2 * size)-th root of unity
  // modulo the prime q. Throws std::invalid_argument otherwise.
  NttTables(std::size_t size, const Modulus& q, std::uint64_t root);

  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] const Modulus& modulus() const;
  [[nodiscard]] std::uint64_t root() const;
};

// The smallest primitive (2 * size)-th root of unity modulo the prime q, which is OpenFHE's choice.
// Throws std::invalid_argument if there is none.
std::uint64_t smallest_root(std::size_t size, const Modulus& q);

}  // namespace hecache
