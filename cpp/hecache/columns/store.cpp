#include "hecache/columns/store.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <unordered_map>
#include <utility>

namespace hecache {
namespace {

// A shift can pass the range of a double, so the total is kept in units of 2^scale.
double largest_bits(const Scheme& scheme, const Block& block) {
  constexpr int kWidestTerm = 1000;  // which leaves room for Block::kMaxParts of them
  double total = 1;
  int scale = 0;
  for (const auto& [ciphertext, shift] : block.parts) {
    int exponent = 0;
    const double fraction = std::frexp(scheme.grid(*ciphertext).largest, &exponent);
    if (fraction == 0) continue;
    exponent += static_cast<int>(shift);
    const int next_scale = std::max(scale, exponent - kWidestTerm);
    total = std::ldexp(total, scale - next_scale) + std::ldexp(fraction, exponent - next_scale);
    scale = next_scale;
  }
  return std::log2(total) + scale;
}

}  // namespace

bool is_factored(const Block& block) {
  return !block.parts.empty() && bgv::as_factored(*block.parts.front().ciphertext) != nullptr;
}

std::vector<const bgv::Factored*> factored_parts(const Block& block) {
  std::vector<const bgv::Factored*> parts;
  if (!is_factored(block)) return parts;
  for (const Part& part : block.parts) parts.push_back(bgv::as_factored(*part.ciphertext));
  return parts;
}

Store::Store(Context context, std::vector<std::shared_ptr<const Block>> blocks)
    : context_(std::move(context)), blocks_(std::move(blocks)) {
  starts_.reserve(blocks_.size() + 1);
  starts_.push_back(0);
  for (const auto& block : blocks_) {
    starts_.push_back(starts_.back() + static_cast<std::int64_t>(block->count));
    has_factored_ |= is_factored(*block);
  }
}

std::size_t Store::search(std::int64_t slot) const {
  if (slot < 0 || slot >= starts_.back()) throw std::invalid_argument("a slot is out of range");
  // Blocks mostly have one length, which finds a shuffled row's without a search.
  const auto guess = static_cast<std::size_t>(slot / starts_[1]);
  if (guess < blocks_.size() && starts_[guess] <= slot && slot < starts_[guess + 1]) return guess;
  return static_cast<std::size_t>(std::ranges::upper_bound(starts_, slot) - starts_.begin()) - 1;
}

Store::Summary Store::summarize() const {
  Summary summary;
  const Bounds limits = scheme().limits();
  std::vector<const bgv::Masks*> masks;
  for (const auto& block : blocks_) {
    for (const bgv::Factored* part : factored_parts(*block)) masks.push_back(part->masks.get());
    double error = 0;
    for (const auto& [ciphertext, shift] : block->parts) {
      ++summary.ciphertexts;
      summary.memory += ciphertext->memory();
      summary.widest_shift = std::max(summary.widest_shift, shift);
      summary.load = std::max(summary.load, ciphertext->bounds.load(limits));
      error = round_up(error + std::ldexp(ciphertext->bounds.error, static_cast<int>(shift)));
    }
    summary.largest_bits = std::max(summary.largest_bits, largest_bits(scheme(), *block));
    summary.error = std::max(summary.error, error);
  }
  for (const bgv::Masks* each : masks) summary.depth = std::max(summary.depth, each->depth);
  summary.memory += bgv::memory_of(masks);
  return summary;
}

Store gather(std::span<const Selection> selections, std::span<std::int64_t> slots) {
  const Context& context = selections.front().store->context();
  std::vector<std::shared_ptr<const Block>> blocks;
  std::unordered_map<const Block*, std::int64_t> new_starts;
  std::int64_t size = 0;
  auto out = slots.begin();

  for (const auto& [store, rows] : selections) {
    context.require_same(store->context());
    std::size_t block = store->blocks().size();
    std::int64_t displacement = 0;
    for (std::size_t row = 0; row < rows.size; ++row) {
      const std::int64_t slot = rows[row];
      if (slot < 0) {
        *out++ = -1;
        continue;
      }
      if (const std::size_t found = store->block_of(slot, block); found != block) {
        block = found;
        const auto& shared = store->blocks()[block];
        const auto [entry, is_new] = new_starts.try_emplace(shared.get(), size);
        if (is_new) {
          blocks.push_back(shared);
          size += static_cast<std::int64_t>(shared->count);
        }
        displacement = entry->second - store->start(block);
      }
      *out++ = slot + displacement;
    }
  }
  return {context, std::move(blocks)};
}

}  // namespace hecache
