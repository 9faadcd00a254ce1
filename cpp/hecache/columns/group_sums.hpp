// The sums of any number of groups, from blocks that arrive one at a time, as from a database.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "hecache/columns/group_weights.hpp"

namespace hecache {

// A group's sum is (its offset + its number in each term, times the multiplier) / denominator.
// Lists of groups ascend, and a group that one leaves out has 0 there.
struct GroupSums {
  struct Term {
    Integer multiplier;
    std::vector<std::uint32_t> groups;
    Store store;  // a slot for each of them
  };

  Context context;  // with no scheme, there is no term
  Integer denominator = 1;
  std::vector<std::uint32_t> offset_groups;
  IntegerList offsets;
  std::vector<Term> terms;
};

// Blocks wait until they fill a batch. That is then added to the sums so far, which are kept in the
// smaller of their two forms. After an exception, only destruction may follow.
class StreamingGroupSums {
 public:
  // Throws CapacityError rather than keep more than this, or take more for one batch.
  static constexpr std::size_t kMaxMemory = std::size_t{256} << 20U;

  explicit StreamingGroupSums(std::size_t batch_memory = kMaxMemory / 8)
      : batch_memory_(batch_memory) {}

  // A block that is given again through the same pointer, within a batch, is stored once. Throws
  // std::invalid_argument for a scheme with no factored sums.
  void add(std::shared_ptr<const Numbers> numbers, GroupWeights weights);
  // Whether any block waits.
  [[nodiscard]] bool has_batch() const { return !batch_.empty(); }
  GroupSums finish() &&;

 private:
  struct Waiting {
    std::shared_ptr<const Numbers> numbers;
    GroupWeights weights;
    Integer denominator;  // of both
  };
  // The sums of the batches that had one public multiplier, which so costs them no room.
  struct Lane {
    Integer denominator;
    GroupSums::Term term;
  };

  void add_offsets(const Integer& offset, const Integer& denominator, const GroupWeights& weights);
  Lane& lane_for_batch();
  void add_batch();
  void require_room() const;

  std::size_t batch_memory_;
  Context context_;
  Integer denominator_ = 1;                   // a multiple of every other
  std::map<std::uint32_t, Integer> offsets_;  // over denominator_
  std::size_t offset_bits_ = 0;
  std::vector<Waiting> batch_;
  std::size_t waiting_memory_ = 0;
  std::vector<Lane> lanes_;
  std::size_t lane_memory_ = 0;
};

}  // namespace hecache
