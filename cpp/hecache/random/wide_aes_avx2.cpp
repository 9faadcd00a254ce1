#include <immintrin.h>

#include "hecache/random/wide_aes.hpp"

namespace hecache::wide_aes {
namespace {

__m128i load_block(const std::byte* blocks, std::size_t index) {
  return _mm_loadu_si128(reinterpret_cast<const __m128i*>(blocks + index * kBlockBytes));
}

void store_block(std::byte* blocks, std::size_t index, __m128i block) {
  _mm_storeu_si128(reinterpret_cast<__m128i*>(blocks + index * kBlockBytes), block);
}

__m256i round_key(const std::byte* schedule, std::size_t round) {
  return _mm256_broadcastsi128_si256(load_block(schedule, round));
}

// Fills each register with two blocks.
template <std::size_t kRegisters>
[[gnu::target("aes,vaes")]] void encrypt_batch(__m256i* blocks, const std::byte* schedule,
                                               std::uint64_t first) {
  const __m256i reversed = _mm256_broadcastsi128_si256(
      _mm_set_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15));
  const auto start = static_cast<long long>(first);
  __m256i counters = _mm256_set_epi64x(0, start + 1, 0, start);
#pragma GCC unroll 16
  for (std::size_t j = 0; j < kRegisters; ++j) {
    blocks[j] = _mm256_shuffle_epi8(counters, reversed) ^ round_key(schedule, 0);
    counters += _mm256_set_epi64x(0, 2, 0, 2);
  }
  // Left as a loop, so that one round key is live at a time and none is spilled to the stack.
#pragma GCC unroll 1
  for (std::size_t round = 1; round < kRounds; ++round) {
    const __m256i key = round_key(schedule, round);
#pragma GCC unroll 16
    for (std::size_t j = 0; j < kRegisters; ++j) blocks[j] = _mm256_aesenc_epi128(blocks[j], key);
  }
#pragma GCC unroll 16
  for (std::size_t j = 0; j < kRegisters; ++j) {
    blocks[j] = _mm256_aesenclast_epi128(blocks[j], round_key(schedule, kRounds));
  }
}

}  // namespace

[[gnu::target("aes")]] void expand_key(std::byte* schedule, const std::byte* key) {
  store_block(schedule, 0, load_block(key, 0));
  store_block(schedule, 1, load_block(key, 1));
  for (std::size_t round = 2; round <= kRounds; ++round) {
    // With four equal columns, ShiftRows does nothing, and a last round is SubWord and an XOR.
    __m128i word = _mm_shuffle_epi32(load_block(schedule, round - 1), 0xff);
    __m128i constant = _mm_setzero_si128();
    if (round % 2 == 0) {
      word = _mm_alignr_epi8(word, word, 1);
      constant = _mm_set1_epi32(1 << (round / 2 - 1));
    }
    __m128i sums = load_block(schedule, round - 2);
    sums ^= _mm_slli_si128(sums, 4);
    sums ^= _mm_slli_si128(sums, 8);
    store_block(schedule, round, sums ^ _mm_aesenclast_si128(word, constant));
  }
  _mm256_zeroall();
}

[[gnu::target("aes,vaes"), gnu::flatten]] void encrypt_counters(std::byte* out,
                                                                const std::byte* schedule,
                                                                std::uint64_t first,
                                                                std::size_t count) {
  // Two units that each take four cycles need eight registers in flight.
  constexpr std::size_t kRegisters = 8;
  __m256i blocks[kRegisters];
  std::size_t done = 0;
  for (; count - done >= 2 * kRegisters; done += 2 * kRegisters) {
    encrypt_batch<kRegisters>(blocks, schedule, first + done);
#pragma GCC unroll 16
    for (std::size_t j = 0; j < kRegisters; ++j) {
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(out + done * kBlockBytes) + j, blocks[j]);
    }
  }
  for (; done < count; ++done) {
    encrypt_batch<1>(blocks, schedule, first + done);
    store_block(out, done, _mm256_castsi256_si128(blocks[0]));
  }
  _mm256_zeroall();
}

}  // namespace hecache::wide_aes
