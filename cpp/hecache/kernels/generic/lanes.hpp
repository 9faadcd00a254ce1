// Moving 64-bit lanes between memory and registers.
//
// The headers in this folder hold each algorithm once, and every set's file compiles its own copy.
// The anonymous namespaces keep the linker from merging the copies; see kernel_set.hpp.
//
// A set describes its registers with a `Simd` type:
//   Words              a GCC vector of std::uint64_t, or just one
//   kWidth             its number of lanes
//   sign_mask(x)       all ones in the lanes whose top bit is set
//   reduce_once(x, m)  x mod m, for x < 2m <= 2^63
//   widen(bytes)       kWidth bytes, sign-extended
// The other headers list the few more that they need.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace hecache::kernels {
namespace {

template <class To, class From>
To reinterpret(From from) {
  return __builtin_bit_cast(To, from);
}

template <class Register>
Register load(const void* address) {
  Register result;
  std::memcpy(&result, address, sizeof result);
  return result;
}

template <class Register>
void store(void* address, Register value) {
  std::memcpy(address, &value, sizeof value);
}

// The array need not be aligned.
inline void* word_at(void* array, std::size_t index) {
  return static_cast<std::byte*>(array) + index * sizeof(std::uint64_t);
}

template <class Simd>
typename Simd::Words broadcast(std::uint64_t word) {
  return typename Simd::Words{} + word;
}

template <class Simd>
std::uint64_t lane(typename Simd::Words words, [[maybe_unused]] std::size_t index) {
  if constexpr (Simd::kWidth == 1) {
    return words;
  } else {
    return words[index];
  }
}

// Says whether the top bit is set in every lane.
template <class Simd>
bool all_negative(typename Simd::Words words) {
  std::uint64_t all = ~std::uint64_t{0};
  for (std::size_t i = 0; i < Simd::kWidth; ++i) all &= lane<Simd>(words, i);
  return (all >> 63) != 0;
}

// Unrolled, so that every index is a constant and an array of registers stays in registers.
template <std::size_t kCount, class Body>
[[gnu::always_inline]] inline void each(Body body) {
#pragma GCC unroll 16
  for (std::size_t i = 0; i < kCount; ++i) body(i);
}

// Brings the next words of an array into the cache, and moves past them. Null stands for no array.
template <std::size_t kWords>
void fetch(const std::uint64_t*& ahead) {
  if (ahead == nullptr) return;
  constexpr std::size_t kLine = 8;
  each<(kWords + kLine - 1) / kLine>(
      [&](std::size_t j) { __builtin_prefetch(ahead + j * kLine, 0, 2); });
  ahead += kWords;
}

// A register's worth of positions in some arrays.
template <class Simd>
struct WholeBlock {
  using Words = typename Simd::Words;

  template <class T>
  Words read(const T* array) const {
    if constexpr (sizeof(T) == 1) {
      return Simd::widen(array + start);
    } else {
      return load<Words>(array + start);
    }
  }
  void write(void* array, Words words) const { store(word_at(array, start), words); }

  std::size_t start;
};

// The positions that are left over. The spare lanes read as 0.
template <class Simd>
struct PartialBlock {
  using Words = typename Simd::Words;

  template <class T>
  Words read(const T* array) const {
    T padded[Simd::kWidth] = {};
    std::memcpy(padded, array + start, count * sizeof(T));
    return WholeBlock<Simd>{0}.read(padded);
  }
  void write(void* array, Words words) const {
    std::memcpy(word_at(array, start), &words, count * sizeof(std::uint64_t));
  }

  std::size_t start;
  std::size_t count;
};

// Kernels that call this are flattened, so that what the body captures stays in registers.
template <class Simd, class Body>
void for_each_block(std::size_t count, Body body) {
  const std::size_t spare = count % Simd::kWidth;
  const std::size_t whole = count - spare;
#pragma GCC unroll 2
  for (std::size_t i = 0; i < whole; i += Simd::kWidth) body(WholeBlock<Simd>{i});
  if (spare != 0) body(PartialBlock<Simd>{whole, spare});
}

}  // namespace
}  // namespace hecache::kernels
