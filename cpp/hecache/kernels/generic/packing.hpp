// Residues to and from a bit stream. Vectors need Simd::permute(x, index), whose lane i is lane
// index[i] of x, and Simd::shift_left and shift_right, which give 0 for a count of 64 or more.
#pragma once

#include "hecache/kernels/generic/lanes.hpp"
#include "hecache/kernels/kernel_set.hpp"

namespace hecache::kernels {
namespace {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "words are copied to the stream as is");

// Whole registers go first, for as long as one fits in what is left of the stream. Scalar code
// does the rest.
template <class Simd>
class Packing {
 public:
  [[gnu::flatten]] static void pack(std::byte* out, const std::uint64_t* values, std::size_t count,
                                    unsigned bits) {
    std::size_t done = 0;
    if constexpr (kCanPermute) {
      if (bits >= 32) done = pack_registers(out, values, count, bits);
    }
    pack_words(out + done * bits / 8, values + done, count - done, bits);
  }

  [[gnu::flatten]] static bool unpack(std::uint64_t* out, const std::byte* bytes, std::size_t count,
                                      Prime q) {
    std::size_t done = 0;
    bool valid = true;
    if constexpr (kCanPermute) {
      done = count_in_registers(count, q.bits);
      valid = unpack_registers(out, bytes, done, q);
    }
    valid &= unpack_words(out + done, bytes + done * q.bits / 8, count - done, q);
    return valid;
  }

 private:
  using Words = typename Simd::Words;
  static constexpr std::size_t kWidth = Simd::kWidth;
  static constexpr bool kCanPermute = requires(Words x) { Simd::permute(x, x); };

  static std::size_t count_in_registers(std::size_t count, unsigned bits) {
    const std::size_t size = count * bits / 8;
    if (kWidth * bits % 8 != 0 || size < sizeof(Words)) return 0;
    return ((size - sizeof(Words)) / (kWidth * bits / 8) + 1) * kWidth;
  }

  // At 32 bits or more, a word of the stream holds parts of at most three values. Each store
  // spills past its own bytes, and the next one overwrites that.
  static std::size_t pack_registers(std::byte* out, const std::uint64_t* values, std::size_t count,
                                    unsigned bits) {
    Words first{};    // the value in which each word starts
    Words skipped{};  // and its bits that belong to the word before
    for (std::size_t i = 0; i < kWidth; ++i) {
      first[i] = 64 * i / bits;
      skipped[i] = 64 * i % bits;
    }
    const Words second_shift = bits - skipped;
    const Words third_shift = second_shift + bits;
    const std::size_t end = count_in_registers(count, bits);
    for (std::size_t i = 0; i < end; i += kWidth, out += kWidth * bits / 8) {
      const auto v = load<Words>(values + i);
      store(out, Simd::shift_right(Simd::permute(v, first), skipped) |
                     Simd::shift_left(Simd::permute(v, first + 1), second_shift) |
                     Simd::shift_left(Simd::permute(v, first + 2), third_shift));
    }
    return end;
  }

  static bool unpack_registers(std::uint64_t* out, const std::byte* bytes, std::size_t count,
                               Prime q) {
    Words position{};
    for (std::size_t i = 0; i < kWidth; ++i) position[i] = i * q.bits;
    const Words word = position / 64;
    const Words skipped = position % 64;
    const std::uint64_t mask = (std::uint64_t{1} << q.bits) - 1;
    Words below = ~Words{};
    for (std::size_t i = 0; i < count; i += kWidth, bytes += kWidth * q.bits / 8) {
      const auto stream = load<Words>(bytes);
      const Words value = mask & (Simd::shift_right(Simd::permute(stream, word), skipped) |
                                  Simd::shift_left(Simd::permute(stream, word + 1), 64 - skipped));
      below &= value - q.value;
      store(out + i, value);
    }
    return all_negative<Simd>(below);
  }

  static void pack_words(std::byte* out, const std::uint64_t* values, std::size_t count,
                         unsigned bits) {
    std::uint64_t word = 0;
    unsigned filled = 0;
    for (std::size_t i = 0; i < count; ++i) {
      const std::uint64_t value = values[i];
      word |= value << filled;
      filled += bits;
      if (filled >= 64) {
        store(out, word);
        out += sizeof word;
        filled -= 64;
        word = value >> (bits - filled);
      }
    }
    for (unsigned i = 0; i < filled; i += 8) *out++ = static_cast<std::byte>(word >> i);
  }

  static bool unpack_words(std::uint64_t* out, const std::byte* bytes, std::size_t count, Prime q) {
    const std::byte* const end = bytes + (count * q.bits + 7) / 8;
    const std::uint64_t mask = (std::uint64_t{1} << q.bits) - 1;
    std::uint64_t below = ~std::uint64_t{0};
    std::uint64_t word = 0;
    unsigned left = 0;
    for (std::size_t i = 0; i < count; ++i) {
      std::uint64_t value = word;
      if (left < q.bits) {
        word = next_word(bytes, end);
        value |= word << left;
        word >>= q.bits - left;
        left += 64;
      } else {
        word >>= q.bits;
      }
      left -= q.bits;
      out[i] = value & mask;
      below &= (value & mask) - q.value;
    }
    return (below >> 63) != 0;
  }

  static std::uint64_t next_word(const std::byte*& bytes, const std::byte* end) {
    if (end - bytes >= 8) [[likely]] {
      bytes += 8;
      return load<std::uint64_t>(bytes - 8);
    }
    std::uint64_t word = 0;
    for (unsigned i = 0; bytes != end; i += 8) word |= static_cast<std::uint64_t>(*bytes++) << i;
    return word;
  }
};

}  // namespace
}  // namespace hecache::kernels
