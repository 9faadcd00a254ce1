// The kernel set for AVX-512 F, DQ, BW, VL and IFMA.
#include "hecache/kernels/generic/assemble.hpp"
#include "hecache/kernels/generic/intrinsics.hpp"
#include "hecache/kernels/generic/shoup.hpp"
#include "hecache/kernels/kernel_set.hpp"

namespace hecache::kernels {
namespace {

struct Avx512 {
  using Words [[gnu::vector_size(64)]] = std::uint64_t;
  using Reals [[gnu::vector_size(64)]] = double;
  static constexpr std::size_t kWidth = 8;

  static __m512i raw(Words x) { return reinterpret<__m512i>(x); }
  static Words words(__m512i x) { return reinterpret<Words>(x); }

  static Words sign_mask(Words x) { return words(_mm512_srai_epi64(raw(x), 63)); }
  static Words reduce_once(Words x, Words m) { return words(_mm512_min_epu64(raw(x), raw(x - m))); }
  static Words widen(const std::int8_t* bytes) {
    return words(_mm512_cvtepi8_epi64(_mm_loadu_si64(bytes)));
  }
  static Reals max(Reals a, Reals b) { return _mm512_max_pd(a, b); }
  static Reals fused(Reals a, Reals b, Reals c) { return _mm512_fmadd_pd(a, b, c); }
  static Words multiply_halves(Words a, Words b) { return words(_mm512_mul_epu32(raw(a), raw(b))); }
  static Words shift_left(Words x, Words n) { return words(_mm512_sllv_epi64(raw(x), raw(n))); }
  static Words shift_right(Words x, Words n) { return words(_mm512_srlv_epi64(raw(x), raw(n))); }
  static Words permute(Words x, Words index) {
    return words(_mm512_permutexvar_epi64(raw(index), raw(x)));
  }

  static void interleave(Words& x, Words& y) {
    rearrange(x, y, Words{0, 8, 1, 9, 2, 10, 3, 11}, Words{4, 12, 5, 13, 6, 14, 7, 15});
  }
  static void deinterleave(Words& x, Words& y) {
    rearrange(x, y, Words{0, 2, 4, 6, 8, 10, 12, 14}, Words{1, 3, 5, 7, 9, 11, 13, 15});
  }

  // Interleaving rotates the four bits of a position, which brings the group into the low bits of
  // the lane number. So twiddles repeat across a register, which a load does for nothing.
  template <std::size_t kStride>
  static void descend(Words& x, Words& y) {
    interleave(x, y);
  }
  template <std::size_t kStride>
  static void ascend(Words& x, Words& y) {
    deinterleave(x, y);
  }
  template <std::size_t kStride>
  static Words spread(const std::uint64_t* table) {
    if constexpr (kStride == 4) return words(_mm512_broadcast_i32x4(load<__m128i>(table)));
    if constexpr (kStride == 2) return words(_mm512_broadcast_i64x4(load<__m256i>(table)));
    return load<Words>(table);
  }

 private:
  static void rearrange(Words& x, Words& y, Words x_index, Words y_index) {
    const __m512i old_x = raw(x);
    x = words(_mm512_permutex2var_epi64(old_x, raw(x_index), raw(y)));
    y = words(_mm512_permutex2var_epi64(old_x, raw(y_index), raw(y)));
  }
};

using Words = Avx512::Words;

// IFMA multiplies the low 52 bits of its operands, and adds either half of that to a sum.
struct Ifma {
  using Simd = Avx512;

  static constexpr unsigned kBits = 52;
  static constexpr unsigned kShortfall = 0;

  static Words add_low(Words sum, Words a, Words b) {
    return Simd::words(_mm512_madd52lo_epu64(Simd::raw(sum), Simd::raw(a), Simd::raw(b)));
  }
  static Words add_high(Words sum, Words a, Words b) {
    return Simd::words(_mm512_madd52hi_epu64(Simd::raw(sum), Simd::raw(a), Simd::raw(b)));
  }

  static Words high(Words a, Words b) { return add_high(Words{}, a, b); }
  static Words low_sum(Words a, Words b, Words c, Words d) {
    return add_low(add_low(Words{}, a, b), c, d) & ((std::uint64_t{1} << kBits) - 1);
  }
};

// A lane holds 2^12 half products, so nothing is reduced.
[[gnu::flatten]] Uint128 ifma_dot(const std::uint64_t* a, const std::uint64_t* b,
                                  std::size_t count) {
  static_assert(kLongestDot / Avx512::kWidth <= 1 << (64 - Ifma::kBits));
  Words low{};
  Words high{};
  for_each_block<Avx512>(count, [&](auto block) {
    // Adding apart from the multiplier keeps its latency out of the chain of sums.
    low += Ifma::add_low(Words{}, block.read(a), block.read(b));
    high += Ifma::high(block.read(a), block.read(b));
  });
  return sum_of_lanes<Avx512>(low) + (sum_of_lanes<Avx512>(high) << Ifma::kBits);
}

}  // namespace

constinit const KernelSet kAvx512Set = {
    .isa = Isa::kAvx512,
    .narrow = product_kernels<ShoupArithmetic<Ifma>, 4>(ifma_dot),
    .wide = product_kernels<ShoupArithmetic<SplitMultiplier<Avx512>>, 3>(scalar_dot),
    .stream = stream_kernels<Avx512>(),
};

}  // namespace hecache::kernels
