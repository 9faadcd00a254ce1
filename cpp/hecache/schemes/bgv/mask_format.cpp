#include "hecache/schemes/bgv/mask_format.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <unordered_map>
#include <utility>

#include "hecache/base/errors.hpp"

namespace hecache::bgv {
namespace {

// In place of a list's width: the number of an earlier list of the same kind follows.
constexpr std::uint8_t kRepeatedList = 0xff;

// In place of the form of a c1: links follow.
constexpr std::uint8_t kSumOfMasks = 3;

// A longer list that is not one constant takes at least a bit for each entry, so that reading it
// needs memory in proportion to the data.
constexpr std::size_t kLongestFreeList = 512;

// Entry i is base + step * i + an unsigned number of `width` bits.
struct ListForm {
  std::uint8_t width;
  std::uint8_t step;
  std::int64_t base;
};

template <class T>
ListForm form_of(std::span<const T> entries, std::uint8_t step) {
  using Wide = std::conditional_t<sizeof(T) < 8, std::int32_t, std::int64_t>;
  Wide low = std::numeric_limits<Wide>::max();
  Wide high = std::numeric_limits<Wide>::min();
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const auto rest = static_cast<Wide>(static_cast<std::uint64_t>(entries[i]) - step * i);
    low = std::min(low, rest);
    high = std::max(high, rest);
  }
  const auto range = static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low);
  return {static_cast<std::uint8_t>(std::bit_width(range)), step, low};
}

// Each list is written once, and then by its number.
template <class T>
class ListWriter {
 public:
  void write(Writer& writer, const Sequence<T>& list, std::size_t rows) {
    if (!list.is_constant()) {
      const auto [entry, is_new] = numbers_.try_emplace(list.identity(), count_);
      if (!is_new) {
        writer.put<std::uint8_t>(kRepeatedList);
        writer.put<std::uint32_t>(entry->second);
        return;
      }
    }
    ++count_;
    const std::span<const T> entries = list.span();
    ListForm form =
        std::ranges::min(form_of(entries, 0), form_of(entries, 1), {}, &ListForm::width);
    if (form.width == 0 && entries.size() > kLongestFreeList) form.width = 1;
    writer.put<std::uint8_t>(form.width);
    writer.put<std::uint8_t>(form.step);
    writer.put<std::int64_t>(form.base);
    const auto out = writer.reserve(kernels::packed_size(rows, form.width));
    if (out.empty()) return;

    Uint128 pending = 0;
    unsigned bits = 0;
    std::size_t at = 0;
    for (std::size_t i = 0; i < rows; ++i) {
      const std::uint64_t rest = static_cast<std::uint64_t>(entries[i]) - form.step * i -
                                 static_cast<std::uint64_t>(form.base);
      pending |= Uint128{rest} << bits;
      bits += form.width;
      if (bits < 64) continue;
      std::memcpy(&out[at], &pending, 8);
      at += 8;
      pending >>= 64U;
      bits -= 64;
    }
    if (at < out.size()) std::memcpy(&out[at], &pending, out.size() - at);
  }

 private:
  std::unordered_map<const void*, std::uint32_t> numbers_;
  std::uint32_t count_ = 0;
};

void require_inside(bool condition) {
  require_valid(condition, "a sum's map points outside its blocks");
}

template <class T>
class ListReader {
 public:
  explicit ListReader(bool collapses) : collapses_(collapses) {}

  // Unless T is signed, every entry must be below `end`.
  Sequence<T> read(Reader& reader, std::size_t rows, std::uint64_t end = 0) {
    const auto width = reader.get<std::uint8_t>();
    std::size_t number = lists_.size();
    if (width == kRepeatedList) {
      number = reader.get<std::uint32_t>();
      require_valid(number < lists_.size() && lists_[number].rows == rows,
                    "a repeated list is not an earlier one of its length");
    } else {
      lists_.push_back(unpack(reader, rows, width));
    }
    require_inside(std::is_signed_v<T> || lists_[number].largest < end);
    return lists_[number].entries;
  }

 private:
  struct List {
    Sequence<T> entries;
    std::size_t rows;
    std::uint64_t largest;
  };

  List unpack(Reader& reader, std::size_t rows, unsigned width) {
    const auto step = reader.get<std::uint8_t>();
    const auto base = reader.get<std::uint64_t>();
    require_valid(width <= 64 && step <= 1, "a list is of an unknown form");
    const Bytes packed = reader.bytes(kernels::packed_size(rows, width));
    const std::size_t count = collapses_ && width == 0 && step == 0 ? 1 : rows;
    require_valid(width > 0 || count <= kLongestFreeList, "a long list takes no room");

    Buffer<T> entries(count);
    std::uint64_t largest = 0;
    Uint128 pending = 0;
    unsigned bits = 0;
    std::size_t at = 0;
    for (std::size_t i = 0; i < count; ++i) {
      if (bits < width) {
        std::uint64_t word = 0;
        std::memcpy(&word, &packed[at], std::min<std::size_t>(8, packed.size() - at));
        pending |= Uint128{word} << bits;
        at += 8;
        bits += 64;
      }
      const auto rest = static_cast<std::uint64_t>(pending & ((Uint128{1} << width) - 1));
      const std::uint64_t entry = base + step * i + rest;
      pending >>= width;
      bits -= width;
      largest = std::max(largest, entry);
      entries[i] = static_cast<T>(entry);
    }
    require_valid(pending == 0, "padding is not zero");
    // A constant that was stored at length is kept as any other is, so that it is written alike.
    if (collapses_ && count > 1 &&
        std::ranges::equal(entries.span().first(count - 1), entries.span().subspan(1))) {
      Buffer<T> one(1);
      one[0] = entries[0];
      entries = std::move(one);
    }
    return {Sequence<T>(std::move(entries)), rows, largest};
  }

  bool collapses_;  // whether a constant is kept as one entry
  std::vector<List> lists_;
};

}  // namespace

void write_factored(Writer& writer, const Scheme& scheme,
                    std::span<const Factored* const> ciphertexts) {
  std::vector<const Masks*> roots;
  for (const Factored* each : ciphertexts) roots.push_back(each->masks.get());
  // Sums that were made apart each have their own Masks for a ciphertext that they share.
  const auto identity = [](const Masks* masks) -> const void* {
    return masks->leaf ? static_cast<const void*>(masks->leaf.get()) : masks;
  };
  std::unordered_map<const void*, std::uint32_t> numbers;
  std::vector<const Masks*> table;
  for (const Masks* masks : in_order(roots)) {
    const auto next = static_cast<std::uint32_t>(table.size());
    if (numbers.try_emplace(identity(masks), next).second) table.push_back(masks);
  }

  ListWriter<std::uint32_t> slots;
  ListWriter<std::uint32_t> targets;
  ListWriter<std::int64_t> weights;
  writer.put<std::uint32_t>(static_cast<std::uint32_t>(table.size()));
  for (const Masks* masks : table) {
    writer.put<std::uint32_t>(static_cast<std::uint32_t>(masks->size));
    writer.put<std::uint8_t>(masks->leaf ? rlwe::form_of_mask(*masks->leaf) : kSumOfMasks);
    if (masks->leaf) {
      scheme.write_mask(writer, *masks->leaf);
      continue;
    }
    writer.put<std::uint32_t>(static_cast<std::uint32_t>(masks->links.size()));
    for (const Link& link : masks->links) {
      writer.put<std::uint32_t>(numbers.at(identity(link.source.get())));
      writer.put<std::uint32_t>(static_cast<std::uint32_t>(link.rows()));
      slots.write(writer, link.slots, link.rows());
      targets.write(writer, link.targets, link.rows());
      weights.write(writer, link.weights, link.rows());
    }
  }

  ListWriter<Share> shares;
  for (const Factored* each : ciphertexts) {
    writer.put<std::uint32_t>(numbers.at(each->masks.get()));
    scheme.ring().write_polynomial(writer, each->bodies, each->size());
    shares.write(writer, each->shares, each->size());
  }
}

std::vector<std::unique_ptr<Factored>> read_factored(Reader& reader, const Scheme& scheme,
                                                     std::size_t ciphertexts, std::size_t size,
                                                     MapBudget& budget) {
  const Ring& ring = scheme.ring();
  std::vector<std::shared_ptr<const Masks>> table;
  const auto earlier = [&] {
    const auto number = reader.get<std::uint32_t>();
    require_inside(number < table.size());
    return table[number];
  };

  ListReader<std::uint32_t> slots(false);
  ListReader<std::uint32_t> targets(true);
  ListReader<std::int64_t> weights(true);
  for (auto left = reader.get<std::uint32_t>(); left > 0; --left) {
    const std::size_t count = reader.get<std::uint32_t>();
    const auto form = reader.get<std::uint8_t>();
    require_valid(count >= 1 && count <= (form == kSumOfMasks ? Factored::kMaxSize : ring.size()),
                  "a block has an impossible number of values");
    if (form != kSumOfMasks) {
      auto leaf = std::make_shared<rlwe::Ciphertext>();
      scheme.read_mask(reader, *leaf, form);
      table.push_back(std::make_shared<Masks>(count, std::move(leaf)));
      continue;
    }
    budget.hold(count * ring.limbs());
    std::vector<Link> links;
    for (auto more = reader.get<std::uint32_t>(); more > 0; --more) {
      Link& link = links.emplace_back();
      link.source = earlier();
      require_valid(link.source->depth < Masks::kMaxDepth, "sums of sums are nested too deep");
      const std::size_t rows = reader.get<std::uint32_t>();
      require_valid(rows >= 1 && rows <= Factored::kMaxSize, "a link has no row, or too many");
      budget.visit(rows);
      link.slots = slots.read(reader, rows, link.source->size);
      link.targets = targets.read(reader, rows, count);
      link.weights = weights.read(reader, rows);
    }
    table.push_back(std::make_shared<Masks>(count, std::move(links)));
  }

  std::vector<std::unique_ptr<Factored>> out;
  ListReader<Share> shares(true);
  while (out.size() < ciphertexts) {
    Factored& each = *out.emplace_back(std::make_unique<Factored>());
    each.masks = earlier();
    require_inside(!each.masks->leaf && each.masks->size == size);
    each.bodies = ring.read_polynomial(reader, size);
    each.shares = shares.read(reader, size, std::uint64_t{1} << 16U);
    require_valid(std::ranges::max(each.shares.span()) <= kWholeShare,
                  "a sum is past its block's bounds");
  }
  return out;
}

}  // namespace hecache::bgv
