#include "hecache/columns/own_slots.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>
#include <vector>

#include "hecache/columns/factored_sum.hpp"
#include "hecache/columns/fixed_point.hpp"
#include "hecache/schemes/bgv/factored.hpp"
#include "hecache/schemes/rlwe/ciphertext.hpp"

namespace hecache {
namespace {

// Factored blocks are merged, so that the masks they share are stored once. One that is this long
// and wholly used stays, so that a file can still be cut there.
constexpr std::size_t kLongFactoredBlock = std::size_t{1} << 16U;

// Null if nothing is dropped.
const std::vector<bool>* dropped_slots(const Ciphertext& any) {
  const auto* own = dynamic_cast<const rlwe::Ciphertext*>(&any);
  return own == nullptr || own->dropped.empty() ? nullptr : &own->dropped;
}

// Calls visit(row, block, slot within it) for each row that has a slot and is not ignored.
void for_each_slot(const Selection& selection, std::span<const bool> ignored, const auto& visit) {
  const auto& [store, rows] = selection;
  std::size_t block = 0;
  for (std::size_t row = 0; row < rows.size; ++row) {
    if (rows[row] < 0 || (!ignored.empty() && ignored[row])) continue;
    block = store->block_of(rows[row], block);
    visit(row, block, static_cast<std::size_t>(rows[row] - store->start(block)));
  }
}

// The block itself, if it holds no other slot.
std::shared_ptr<const Block> with_only(const Scheme& scheme, std::shared_ptr<const Block> block,
                                       std::span<const std::uint8_t> used) {
  if (std::ranges::find(used, 0) == used.end()) return block;
  std::vector<bool> unused(used.size());
  for (std::size_t slot = 0; slot < used.size(); ++slot) unused[slot] = used[slot] == 0;
  const auto is_done = [&](const Part& part) {
    return rlwe::cast(*part.ciphertext).dropped == unused;
  };
  if (std::ranges::all_of(block->parts, is_done)) return block;

  auto out = std::make_shared<Block>();
  out->count = block->count;
  for (const auto& [ciphertext, shift] : block->parts) {
    auto copy = scheme.copy(*ciphertext);
    std::vector<bool>& dropped = rlwe::cast(*copy).dropped;
    if (dropped.empty()) dropped = unused;
    for (std::size_t slot = 0; slot < used.size(); ++slot) {
      if (used[slot] == 0) dropped[slot] = true;
    }
    if (std::ranges::find(dropped, false) != dropped.end())
      out->parts.push_back({std::move(copy), shift});
  }
  require_valid(!out->parts.empty(), "a row points to a slot that was dropped");
  return out;
}

// A factored block of just these slots, which ascend.
std::shared_ptr<const Block> factored_selection(const Store& store,
                                                std::span<const std::int64_t> slots, Job& job) {
  const std::size_t first = store.block_of(slots.front(), 0);
  if (slots.size() == store.blocks()[first]->count && slots.back() < store.start(first + 1)) {
    return store.blocks()[first];
  }
  std::vector<std::int64_t> ids(slots.size());
  std::iota(ids.begin(), ids.end(), 0);
  static constexpr std::array<std::int64_t, 1> kOnce{1};
  const SumTerm term{{&store, {slots.data(), 0, slots.size()}}, kOnce};
  return factored_sums({&term, 1}, {ids, ids.size()}, job).blocks().front();
}

}  // namespace

Store own_slots(const Selection& selection, std::span<const bool> ignored,
                std::span<std::int64_t> slots, Job& job) {
  const Store& store = *selection.store;
  // Only the blocks that are touched take memory, since a few rows may come from a large store.
  std::vector<std::vector<std::uint8_t>> used(store.blocks().size());
  for_each_slot(selection, ignored, [&](std::size_t, std::size_t block, std::size_t slot) {
    if (used[block].empty()) used[block].resize(store.blocks()[block]->count);
    used[block][slot] = 1;
  });

  const bool can_drop = can_factor(store.scheme());
  std::vector<std::shared_ptr<const Block>> blocks;
  std::vector<std::int64_t> starts(used.size());
  std::int64_t size = 0;
  std::vector<std::int64_t> factored;
  std::vector<std::vector<std::uint32_t>> places(used.size());  // among those, by slot
  for (std::size_t i = 0; i < used.size(); ++i) {
    const std::shared_ptr<const Block>& block = store.blocks()[i];
    if (used[i].empty()) continue;
    const bool stays = block->count >= kLongFactoredBlock && std::ranges::count(used[i], 0) == 0;
    if (!is_factored(*block) || stays) {
      blocks.push_back(can_drop ? with_only(store.scheme(), block, used[i]) : block);
      starts[i] = std::exchange(size, size + static_cast<std::int64_t>(block->count));
      job.advance(0);
      continue;
    }
    places[i].resize(block->count);
    for (std::size_t slot = 0; slot < block->count; ++slot) {
      places[i][slot] = static_cast<std::uint32_t>(factored.size());
      if (used[i][slot] != 0) factored.push_back(store.start(i) + static_cast<std::int64_t>(slot));
    }
  }
  if (!factored.empty()) blocks.push_back(factored_selection(store, factored, job));

  std::ranges::fill(slots, -1);
  for_each_slot(selection, ignored, [&](std::size_t row, std::size_t block, std::size_t slot) {
    slots[row] = places[block].empty() ? starts[block] + static_cast<std::int64_t>(slot)
                                       : size + places[block][slot];
  });
  return {store.context(), std::move(blocks)};
}

bool holds_rows(const Selection& selection, std::span<const bool> ignored) {
  std::vector<std::vector<const std::vector<bool>*>> dropped;
  bool any = false;
  for (const auto& block : selection.store->blocks()) {
    auto& own = dropped.emplace_back();
    for (const Part& part : block->parts) {
      if (const auto* each = dropped_slots(*part.ciphertext)) own.push_back(each);
    }
    any |= !own.empty();
  }
  bool holds = true;
  if (any) {
    for_each_slot(selection, ignored, [&](std::size_t, std::size_t block, std::size_t slot) {
      for (const std::vector<bool>* each : dropped[block]) holds &= !(*each)[slot];
    });
  }
  return holds;
}

Contents contents_of(const Store& store) {
  Contents contents;
  for (const auto& block : store.blocks()) {
    std::size_t numbers = block->parts.empty() ? 1 : 0;
    std::vector<bool> has_digit(Block::kMaxShift / kDigitBits + 1);
    for (const auto& [ciphertext, shift] : block->parts) {
      std::size_t held = block->count;
      if (const auto* dropped = dropped_slots(*ciphertext)) {
        held -= static_cast<std::size_t>(std::ranges::count(*dropped, true));
      }
      numbers = std::max(numbers, held);
      if (shift % kDigitBits == 0 && !has_digit[shift / kDigitBits]) {
        has_digit[shift / kDigitBits] = true;
      } else {
        const bgv::Factored* sums = bgv::as_factored(*ciphertext);
        contents.partial_sums += sums == nullptr ? held : sums->occupied();
      }
    }
    contents.numbers += numbers;
  }
  return contents;
}

}  // namespace hecache
