// A weighted sum of blocks that arrive one at a time, as from a database, in bounded memory.
#pragma once

#include <cstddef>
#include <deque>
#include <map>
#include <utility>

#include "hecache/columns/numbers.hpp"
#include "hecache/columns/tally.hpp"
#include "hecache/columns/weight_vector.hpp"

namespace hecache {

// After an exception, only destruction may follow.
class StreamingSum {
 public:
  // Throws CapacityError rather than hold more than this in running and finished sums.
  static constexpr std::size_t kMaxMemory = std::size_t{256} << 20U;

  void add(Numbers numbers, const WeightVector& weights);
  // Every number, once.
  void add(Numbers numbers);

  // One number. Its blocks are those of the stores, which have one each.
  struct Total {
    Context context;
    Scale scale;
    std::vector<Store> stores;
  };
  Total finish() &&;

 private:
  // The sum of the blocks that share a public multiplier, which so costs them no room.
  struct Lane {
    Lane(Fraction factor, const Context& context)
        : multiplier(std::move(factor)), totals(context, 1) {}

    Fraction multiplier;
    Totals totals;
    std::map<std::pair<unsigned, unsigned>, Tally> tallies;  // by shift and digit bits
  };

  void add_offset(const Fraction& amount);
  void add_block(const Block& block, Fraction multiplier, const WeightVector& weights);
  void add_cell(Lane& lane, const Block& block, unsigned shift, unsigned digit_bits);
  Lane* find_lane(const Fraction& multiplier);
  void require_room(std::size_t more) const;
  void release_blocks();

  Context context_;
  Family family_ = Family::kInteger;
  Fraction offset_{0, 1};  // its denominator is a multiple of every lane's
  // An accumulator reads a ciphertext until it finishes, so these outlive the tallies.
  std::deque<Block> held_;
  std::size_t held_memory_ = 0;
  std::deque<Lane> lanes_;
  Cell cell_;
};

}  // namespace hecache
