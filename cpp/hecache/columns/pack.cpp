#include "hecache/columns/pack.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <stdexcept>
#include <utility>
#include <vector>

#include "hecache/base/errors.hpp"
#include "hecache/schemes/bgv/packing.hpp"

namespace hecache {
namespace {

// A part's shift, and how many earlier parts of its block have the same one.
using PartLabel = std::pair<unsigned, std::size_t>;

// Neighbouring numbers that will share a block.
struct PackedRun {
  std::size_t first = 0;
  std::size_t count = 0;
  std::set<PartLabel> labels{};

  [[nodiscard]] bool needs_packing() const { return count > 1 && !labels.empty(); }
};

std::vector<PartLabel> labels_of_parts(const Block& block) {
  std::map<unsigned, std::size_t> seen;
  std::vector<PartLabel> labels;
  labels.reserve(block.parts.size());
  for (const Part& part : block.parts) labels.emplace_back(part.shift, seen[part.shift]++);
  return labels;
}

std::vector<PackedRun> plan_packing(const Store& sums, const bgv::EvaluationKey& key) {
  std::vector<PackedRun> runs;
  bool open = false;
  for (std::size_t i = 0; i < sums.blocks().size(); ++i) {
    const Block& block = *sums.blocks()[i];
    if (block.count != 1) {
      throw std::invalid_argument("only blocks of one number can be packed; sum the rows first");
    }
    const bool has_room = std::ranges::all_of(block.parts, [&](const Part& part) {
      return bgv::has_room_to_pack(*part.ciphertext, key);
    });
    const std::vector<PartLabel> labels = labels_of_parts(block);
    const auto fits = [&](const PackedRun& run) {
      std::size_t parts = run.labels.size();
      for (const PartLabel& label : labels) parts += 1 - run.labels.count(label);
      return run.count < sums.scheme().slots() && parts <= Block::kMaxParts;
    };
    if (!open || !has_room || !fits(runs.back())) runs.push_back({i});
    ++runs.back().count;
    runs.back().labels.insert(labels.begin(), labels.end());
    open = has_room;
  }
  return runs;
}

using SumBlocks = std::span<const std::shared_ptr<const Block>>;

std::shared_ptr<Block> pack_run(SumBlocks sums, const bgv::EvaluationKey& key, Job& job) {
  std::map<PartLabel, std::vector<const rlwe::Ciphertext*>> parts;
  for (std::size_t slot = 0; slot < sums.size(); ++slot) {
    const std::vector<PartLabel> labels = labels_of_parts(*sums[slot]);
    for (std::size_t k = 0; k < labels.size(); ++k) {
      auto& part = parts.try_emplace(labels[k], sums.size()).first->second;
      part[slot] = &rlwe::cast(*sums[slot]->parts[k].ciphertext);
    }
  }
  auto block = std::make_shared<Block>();
  block->count = sums.size();
  for (const auto& [label, part] : parts) {
    block->parts.push_back({bgv::pack_sums(part, key, job), label.first});
  }
  return block;
}

// A copy, since a stored store may not hold one block twice.
std::shared_ptr<Block> copy_unpacked(const Block& sum, const Scheme& scheme) {
  auto block = std::make_shared<Block>();
  for (const auto& [ciphertext, shift] : sum.parts) {
    block->parts.push_back({scheme.copy(*ciphertext), shift});
    block->parts.back().ciphertext->trim(1);
  }
  return block;
}

}  // namespace

Store pack(const Store& sums, const bgv::EvaluationKey& key, Job& job) {
  if (sums.context().key_id != key.context().key_id) {
    throw WrongKeyError(
        "the evaluation key belongs to key " + to_hex(key.context().key_id).substr(0, 8) +
        ", but the values are encrypted under key " + to_hex(sums.context().key_id).substr(0, 8) +
        "; ask that key's owner for key.evaluation_key()");
  }
  sums.context().require_same(key.context());

  const std::vector<PackedRun> runs = plan_packing(sums, key);
  for (const PackedRun& run : runs) job.expect((run.count - 1) * run.labels.size());
  std::vector<std::shared_ptr<const Block>> blocks;
  for (const PackedRun& run : runs) {
    const SumBlocks members = sums.blocks().subspan(run.first, run.count);
    if (run.needs_packing()) {
      blocks.push_back(pack_run(members, key, job));
    } else {
      for (const auto& sum : members) blocks.push_back(copy_unpacked(*sum, sums.scheme()));
      job.advance(0);
    }
  }
  return {sums.context(), std::move(blocks)};
}

}  // namespace hecache
