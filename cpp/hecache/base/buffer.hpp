#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <type_traits>
#include <utility>

#include "hecache/base/memory.hpp"

namespace hecache {

// An aligned array of fixed size that starts uninitialised. A secret one wipes itself.
template <class T, bool kSecret = false>
class Buffer {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  Buffer() = default;
  explicit Buffer(std::size_t size)
      : data_(size == 0 ? nullptr : static_cast<T*>(memory::allocate(size * sizeof(T)))),
        size_(size) {}
  Buffer(const Buffer& other) : Buffer(other.size_) { std::ranges::copy(other, data_); }
  Buffer(Buffer&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)), size_(std::exchange(other.size_, 0)) {}
  Buffer& operator=(Buffer other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Buffer() {
    if (data_ == nullptr) return;
    if constexpr (kSecret) wipe();
    memory::release(data_, bytes());
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t bytes() const { return size_ * sizeof(T); }
  [[nodiscard]] bool empty() const { return size_ == 0; }

  T* data() { return data_; }
  T* begin() { return data_; }
  T* end() { return data_ + size_; }
  T& operator[](std::size_t i) { return data_[i]; }
  std::span<T> span() { return {data_, size_}; }
  [[nodiscard]] const T* data() const { return data_; }
  [[nodiscard]] const T* begin() const { return data_; }
  [[nodiscard]] const T* end() const { return data_ + size_; }
  const T& operator[](std::size_t i) const { return data_[i]; }
  [[nodiscard]] std::span<const T> span() const { return {data_, size_}; }

  void wipe() noexcept { memory::wipe(data_, bytes()); }

 private:
  T* data_ = nullptr;
  std::size_t size_ = 0;
};

template <class T>
using SecretBuffer = Buffer<T, true>;

}  // namespace hecache
