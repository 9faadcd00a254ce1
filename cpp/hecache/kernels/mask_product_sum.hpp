#pragma once

#include <cstddef>
#include <cstdint>

#include "hecache/base/buffer.hpp"
#include "hecache/kernels/kernels.hpp"

namespace hecache::kernels {

// A sum of products a * forward(mask) modulo one prime. It is quicker than `multiply_add` for each,
// since the sum stays unreduced, in the kernel set's own form and order. For one thread.
class MaskProductSum {
 public:
  // The tables must outlive this.
  explicit MaskProductSum(const NttTables& tables);

  // Takes residues below q. `scratch` is as long as they are, and does not overlap them.
  void add(ConstResidues a, const Mask& mask, Residues scratch, Upcoming upcoming = {});
  // sum += the products so far. Takes and leaves residues below q.
  void add_to(Residues sum) const;

 private:
  const NttTables* tables_;
  const KernelSet* set_;
  Buffer<std::uint64_t> lazy_;
  std::size_t products_ = 0;
};

}  // namespace hecache::kernels
