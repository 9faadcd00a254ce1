// Byte strings side by side, as Arrow lays them out.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "hecache/base/bytes.hpp"

namespace hecache {

class Strings {
 public:
  // Throws std::invalid_argument unless there are offsets, which ascend and stay within the data.
  Strings(Bytes data, std::span<const std::int64_t> offsets);

  [[nodiscard]] std::size_t size() const { return offsets_.size() - 1; }
  // The bytes of all the strings before this one, which may be the size.
  [[nodiscard]] std::size_t start(std::size_t i) const {
    return static_cast<std::size_t>(offsets_[i] - offsets_[0]);
  }
  [[nodiscard]] std::size_t bytes() const { return start(size()); }
  Bytes operator[](std::size_t i) const {
    return data_.subspan(static_cast<std::size_t>(offsets_[i]), start(i + 1) - start(i));
  }

 private:
  Bytes data_;
  std::span<const std::int64_t> offsets_;
};

// Where strings are written. The first offset is 0.
struct StringsOut {
  std::span<std::byte> data;
  std::span<std::int64_t> offsets;

  std::span<std::byte> operator[](std::size_t i) const {
    return data.subspan(static_cast<std::size_t>(offsets[i]),
                        static_cast<std::size_t>(offsets[i + 1] - offsets[i]));
  }
};

// Fills `out` with strings that begin at `starts` in the source, and are as long as `offsets` say.
void gather_strings(Bytes source, std::span<const std::int64_t> starts,
                    std::span<const std::int64_t> offsets, std::span<std::byte> out);

// Sorts the distinct strings by their bytes, and returns their number. `ranks` receives each
// string's place among them, and `examples` a string for each place. It is quickest on strings that
// start with random bytes.
std::size_t rank_strings(const Strings& strings, std::span<std::int64_t> ranks,
                         std::span<std::int64_t> examples);

}  // namespace hecache
