#include "hecache/wire/blob_format.hpp"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "hecache/wire/column_format.hpp"
#include "hecache/wire/envelope.hpp"
#include "hecache/wire/registry.hpp"

namespace hecache::wire {
namespace {

// A clear integer is twice its magnitude, plus 1 if it is negative.
constexpr std::size_t kMaxWidth = Scale::kMaxBits / 8 + 1;

// Any user of a server can pass it a blob.
constexpr std::size_t kMaxBlobExpansion = std::size_t{256} << 20U;

// The first that has factored blocks.
constexpr std::uint16_t kGroupsVersion = 2;

std::size_t width_of(const Integer& value) { return value.bits() / 8 + 1; }

void write_folded(Writer& writer, const Integer& value, std::size_t width) {
  (value.sign() < 0 ? 1 - (value << 1) : value << 1).write(writer, width);
}

Integer read_folded(Reader& reader, std::size_t width) {
  const Integer folded = Integer::from_bytes(reader.bytes(width));
  require_valid(folded.bits() <= Scale::kMaxBits + 1, "a clear number is too large");
  return folded.bit(0) ? -(folded >> 1) : folded >> 1;
}

std::size_t read_width(Reader& reader) {
  const std::size_t width = reader.get<std::uint16_t>();
  require_valid(width >= 1 && width <= kMaxWidth, "a clear number has an impossible length");
  return width;
}

void write_integer(Writer& writer, const Integer& value) {
  require_short(value);
  writer.put<std::uint16_t>(static_cast<std::uint16_t>(width_of(value)));
  write_folded(writer, value, width_of(value));
}

Integer read_integer(Reader& reader) { return read_folded(reader, read_width(reader)); }

Integer read_denominator(Reader& reader) {
  Integer denominator = read_integer(reader);
  require_valid(denominator.sign() > 0, "a denominator is not positive");
  return denominator;
}

// These two take a width of at most a word.
void write_narrow(Writer& writer, std::span<const std::int64_t> values, std::size_t width) {
  const auto out = writer.reserve(values.size() * width);
  for (std::size_t byte = 0; byte < width && !out.empty(); ++byte) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      const auto magnitude = static_cast<std::uint64_t>(std::abs(values[i]));
      const std::uint64_t folded = 2 * magnitude + (values[i] < 0 ? 1 : 0);
      out[i * width + byte] = static_cast<std::byte>(folded >> 8 * byte);
    }
  }
}

std::vector<std::int64_t> read_narrow(Reader& reader, std::size_t count, std::size_t width) {
  const Bytes data = reader.bytes(count * width);
  std::vector<std::int64_t> values(count);
  for (std::size_t i = 0; i < count; ++i) {
    std::uint64_t folded = 0;
    for (std::size_t byte = 0; byte < width; ++byte) {
      folded |= std::to_integer<std::uint64_t>(data[i * width + byte]) << 8 * byte;
    }
    const auto magnitude = static_cast<std::int64_t>(folded / 2);
    values[i] = folded % 2 == 1 ? -magnitude : magnitude;
  }
  return values;
}

void write_list(Writer& writer, const IntegerList& list) {
  const std::size_t width = list.bits() / 8 + 1;
  writer.put<std::uint32_t>(static_cast<std::uint32_t>(list.size()));
  writer.put<std::uint16_t>(static_cast<std::uint16_t>(width));
  if (list.is_narrow()) {
    write_narrow(writer, list.narrow(), width);
  } else {
    for (std::size_t i = 0; i < list.size(); ++i) write_folded(writer, list[i], width);
  }
}

IntegerList read_list(Reader& reader) {
  const std::size_t count = reader.get<std::uint32_t>();
  const std::size_t width = read_width(reader);
  reader.require(count * width);
  require_valid(count <= IntegerList::kMaxMemory / sizeof(std::int64_t), "a list is too long");
  if (width <= sizeof(std::uint64_t)) return IntegerList(read_narrow(reader, count, width));
  IntegerList list;
  while (list.size() < count) list.push(read_folded(reader, width));
  return list;
}

// Groups and slots are stored as the difference of each from the one before.
IntegerList steps_of(std::span<const std::uint32_t> indices) {
  std::vector<std::int64_t> steps(indices.begin(), indices.end());
  for (std::size_t i = 1; i < steps.size(); ++i) steps[i] -= indices[i - 1];
  return IntegerList(std::move(steps));
}

std::vector<std::uint32_t> read_indices(Reader& reader, std::uint64_t largest) {
  const IntegerList steps = read_list(reader);
  // With steps of 32 bits, a list is too short for a sum to overflow.
  require_valid(steps.bits() <= 32, "a group or a slot is out of range");
  std::vector<std::uint32_t> indices(steps.size());
  std::int64_t index = 0;
  std::uint64_t highest = 0;  // a negative index counts as a very high one
  for (std::size_t i = 0; i < indices.size(); ++i) {
    index += steps.narrow()[i];
    highest = std::max(highest, static_cast<std::uint64_t>(index));
    indices[i] = static_cast<std::uint32_t>(index);
  }
  require_valid(highest <= largest, "a group or a slot is out of range");
  return indices;
}

std::vector<std::uint32_t> read_ascending_groups(Reader& reader) {
  std::vector<std::uint32_t> groups = read_indices(reader, GroupWeights::kMaxGroup);
  require_valid(std::ranges::adjacent_find(groups, std::greater_equal()) == groups.end(),
                "groups are out of order");
  return groups;
}

std::string describe(Kind kind) {
  if (kind == Kind::kNumbers) return "encrypted numbers";
  if (kind == Kind::kWeights) return "the result of he_weights";
  if (kind == Kind::kGroupWeights) return "the result of he_group_weights";
  if (kind == Kind::kGroupSums) return "the result of he_group_sums";
  if (kind == Kind::kColumn) return "a whole column";
  if (kind == Kind::kEvaluationKey) return "an evaluation key";
  return kind >= Kind::kPublicKey && kind <= Kind::kLockedKey ? "a key" : "an unknown kind of data";
}

Envelope open_as(Kind kind, Bytes data) {
  const Envelope envelope = open_envelope(data);
  if (envelope.header.kind != kind) {
    throw std::invalid_argument("expected " + describe(kind) + ", but the blob holds " +
                                describe(envelope.header.kind));
  }
  return envelope;
}

// A scheme's tables cost more to build than a block does to sum, and a table's blocks share them.
std::shared_ptr<const Scheme> read_repeated_scheme(SchemeTag tag, Reader& reader) {
  thread_local struct {
    std::shared_ptr<const Scheme> scheme;
    std::vector<std::byte> parameters;
  } last;
  const Bytes rest = Reader(reader).bytes(reader.remaining());
  if (last.scheme && last.scheme->tag() == tag && last.parameters.size() <= rest.size() &&
      std::ranges::equal(last.parameters, rest.first(last.parameters.size()))) {
    reader.bytes(last.parameters.size());
    return last.scheme;
  }
  auto scheme = read_scheme(tag, reader);
  const Bytes used = rest.first(rest.size() - reader.remaining());
  last = {scheme, {used.begin(), used.end()}};
  return scheme;
}

}  // namespace

void write_numbers(Writer& writer, const Context& context, const Scale& scale,
                   std::span<const Block* const> blocks) {
  Header header{Kind::kNumbers};
  if (context.scheme) header = {Kind::kNumbers, context.scheme->tag(), context.key_id};
  require_summable(header.scheme);
  require_few_terms(blocks.size());
  std::size_t expansion = 0;
  for (const Block* block : blocks) {
    if (!block->parts.empty()) expansion += expansion_of(*context.scheme, *block);
    header.version = std::max(header.version, version_of(*block));
  }
  if (expansion > kMaxBlobExpansion) {
    throw CapacityError(
        "the blob's ciphertexts would take more than 256 MiB in a sum; use a key with a smaller "
        "ring, or have the key holder encrypt the values afresh, as vacuum does");
  }
  write_envelope(writer, header, [&](Writer& body) {
    if (context.scheme) context.scheme->write(body);
    body.put<Family>(scale.family);
    body.put<std::uint32_t>(static_cast<std::uint32_t>(scale.count));
    write_integer(body, scale.denominator);
    write_integer(body, scale.offset);
    const auto counts = [&](std::size_t k) {
      return !blocks[k]->parts.empty() && scale.multipliers[k] != 0;
    };
    std::uint16_t terms = 0;
    for (std::size_t k = 0; k < blocks.size(); ++k) {
      if (counts(k)) ++terms;
    }
    body.put<std::uint16_t>(terms);
    for (std::size_t k = 0; k < blocks.size(); ++k) {
      if (!counts(k)) continue;
      write_integer(body, scale.multipliers[k]);
      write_block(body, *context.scheme, *blocks[k]);
    }
  });
}

Numbers read_numbers(Bytes data) {
  const auto [header, body] = open_as(Kind::kNumbers, data);
  require_summable(header.scheme);
  Reader reader(body);
  Numbers numbers;
  const bool keyed = header.scheme != SchemeTag::kNone;
  if (keyed) numbers.context = {read_repeated_scheme(header.scheme, reader), header.key_id};

  Scale& scale = numbers.scale;
  scale.family = reader.get<Family>();
  require_valid(scale.family <= Family::kFloat, "the numbers are of an unknown type");
  scale.count = reader.get<std::uint32_t>();
  const std::size_t most = keyed ? std::min(numbers.context.scheme->slots(), Scale::kMaxCount) : 1;
  require_valid(scale.count >= 1 && scale.count <= most, "a blob has an impossible length");
  scale.denominator = read_denominator(reader);
  scale.offset = read_integer(reader);
  const auto terms = reader.get<std::uint16_t>();
  require_valid(terms <= (keyed ? Scale::kMaxTerms : 0), "a blob has too many terms");
  std::size_t expansion = 0;
  while (numbers.blocks.size() < terms) {
    scale.multipliers.push_back(read_integer(reader));
    require_valid(reader.get<std::uint32_t>() == scale.count, "a blob's blocks differ in length");
    numbers.blocks.push_back(read_block(reader, *numbers.context.scheme, scale.count));
    require_version(numbers.blocks.back(), header.version);
    require_valid(scale.multipliers.back() != 0 && !numbers.blocks.back().parts.empty(),
                  "a term is empty");
    expansion += expansion_of(*numbers.context.scheme, numbers.blocks.back());
    require_valid(expansion <= kMaxBlobExpansion, "a blob's seeds stand for more than 256 MiB");
  }
  reader.finish();
  return numbers;
}

void write_weights(Writer& writer, const WeightVector& weights) {
  std::int64_t mask = 0;
  for (const std::int64_t weight : weights.narrow) mask |= std::abs(weight);
  std::size_t width = width_of(mask);
  for (const Integer& weight : weights.wide) width = std::max(width, width_of(weight));

  write_envelope(writer, {Kind::kWeights}, [&](Writer& body) {
    write_integer(body, weights.denominator);
    body.put<std::uint32_t>(static_cast<std::uint32_t>(weights.slots.size()));
    body.put<std::uint16_t>(static_cast<std::uint16_t>(width));
    for (const std::uint32_t slot : weights.slots) {
      body.put<std::uint16_t>(static_cast<std::uint16_t>(slot));
    }
    write_narrow(body, weights.narrow, width);
    for (const Integer& weight : weights.wide) write_folded(body, weight, width);
  });
}

WeightVector read_weights(Bytes data) {
  Reader reader(open_as(Kind::kWeights, data).body);
  WeightVector weights;
  weights.denominator = read_denominator(reader);
  const std::size_t count = reader.get<std::uint32_t>();
  const std::size_t width = read_width(reader);
  reader.require(count * (sizeof(std::uint16_t) + width));
  require_valid(count <= Scale::kMaxCount, "there are too many weights");
  weights.slots.resize(count);
  for (std::size_t i = 0; i < count; ++i) {
    weights.slots[i] = reader.get<std::uint16_t>();
    require_valid(i == 0 || weights.slots[i - 1] < weights.slots[i], "slots are out of order");
  }
  if (width <= sizeof(std::uint64_t)) weights.narrow = read_narrow(reader, count, width);
  require_valid(std::ranges::count(weights.narrow, 0) == 0, "a weight is zero");
  while (weights.narrow.size() + weights.wide.size() < count) {
    weights.wide.push_back(read_folded(reader, width));
    require_valid(weights.wide.back() != 0, "a weight is zero");
  }
  reader.finish();
  return weights;
}

void write_group_weights(Writer& writer, const GroupWeights& weights) {
  const IntegerList groups = steps_of(weights.groups);
  const IntegerList slots = steps_of(weights.slots);
  write_envelope(writer, {Kind::kGroupWeights, SchemeTag::kNone, {}, kGroupsVersion},
                 [&](Writer& body) {
                   write_integer(body, weights.denominator);
                   write_list(body, groups);
                   write_list(body, slots);
                   write_list(body, weights.weights);
                 });
}

GroupWeights read_group_weights(Bytes data) {
  Reader reader(open_as(Kind::kGroupWeights, data).body);
  GroupWeights weights;
  weights.denominator = read_denominator(reader);
  weights.groups = read_indices(reader, GroupWeights::kMaxGroup);
  weights.slots = read_indices(reader, Scale::kMaxCount - 1);
  weights.weights = read_list(reader);
  const std::size_t count = weights.weights.size();
  require_valid(weights.groups.size() == count && weights.slots.size() == count,
                "groups, slots and weights differ in length");
  reader.finish();
  return weights;
}

void write_group_sums(Writer& writer, const GroupSums& sums) {
  const Context& context = sums.context;
  const SchemeTag tag = context.scheme ? context.scheme->tag() : SchemeTag::kNone;
  const Header header{Kind::kGroupSums, tag, context.key_id, kGroupsVersion};
  std::vector<const Store*> stores;
  stores.reserve(sums.terms.size());
  for (const GroupSums::Term& term : sums.terms) stores.push_back(&term.store);
  write_envelope(writer, header, [&](Writer& body) {
    if (context.scheme) context.scheme->write(body);
    write_integer(body, sums.denominator);
    write_list(body, steps_of(sums.offset_groups));
    write_list(body, sums.offsets);
    body.put<std::uint16_t>(static_cast<std::uint16_t>(stores.size()));
    write_stores(body, stores);
    for (const GroupSums::Term& term : sums.terms) {
      write_integer(body, term.multiplier);
      write_list(body, steps_of(term.groups));
    }
  });
}

GroupSums read_group_sums(Bytes data) {
  const auto [header, body] = open_as(Kind::kGroupSums, data);
  const bool keyed = header.scheme != SchemeTag::kNone;
  require_valid(!keyed || header.scheme == SchemeTag::kBgv, "only BGV has sums of groups");
  Reader reader(body);
  GroupSums sums;
  if (keyed) sums.context = {read_repeated_scheme(header.scheme, reader), header.key_id};
  sums.denominator = read_denominator(reader);
  sums.offset_groups = read_ascending_groups(reader);
  sums.offsets = read_list(reader);
  require_valid(sums.offsets.size() == sums.offset_groups.size(),
                "groups and offsets differ in length");
  const auto terms = reader.get<std::uint16_t>();
  require_valid(terms <= (keyed ? Scale::kMaxTerms : 0), "a blob has too many terms");
  for (Store& store : read_stores(reader, sums.context, terms, header.version)) {
    Integer multiplier = read_integer(reader);
    std::vector<std::uint32_t> groups = read_ascending_groups(reader);
    require_valid(multiplier != 0 && !groups.empty(), "a term is empty");
    require_valid(groups.size() == store.size(), "groups and sums differ in length");
    sums.terms.push_back({std::move(multiplier), std::move(groups), std::move(store)});
  }
  reader.finish();
  return sums;
}

}  // namespace hecache::wire
