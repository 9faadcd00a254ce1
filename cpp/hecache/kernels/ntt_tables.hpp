#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "hecache/kernels/modulus.hpp"

namespace hecache {

namespace kernels {
struct KernelSet;
struct Twiddles;
}  // namespace kernels

// What the transforms need for one ring size and one prime. Immutable, and movable.
class NttTables {
 public:
  // `size` is a power of two from 1024 to 32768, and `root` a primitive (2 * size)-th root of unity
  // modulo the prime q. Throws std::invalid_argument otherwise.
  NttTables(std::size_t size, const Modulus& q, std::uint64_t root);

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] const Modulus& modulus() const { return q_; }
  [[nodiscard]] std::uint64_t root() const { return root_; }

  // For the kernels. Each set has its own encoding, which is built on first use, from any thread.
  [[nodiscard]] kernels::Twiddles forward_twiddles(const kernels::KernelSet& set) const;
  [[nodiscard]] kernels::Twiddles inverse_twiddles(const kernels::KernelSet& set) const;
  [[nodiscard]] kernels::Twiddles half_twiddles(const kernels::KernelSet& set) const;
  [[nodiscard]] const std::uint64_t* mask_rows(const kernels::KernelSet& set) const;
  [[nodiscard]] kernels::Twiddles mask_twiddles(const kernels::KernelSet& set) const;

 private:
  struct Encodings;

  std::size_t size_;
  Modulus q_;
  std::uint64_t root_;
  std::shared_ptr<Encodings> encodings_;
};

// The smallest primitive (2 * size)-th root of unity modulo the prime q, which is OpenFHE's choice.
// Throws std::invalid_argument if there is none.
std::uint64_t smallest_root(std::size_t size, const Modulus& q);

}  // namespace hecache
