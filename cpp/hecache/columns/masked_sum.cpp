#include "hecache/columns/masked_sum.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <stdexcept>
#include <utility>
#include <vector>

#include "hecache/columns/tally.hpp"

namespace hecache {
namespace {

// The 64 bits from this one on. Those past the end are 0.
std::uint64_t bits_from(std::span<const std::uint8_t> bytes, std::size_t bit) {
  static_assert(std::endian::native == std::endian::little);
  const std::size_t at = bit / 8;
  std::uint64_t low = 0;
  std::uint64_t high = 0;
  if (at + sizeof low < bytes.size()) {
    std::memcpy(&low, &bytes[at], sizeof low);
    high = bytes[at + sizeof low];
  } else if (at < bytes.size()) {
    std::memcpy(&low, &bytes[at], bytes.size() - at);
  }
  return low >> (bit % 8) | high << 1U << (63 - bit % 8);
}

// The bits of the term that fall in a block, which has to end after the term's first slot.
SlotBits bits_in_block(const MaskedTerm& term, std::size_t block,
                       std::vector<std::uint64_t>& words) {
  const auto start = static_cast<std::size_t>(term.store->start(block));
  const std::size_t size = term.store->blocks()[block]->count;
  words.assign((size + 63) / 64, 0);
  for (std::size_t i = 0, slot = start; i < words.size(); ++i, slot += 64) {
    if (slot >= term.first) {
      words[i] = bits_from(term.bits, slot - term.first);
    } else if (slot + 64 > term.first) {
      words[i] = bits_from(term.bits, 0) << (term.first - slot);
    }
  }
  if (size % 64 != 0) words.back() &= (std::uint64_t{1} << (size % 64)) - 1;
  std::size_t count = 0;
  for (const std::uint64_t word : words) count += static_cast<std::size_t>(std::popcount(word));
  return {words, count};
}

// The blocks from that of the term's first slot to that of its last selected one, and the next.
std::pair<std::size_t, std::size_t> masked_blocks(const MaskedTerm& term) {
  std::size_t bytes = term.bits.size();
  while (bytes > 0 && term.bits[bytes - 1] == 0) --bytes;
  if (bytes == 0) return {0, 0};
  const std::size_t last =
      8 * bytes - 1 - static_cast<std::size_t>(std::countl_zero(term.bits[bytes - 1]));
  const auto block_of = [&](std::size_t slot) {
    return term.store->block_of(static_cast<std::int64_t>(slot), 0);
  };
  return {block_of(term.first), block_of(term.first + last) + 1};
}

void add_masked_blocks(const MaskedTerm& term, std::size_t begin, std::size_t end, Totals& totals,
                       Job& job) {
  // Weights of 1 and -1 are one digit of one bit.
  Tally tally(totals, 0, 1);
  std::vector<std::uint64_t> words;
  for (std::size_t block = begin; block < end; ++block) {
    if (const SlotBits selected = bits_in_block(term, block, words); selected.count != 0) {
      tally.open(*term.store->blocks()[block]);
      if (term.negated) {
        Cell cell{selected.slots(), std::vector<std::int64_t>(selected.count, -1)};
        tally.add(0, cell);
      } else {
        tally.add_selected(0, selected);
      }
    }
    job.advance(term.store->blocks()[block]->count);
  }
  tally.finish();
}

}  // namespace

Store masked_sum(std::span<const MaskedTerm> terms, Job& job) {
  if (terms.empty()) throw std::invalid_argument("there is nothing to sum");
  const Context& context = terms.front().store->context();
  std::size_t slots = 0;
  for (const MaskedTerm& term : terms) {
    context.require_same(term.store->context());
    if (term.store->has_factored()) throw std::invalid_argument("a term is factored");
    const auto [begin, end] = masked_blocks(term);
    slots += static_cast<std::size_t>(term.store->start(end) - term.store->start(begin));
  }
  job.expect(slots);
  Totals totals(context, 1);
  for (const MaskedTerm& term : terms) {
    const auto blocks = masked_blocks(term);
    const std::size_t count = blocks.second - blocks.first;
    const std::size_t shares = std::min(job.threads(), count);
    job.parallel_for(shares, [&](std::size_t share) {
      add_masked_blocks(term, blocks.first + count * share / shares,
                        blocks.first + count * (share + 1) / shares, totals, job);
    });
  }
  return std::move(totals).finish();
}

}  // namespace hecache
