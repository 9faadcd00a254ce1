// The bounds of factored sums, group by group.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "hecache/base/job.hpp"
#include "hecache/schemes/bgv/factored.hpp"

namespace hecache {

// The rows of one ciphertext that go into one part of a factored sum.
struct Addend {
  bgv::Link link;
  const Polynomial* bodies;
  Bounds bounds;                            // of each slot
  const bgv::Sequence<bgv::Share>* shares;  // null if every slot has the whole of them
  // No slot occurs more often. It is infinite if the slots' noise is correlated.
  double repeats;
};

// The bounds of each group's sum. The noise of one addend grows with the 2-norm of a group's
// weights, and that of different addends is added in full, just as in an explicit sum.
class SumBounds {
 public:
  // With `unit_weights`, every weight but 0 counts as 1.
  SumBounds(std::span<const Addend> addends, std::size_t groups, bool unit_weights, Job& job);

  [[nodiscard]] const Bounds& largest() const { return largest_; }
  // Of the sum of all the groups.
  [[nodiscard]] const Bounds& total() const { return total_; }
  // Of `largest`, for each group.
  [[nodiscard]] bgv::Sequence<bgv::Share> shares() const;

  struct Group {
    double value;
    double noise;
    // Of the addend that is being counted: the 1-norm of the weights, and their squared 2-norm.
    double l1;
    double squares;
  };

 private:
  Buffer<Group> groups_;
  Bounds largest_;
  Bounds total_;
};

// The same rows, cut into runs in each of which every group's sum is within `limits`. Throws
// CapacityError if a single row is not, or if that takes more than `most` runs.
std::vector<std::vector<Addend>> cut_into_runs(std::span<const Addend> addends, std::size_t groups,
                                               const Bounds& limits, std::size_t most, Job& job);

}  // namespace hecache
