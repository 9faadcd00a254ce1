// Forces one of Ge and Zdonik's algorithms and counts its work, to repeat their experiments.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

namespace hecache::paillier {

enum class Algorithm : std::uint8_t { kCheapest, kWholeBlocks, kSlotBySlot, kSubsets };

class Experiment : public std::enable_shared_from_this<Experiment> {
 public:
  // `number` is the paper's, 1 to 3, or 0 only to count. `size` is the segment of Algorithm 3, or 0
  // for the cheapest. Throws std::invalid_argument for anything else.
  Experiment(unsigned number, unsigned size);

  // In between, every Paillier sum in the process follows this. Experiments cannot overlap.
  void start();
  void stop();
  // Null if there is none.
  static std::shared_ptr<Experiment> running();

  const Algorithm algorithm;
  const unsigned segment;
  // Modulo n^(s+1), squarings included. Those that merge the sums of several threads are left out.
  std::atomic<std::uint64_t> multiplications = 0;
};

}  // namespace hecache::paillier
