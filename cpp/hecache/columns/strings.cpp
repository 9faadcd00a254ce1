#include "hecache/columns/strings.hpp"

#include <algorithm>
#include <bit>
#include <compare>
#include <cstring>
#include <numeric>
#include <stdexcept>
#include <utility>
#include <vector>

#include "hecache/base/buffer.hpp"

namespace hecache {
namespace {

// How many strings ahead a scattered read is announced.
constexpr std::size_t kLookAhead = 16;

struct Prefixed {
  std::uint64_t prefix;  // the first eight bytes, as a big-endian number
  std::size_t index;
};

std::uint64_t prefix_of(Bytes string) {
  std::uint64_t word = 0;
  if (string.size() >= sizeof word) {
    std::memcpy(&word, string.data(), sizeof word);
  } else {
    std::ranges::copy(string, reinterpret_cast<std::byte*>(&word));
  }
  return __builtin_bswap64(word);
}

// Moves entries to `out` in the order of `bits` bits of their prefixes, after the first `skipped`.
// Returns where each bucket ends.
std::vector<std::size_t> distribute(std::size_t size, const auto& entry, unsigned skipped,
                                    unsigned bits, Prefixed* out) {
  const auto bucket = [&](Prefixed each) { return each.prefix << skipped >> (64 - bits); };
  std::vector<std::size_t> places(std::size_t{1} << bits);
  for (std::size_t i = 0; i < size; ++i) ++places[bucket(entry(i))];
  std::exclusive_scan(places.begin(), places.end(), places.begin(), std::size_t{0});
  for (std::size_t i = 0; i < size; ++i) out[places[bucket(entry(i))]++] = entry(i);
  return places;
}

// Half of the bits that tell this many random prefixes apart.
unsigned radix_bits(std::size_t count) {
  return static_cast<unsigned>(std::bit_width(count)) / 2 + 1;
}

}  // namespace

Strings::Strings(Bytes data, std::span<const std::int64_t> offsets)
    : data_(data), offsets_(offsets) {
  if (offsets.empty() || offsets.front() < 0 || !std::ranges::is_sorted(offsets) ||
      std::cmp_greater(offsets.back(), data.size())) {
    throw std::invalid_argument("the offsets of strings must ascend, and stay within their data");
  }
}

void gather_strings(Bytes source, std::span<const std::int64_t> starts,
                    std::span<const std::int64_t> offsets, std::span<std::byte> out) {
  const Strings places(out, offsets);
  if (places.size() != starts.size()) throw std::invalid_argument("the lengths differ");
  const auto start = [&](std::size_t i) {
    return std::min(static_cast<std::size_t>(starts[i]), source.size());
  };
  for (std::size_t i = 0; i < starts.size(); ++i) {
    if (i + kLookAhead < starts.size()) __builtin_prefetch(source.data() + start(i + kLookAhead));
    const std::size_t size = places[i].size();
    if (size > source.size() - start(i)) throw std::invalid_argument("a string is out of range");
    std::ranges::copy(source.subspan(start(i), size), out.begin() + offsets[i]);
  }
}

std::size_t rank_strings(const Strings& strings, std::span<std::int64_t> ranks,
                         std::span<std::int64_t> examples) {
  const auto compare = [&](const Prefixed& a, const Prefixed& b) {
    if (a.prefix != b.prefix) return a.prefix <=> b.prefix;
    const Bytes x = strings[a.index];
    const Bytes y = strings[b.index];
    return std::lexicographical_compare_three_way(x.begin(), x.end(), y.begin(), y.end());
  };
  const auto less = [&](const Prefixed& a, const Prefixed& b) { return std::is_lt(compare(a, b)); };

  // Two rounds of buckets, the second within the cache, leave about one random string in each.
  const unsigned bits = radix_bits(strings.size());
  Buffer<Prefixed> coarse(strings.size());
  const auto listed = [&](std::size_t i) { return Prefixed{prefix_of(strings[i]), i}; };
  std::vector<Prefixed> fine;
  std::size_t count = 0;
  std::size_t first = 0;
  for (const std::size_t end : distribute(strings.size(), listed, 0, bits, coarse.data())) {
    const auto bucket = coarse.span().subspan(first, end - first);
    first = end;
    fine.resize(bucket.size());
    const auto held = [&](std::size_t i) { return bucket[i]; };
    std::size_t from = 0;
    for (const std::size_t to : distribute(bucket.size(), held, bits, bits, fine.data())) {
      if (to - from > 1) std::ranges::sort(std::span(fine).subspan(from, to - from), less);
      from = to;
    }
    for (std::size_t i = 0; i < fine.size(); ++i) {
      if (i == 0 || std::is_neq(compare(fine[i - 1], fine[i]))) {
        examples[count++] = static_cast<std::int64_t>(fine[i].index);
      }
      ranks[fine[i].index] = static_cast<std::int64_t>(count - 1);
    }
  }
  return count;
}

}  // namespace hecache
