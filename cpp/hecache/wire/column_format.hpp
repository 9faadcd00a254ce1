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

void write_column(Writer& writer, Bytes layout, std::span<const Store* const> stores);

// The layout points into `data`. Throws std::invalid_argument if the data is intact but a key.
Column read_column(Bytes data);

}  // namespace hecache::wire
