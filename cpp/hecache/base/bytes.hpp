// Little-endian fields in and out of byte strings. Every read is checked against the end.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstring>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "hecache/base/errors.hpp"

namespace hecache {

static_assert(std::endian::native == std::endian::little);

using Bytes = std::span<const std::byte>;

// For bytes whose checksum is right but whose content no writer would produce.
inline void require_valid(bool condition, const char* problem) {
  if (!condition) {
    throw CorruptDataError(std::string("the data is malformed (") + problem +
                           "); restore it from a good copy");
  }
}

// Without a destination a Writer only counts, so one function gives both the size and the bytes.
class Writer {
 public:
  Writer() = default;
  explicit Writer(std::span<std::byte> out) : out_(out), counting_(false) {}

  [[nodiscard]] std::size_t size() const { return size_; }

  // The next `count` bytes, for the caller to fill; empty when only counting.
  std::span<std::byte> reserve(std::size_t count) {
    size_ += count;
    if (counting_) return {};
    if (size_ > out_.size()) throw std::logic_error("wrote more bytes than were counted");
    return out_.subspan(size_ - count, count);
  }

  void bytes(Bytes source) {
    const auto out = reserve(source.size());
    if (!out.empty()) std::ranges::copy(source, out.begin());
  }

  template <class T>
    requires std::is_trivially_copyable_v<T>
  void put(const std::type_identity_t<T>& value) {
    bytes(std::as_bytes(std::span(&value, 1)));
  }

 private:
  std::span<std::byte> out_;
  std::size_t size_ = 0;
  bool counting_ = true;
};

// What write(Writer&) produces, in a container of the right size.
template <class Container = std::vector<std::byte>>
Container to_bytes(const auto& write) {
  Writer counter;
  write(counter);
  Container out(counter.size());
  Writer writer{std::span(out.data(), out.size())};
  write(writer);
  return out;
}

class Reader {
 public:
  explicit Reader(Bytes source) : rest_(source) {}

  [[nodiscard]] std::size_t remaining() const { return rest_.size(); }
  // Call before allocating for a length that came from the data.
  void require(std::size_t count) const {
    require_valid(count <= rest_.size(), "a length runs past the end");
  }
  void finish() const { require_valid(rest_.empty(), "bytes are left over at the end"); }

  Bytes bytes(std::size_t count) {
    require(count);
    const Bytes taken = rest_.first(count);
    rest_ = rest_.subspan(count);
    return taken;
  }

  template <class T>
    requires std::is_trivially_copyable_v<T>
  T get() {
    T value;
    std::memcpy(&value, bytes(sizeof(T)).data(), sizeof(T));
    return value;
  }

 private:
  Bytes rest_;
};

}  // namespace hecache
