// The bookkeeping of weighted sums: keeping every ciphertext within its scheme's limits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "hecache/columns/store.hpp"

namespace hecache {

// Throws the CapacityError of a sum that does not fit.
[[noreturn]] void throw_full_sum();

// Has as many bits as the largest magnitude.
std::uint64_t magnitude_mask(std::span<const std::int64_t> values);

// The finished sums, one block to a group. Threads may add at once.
class Totals {
 public:
  Totals(Context context, std::size_t groups);

  [[nodiscard]] const Scheme& scheme() const { return *context_.scheme; }
  // Into an existing part if one has room. Throws CapacityError past the limits of a block.
  void add(std::size_t group, Part part);
  // Of all the groups. No thread may be adding.
  [[nodiscard]] std::size_t parts() const;
  Store finish() &&;

 private:
  Context context_;
  std::mutex mutex_;
  std::vector<Block> blocks_;
};

// The rows of one group in one block, in any order and perhaps repeated.
struct Cell {
  std::vector<std::uint32_t> slots;
  std::vector<std::int64_t> weights;
};

// One thread's running sums. A weight too large for the room that is left is cut into digits, each
// with a sum of its own, and a sum that is full is handed to the totals and begun again.
class Tally {
 public:
  // Every weight counts 2^shift times, and is cut into digits of `digit_bits`, from 1 to 32.
  Tally(Totals& totals, unsigned shift, unsigned digit_bits);

  // The block that cells refer to from now on.
  void open(const Block& block);
  // Frees what was derived from that block.
  void close();
  // Leaves the cell empty.
  void add(std::size_t group, Cell& cell);
  // A weight of 1 on these slots, of which there is at least one.
  void add_selected(std::size_t group, const SlotBits& selected);
  // How many sums are running.
  [[nodiscard]] std::size_t size() const { return running_.size(); }
  void finish();

 private:
  using Place = std::pair<std::size_t, unsigned>;  // a group and a shift
  struct Running {
    std::unique_ptr<Accumulator> accumulator;
    Bounds bounds;
  };

  void add_digit(std::size_t group, unsigned shift, const Weights& weights);
  void add_to_part(Place place, std::size_t part, const Weights& weights, const Norms& norms);
  // The sum at this place, with `added` counted in its bounds.
  Accumulator& make_room(Place place, const Bounds& added);
  void flush(Place place, Running& running);

  Totals& totals_;
  const Scheme& scheme_;
  unsigned shift_;
  unsigned digit_bits_;
  const Block* block_ = nullptr;
  std::vector<std::unique_ptr<Operand>> operands_;  // one for each part of the block
  std::map<Place, Running> running_;
  Cell digit_;
};

}  // namespace hecache
