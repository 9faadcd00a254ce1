#include "hecache/wire/column_format.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <unordered_map>
#include <utility>

#include "hecache/bigint/words.hpp"
#include "hecache/schemes/bgv/mask_format.hpp"
#include "hecache/schemes/fahe/fahe.hpp"
#include "hecache/schemes/openfhe/ciphertext.hpp"
#include "hecache/wire/envelope.hpp"
#include "hecache/wire/registry.hpp"

namespace hecache::wire {
namespace {

static_assert(sizeof(Bounds) == 3 * sizeof(double));

// In place of a block's count: the number of a block that an earlier store holds too follows.
constexpr std::uint32_t kShared = 0;
// Likewise: a factored block follows.
constexpr std::uint32_t kFactoredBlock = 0xffffffff;

// With no part.
constexpr std::size_t kLeastBlockBytes = sizeof(std::uint32_t) + sizeof(std::uint16_t);
// Twice what the widest numbers need on the largest ring.
constexpr std::size_t kMaxExpansion = std::size_t{1} << 30U;

bool is_possible(const Bounds& bounds, const Scheme& scheme) {
  for (const double bound : {bounds.value, bounds.noise, bounds.error}) {
    if (!std::isfinite(bound) || bound < 0) return false;
  }
  return bounds.load(scheme.limits()) <= 1;
}

// A FAHE ciphertext is an integer that sums never reduce, and only its bounds keep them in range.
// Each of its terms is below 2^gamma.
bool agrees_with_bounds(const Ciphertext& ciphertext, const Scheme& scheme) {
  const auto* symmetric = dynamic_cast<const fahe::Scheme*>(&scheme);
  if (symmetric == nullptr) return true;
  const fahe::Ciphertext& own = fahe::cast(ciphertext);
  const std::uint64_t carries =
      words::field(own.number, symmetric->gamma(), symmetric->parameters().alpha);
  return static_cast<double>(own.bias) <= own.bounds.value &&
         static_cast<double>(carries) + 1 <= own.bounds.noise;
}

void write_part_head(Writer& writer, const Part& part) {
  writer.put<std::uint16_t>(static_cast<std::uint16_t>(part.shift));
  writer.put<Bounds>(part.ciphertext->bounds);
}

std::pair<unsigned, Bounds> read_part_head(Reader& reader, const Scheme& scheme) {
  const auto shift = reader.get<std::uint16_t>();
  const auto bounds = reader.get<Bounds>();
  require_valid(shift <= Block::kMaxShift, "a multiplier is too large");
  require_valid(is_possible(bounds, scheme), "a ciphertext is past its scheme's limits");
  return {shift, bounds};
}

void write_factored_block(Writer& writer, const Scheme& scheme, const Block& block) {
  writer.put<std::uint32_t>(kFactoredBlock);
  writer.put<std::uint32_t>(static_cast<std::uint32_t>(block.count));
  writer.put<std::uint16_t>(static_cast<std::uint16_t>(block.parts.size()));
  for (const Part& part : block.parts) write_part_head(writer, part);
  bgv::write_factored(writer, dynamic_cast<const bgv::Scheme&>(scheme), factored_parts(block));
}

Block read_factored_block(Reader& reader, const Scheme& scheme, bgv::MapBudget& budget) {
  const auto* own = dynamic_cast<const bgv::Scheme*>(&scheme);
  require_valid(own != nullptr, "only BGV has factored blocks");
  Block block;
  block.count = reader.get<std::uint32_t>();
  const auto parts = reader.get<std::uint16_t>();
  require_valid(parts >= 1 && parts <= Block::kMaxParts, "a block has no part, or too many");
  std::vector<std::pair<unsigned, Bounds>> heads;
  while (heads.size() < parts) heads.push_back(read_part_head(reader, scheme));
  for (auto& ciphertext : bgv::read_factored(reader, *own, parts, block.count, budget)) {
    const auto& [shift, bounds] = heads[block.parts.size()];
    ciphertext->bounds = bounds;
    block.parts.push_back({std::move(ciphertext), shift});
  }
  return block;
}

}  // namespace

void write_stores(Writer& writer, std::span<const Store* const> stores) {
  struct Written {
    std::uint64_t number;
    std::size_t last_store;
  };
  std::unordered_map<const Block*, Written> written;
  std::uint64_t next = 0;
  for (std::size_t i = 0; i < stores.size(); ++i) {
    writer.put<std::uint64_t>(stores[i]->blocks().size());
    for (const auto& block : stores[i]->blocks()) {
      Written& entry = written.try_emplace(block.get(), Written{next, i}).first->second;
      if (std::exchange(entry.last_store, i) == i) {
        (is_factored(*block) ? write_factored_block : write_block)(writer, stores[i]->scheme(),
                                                                   *block);
        ++next;
      } else {
        writer.put<std::uint32_t>(kShared);
        writer.put<std::uint64_t>(entry.number);
      }
    }
  }
}

// Nothing is reserved for a stated count: memory grows only as bytes are consumed. No store may
// hold a block twice, so none has more slots than the data has room for.
std::vector<Store> read_stores(Reader& reader, const Context& context, std::size_t count,
                               unsigned version) {
  struct Seen {
    std::shared_ptr<const Block> block;
    std::size_t last_store;
  };
  std::vector<Seen> seen;
  std::vector<Store> stores;
  bgv::MapBudget budget(reader.remaining());
  reader.require(count * sizeof(std::uint64_t));
  for (std::size_t i = 0; i < count; ++i) {
    std::vector<std::shared_ptr<const Block>> blocks;
    auto left = reader.get<std::uint64_t>();
    require_valid(left <= reader.remaining() / kLeastBlockBytes, "a store has too many blocks");
    for (; left > 0; --left) {
      if (const auto values = reader.get<std::uint32_t>(); values != kShared) {
        blocks.push_back(std::make_shared<Block>(
            values == kFactoredBlock ? read_factored_block(reader, *context.scheme, budget)
                                     : read_block(reader, *context.scheme, values)));
        require_version(*blocks.back(), version);
        require_valid(expansion_of(*context.scheme, *blocks.back()) <= kMaxExpansion,
                      "a block's seeds stand for more than 1 GiB");
        seen.push_back({blocks.back(), i});
        continue;
      }
      const auto number = reader.get<std::uint64_t>();
      require_valid(number < seen.size() && seen[number].last_store != i,
                    "a shared block is not one of an earlier store");
      seen[number].last_store = i;
      blocks.push_back(seen[number].block);
    }
    stores.emplace_back(context, std::move(blocks));
  }
  return stores;
}

std::uint16_t version_of(const Block& block) {
  const bool plain = std::ranges::all_of(block.parts, [](const Part& part) {
    if (const auto* slots = dynamic_cast<const openfhe::Ciphertext*>(part.ciphertext.get())) {
      return !slots->lowered;
    }
    const auto* ring = dynamic_cast<const rlwe::Ciphertext*>(part.ciphertext.get());
    return ring == nullptr || bgv::is_plain(*ring);
  });
  return plain && !is_factored(block) ? 1 : 2;
}

void require_version(const Block& block, unsigned version) {
  require_valid(version_of(block) <= version, "a block is of a form that its version lacks");
}

void write_block(Writer& writer, const Scheme& scheme, const Block& block) {
  if (is_factored(block)) throw std::invalid_argument("a factored block cannot stand alone");
  writer.put<std::uint32_t>(static_cast<std::uint32_t>(block.count));
  writer.put<std::uint16_t>(static_cast<std::uint16_t>(block.parts.size()));
  for (const Part& part : block.parts) {
    write_part_head(writer, part);
    scheme.write_ciphertext(writer, *part.ciphertext, block.count);
  }
}

Block read_block(Reader& reader, const Scheme& scheme, std::size_t count) {
  Block block;
  block.count = count;
  const auto parts = reader.get<std::uint16_t>();
  require_valid(parts <= Block::kMaxParts, "a block has too many parts");
  require_valid(count <= (parts == 0 ? 1 : scheme.slots()),
                "a block has an impossible number of values");
  while (block.parts.size() < parts) {
    const auto [shift, bounds] = read_part_head(reader, scheme);
    block.parts.push_back({scheme.read_ciphertext(reader, block.count), shift});
    block.parts.back().ciphertext->bounds = bounds;
    require_valid(agrees_with_bounds(*block.parts.back().ciphertext, scheme),
                  "a ciphertext is outside its own bounds");
  }
  return block;
}

std::size_t expansion_of(const Scheme& scheme, const Block& block) {
  if (is_factored(block)) return 0;  // its seeds are expanded one at a time
  const std::size_t whole = scheme.ciphertext_memory(block.count);
  std::size_t total = 0;
  for (const Part& part : block.parts) total += whole - std::min(whole, part.ciphertext->memory());
  return total;
}

void write_column(Writer& writer, Bytes layout, std::span<const Store* const> stores,
                  std::uint16_t version) {
  Header header;
  header.version = version;
  for (const Store* store : stores) {
    stores.front()->context().require_same(store->context());
    header = {Kind::kColumn, store->scheme().tag(), store->context().key_id, header.version};
    for (const auto& block : store->blocks()) {
      header.version = std::max(header.version, version_of(*block));
    }
  }
  write_envelope(writer, header, [&](Writer& body) {
    body.put<std::uint64_t>(layout.size());
    body.bytes(layout);
    body.put<std::uint32_t>(static_cast<std::uint32_t>(stores.size()));
    if (!stores.empty()) stores.front()->scheme().write(body);
    write_stores(body, stores);
  });
}

Column read_column(Bytes data) {
  const auto [header, body] = open_envelope(data);
  if (header.kind == Kind::kNumbers || header.kind == Kind::kWeights) {
    throw std::invalid_argument("the data is a blob from SQL; read it with he.sql.from_blob");
  }
  if (header.kind == Kind::kGroupWeights || header.kind == Kind::kGroupSums) {
    throw std::invalid_argument("the data is a blob of groups from SQL; ask db.query for the sums");
  }
  if (header.kind == Kind::kHiddenColumn || header.kind == Kind::kTokenColumn) {
    throw std::invalid_argument("the data holds hidden values or tokens, not encrypted numbers");
  }
  if (header.kind != Kind::kColumn) {
    throw std::invalid_argument("the data holds a key, not encrypted values");
  }
  Reader reader(body);
  Column column;
  column.layout = reader.bytes(reader.get<std::uint64_t>());
  const auto stores = reader.get<std::uint32_t>();
  const Context context{stores == 0 ? nullptr : read_scheme(header.scheme, reader), header.key_id};
  column.stores = read_stores(reader, context, stores, header.version);
  reader.finish();
  return column;
}

}  // namespace hecache::wire
