// The masks of a factored sum, worked out a few at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "hecache/base/job.hpp"
#include "hecache/schemes/bgv/factored.hpp"

namespace hecache::bgv {

// Immutable, so threads may share one.
class MaskBatches {
 public:
  // Mask i goes to batch batch_of[i], in which the masks keep their order. The ring must outlive
  // this. Throws as `bgv::work_out` does.
  MaskBatches(const Ring& ring, const Masks& masks, std::span<const std::uint32_t> batch_of,
              Job& job);

  // Transformed, or empty for a sum with no row. It starts no thread, and any thread may call it.
  [[nodiscard]] std::vector<Polynomial> work_out(std::size_t batch, Job& job) const;

 private:
  // Neighbouring rows of a batch that have one source.
  struct Run {
    const rlwe::Ciphertext* source;
    std::size_t rows;
  };
  struct Batch {
    std::uint32_t size = 0;
    std::vector<Run> runs;
    std::vector<std::uint32_t> slots;
    std::vector<std::uint32_t> targets;
    std::vector<std::int64_t> weights;
  };

  const Ring& ring_;
  std::vector<Link> links_;  // which own the sources
  std::vector<Batch> batches_;
};

}  // namespace hecache::bgv
