#pragma once

#include <span>
#include <vector>

#include "hecache/base/bytes.hpp"
#include "hecache/columns/store.hpp"

namespace hecache::wire {

// Stores under one key, and a clear layout that says how rows use them. Only Python reads a layout.
struct Column {
  Bytes layout;
  std::vector<Store> stores;
};

// The oldest format version that has a form for this block.
std::uint16_t version_of(const Block& block);
// Throws CorruptDataError if that is past the version that the block was read from.
void require_version(const Block& block, unsigned version);

// For a block that is not factored. It starts with its count, which the caller of `read_block` has
// already read.
void write_block(Writer& writer, const Scheme& scheme, const Block& block);
Block read_block(Reader& reader, const Scheme& scheme, std::size_t count);

// The memory that a block gains when its seeds are expanded, as in a sum. A seed of 32 bytes can
// stand for 8 MiB.
std::size_t expansion_of(const Scheme& scheme, const Block& block);

// Stores under one key, without their scheme or their number.
void write_stores(Writer& writer, std::span<const Store* const> stores);
std::vector<Store> read_stores(Reader& reader, const Context& context, std::size_t count,
                               unsigned version);

// `version` is the format version that the layout needs. The blocks may raise it.
void write_column(Writer& writer, Bytes layout, std::span<const Store* const> stores,
                  std::uint16_t version = 1);

// The layout points into `data`. Throws std::invalid_argument if the data is intact but a key.
Column read_column(Bytes data);

}  // namespace hecache::wire
