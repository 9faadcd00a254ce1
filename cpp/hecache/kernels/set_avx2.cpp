// The kernel set for AVX2 and FMA.
#include "hecache/kernels/generic/assemble.hpp"
#include "hecache/kernels/generic/intrinsics.hpp"
#include "hecache/kernels/generic/shoup.hpp"
#include "hecache/kernels/kernel_set.hpp"

namespace hecache::kernels {
namespace {

struct Avx2 {
  using Words [[gnu::vector_size(32)]] = std::uint64_t;
  using Reals [[gnu::vector_size(32)]] = double;
  static constexpr std::size_t kWidth = 4;

  static __m256i raw(Words x) { return reinterpret<__m256i>(x); }
  static Words words(__m256i x) { return reinterpret<Words>(x); }
  static Reals reals(Words x) { return reinterpret<Reals>(x); }
  static Words words(Reals x) { return reinterpret<Words>(x); }

  static Words sign_mask(Words x) { return words(_mm256_cmpgt_epi64(raw(Words{}), raw(x))); }
  static Words reduce_once(Words x, Words m) {
    return words(_mm256_blendv_pd(reals(x - m), reals(x), reals(x - m)));
  }
  static Words widen(const std::int8_t* bytes) {
    return words(_mm256_cvtepi8_epi64(_mm_cvtsi32_si128(load<int>(bytes))));
  }
  static Reals max(Reals a, Reals b) { return _mm256_max_pd(a, b); }
  static Reals fused(Reals a, Reals b, Reals c) { return _mm256_fmadd_pd(a, b, c); }
  static Words multiply_halves(Words a, Words b) { return words(_mm256_mul_epu32(raw(a), raw(b))); }
  static Words shift_left(Words x, Words n) { return words(_mm256_sllv_epi64(raw(x), raw(n))); }
  static Words shift_right(Words x, Words n) { return words(_mm256_srlv_epi64(raw(x), raw(n))); }
  static Words permute(Words x, Words index) {
    const Words halves = (2 * index) | ((2 * index + 1) << 32);
    return words(_mm256_permutevar8x32_epi32(raw(x), raw(halves)));
  }

  // Transposes 2 x 2 tiles of kStride lanes, which is its own inverse.
  template <std::size_t kStride>
  static void descend(Words& x, Words& y) {
    const __m256i old_x = raw(x);
    if constexpr (kStride == 2) {
      x = words(_mm256_permute2x128_si256(old_x, raw(y), 0x20));
      y = words(_mm256_permute2x128_si256(old_x, raw(y), 0x31));
    } else {
      x = words(_mm256_unpacklo_epi64(old_x, raw(y)));
      y = words(_mm256_unpackhi_epi64(old_x, raw(y)));
    }
  }
  template <std::size_t kStride>
  static void ascend(Words& x, Words& y) {
    descend<kStride>(x, y);
  }
  static void interleave(Words& x, Words& y) {
    ascend<1>(x, y);
    ascend<2>(x, y);
  }
  static void deinterleave(Words& x, Words& y) {
    descend<2>(x, y);
    descend<1>(x, y);
  }
  template <std::size_t kStride>
  static Words spread(const std::uint64_t* table) {
    if constexpr (kStride == 2) {
      // A load can fill both halves, and a shuffle within halves is the cheap kind.
      const Words twice = words(_mm256_broadcastsi128_si256(load<__m128i>(table)));
      return words(_mm256_permute_pd(reals(twice), 0b1100));
    }
    return load<Words>(table);
  }
};

using Words = Avx2::Words;
using Reals = Avx2::Reals;

// An arithmetic as transform.hpp describes it, on signed integers that doubles hold exactly. After
// van der Hoeven, Lecerf and Quintin, "Modular SIMD arithmetic in Mathemagix" (2016).
//
// Magnitudes, in units of q < 2^50: a factor is at most 1/2, and its fraction is within about 2^-55
// of the true ratio. So a product by b < 4 is at most 1/2 + b/32, and tightening leaves about 1/2.
// Six forward layers from a tightening reach 1.13, 1.67, 2.22, 2.79, 3.37 and 3.98, and four from
// residues 3.23. Two inverse layers multiply at most 2.5. All stay under 4.
class FmaArithmetic {
 public:
  using Simd = Avx2;

  static constexpr unsigned kForwardPeriod = 6;
  static constexpr unsigned kInversePeriod = 2;

  // Read as signed, the fraction is that of the representative nearest to 0.
  static Factor encode(Factor factor, Prime q) {
    const auto fraction = static_cast<std::int64_t>(factor.fraction);
    const std::int64_t value = static_cast<std::int64_t>(factor.value) -
                               (static_cast<std::int64_t>(q.value) & fraction >> 63);
    return {reinterpret<std::uint64_t>(static_cast<double>(value)),
            reinterpret<std::uint64_t>(static_cast<double>(fraction) * 0x1p-64)};
  }

  explicit FmaArithmetic(Prime q)
      : q_(Reals{} + static_cast<double>(q.value)), reciprocal_(1 / q_) {}

  // Under the exponent of 2^52, a double's fraction is an integer.
  static Words enter(Words residue) { return words(reals(residue | words(kTwoTo52)) - kTwoTo52); }
  Words leave(Words tight) const {
    // The sign bit will do, since no step can be the first to give -0.
    const Reals offset = _mm256_blendv_pd(kTwoTo52, kTwoTo52 + q_, reals(tight));
    return words(reals(tight) + offset) ^ words(kTwoTo52);
  }
  Words tighten(Words loose) const {
    return words(_mm256_fnmadd_pd(rounded_product(reals(loose), reciprocal_), q_, reals(loose)));
  }

  static Words sum(Words a, Words b) { return words(reals(a) + reals(b)); }
  static Words difference(Words a, Words b) { return words(reals(a) - reals(b)); }
  Words product(Words a, Words value, Words fraction) const {
    return remainder(reals(a), reals(value), rounded_product(reals(a), reals(fraction)));
  }

  // This may be -0, but is only added to a value that is not, or taken from one.
  static Words ternary_product(Words a, Words value) { return words(reals(a) * reals(value)); }

  static Words enter_small(Words small) { return words(reals(small + kRounderBits) - kRounder); }
  static Words scale_small(Words small, Words value) {
    return words(reals(enter_small(small)) * reals(value));
  }
  // A product of at most 5/8 and a term of at most 1/4 stay under 1, which is all that `leave`
  // needs.
  static Words add_small(Words tight, Words small, Words value) {
    return words(_mm256_fmadd_pd(reals(enter_small(small)), reals(value), reals(tight)));
  }

  // The sum is below 5q, and so still exact.
  Words tighten_sum(Words loose, Words tight) const { return tighten(sum(loose, tight)); }

  static Words keep(Words tight) { return tight; }
  // Two roundings move the quotient by at most 1/4, so the remainder is at most 3/4.
  Words kept_product(Words kept, Words residue) const {
    const Reals x = reals(kept);
    const Reals y = reals(enter(residue));
    return remainder(x, y, rounded_product(x * y, reciprocal_));
  }
  Words tight_product(Words a, Words b) const { return kept_product(enter(a), b); }
  Words multiply_tight(Words a, Words b) const { return leave(kept_product(a, b)); }
  Words multiply(Words a, Words b) const { return multiply_tight(enter(a), b); }

  // The exact sum is high - 2^103 + low. Six products keep `high` below 2^104, where it moves in
  // steps of 2^51, and `low` gets what that rounds off: at most 2^50 each time.
  static_assert(kMostAddends <= 6);
  struct Total {
    Reals high = Reals{} + 0x1p103;
    Reals low{};
  };
  static void accumulate(Total& total, Words a, Words b) {
    const Reals x = reals(enter(a));
    const Reals y = reals(enter(b));
    const Reals high = _mm256_fmadd_pd(x, y, total.high);
    total.low += _mm256_fmadd_pd(x, y, total.high - high);
    total.high = high;
  }
  // Two roundings move the quotient by under 3/2, so the remainder is under 2q. With `low` that is
  // under 2^53, and exact.
  Words residue_of(Total total) const {
    const Reals high = total.high - 0x1p103;
    const Reals quotient =
        _mm256_round_pd(high * reciprocal_, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
    return leave(tighten(words(_mm256_fnmadd_pd(quotient, q_, high) + total.low)));
  }

  // See mask.hpp. With `a` at most 1.13, two roundings move the quotient by under 0.29, and the
  // remainder is under 0.79. Eight of those and a tight value are under 7, so below 2^53 and exact.
  static constexpr std::size_t kLazyProducts = 8;
  Words lazy_product(Words a, Words b) const {
    const Reals x = reals(a);
    const Reals y = reals(enter(b));
    return remainder(x, y, rounded_product(x * y, reciprocal_));
  }

 private:
  static constexpr Reals kTwoTo52 = {0x1p52, 0x1p52, 0x1p52, 0x1p52};

  static Reals reals(Words x) { return Simd::reals(x); }
  static Words words(Reals x) { return Simd::words(x); }

  static Reals rounded_product(Reals a, Reals b) {
    return _mm256_fmadd_pd(a, b, Reals{} + kRounder) - kRounder;
  }

  // a * b - quotient * q, exactly: the first FMA gives what rounding took from the product.
  Words remainder(Reals a, Reals b, Reals quotient) const {
    const Reals high = a * b;
    const Reals low = _mm256_fmsub_pd(a, b, high);
    return words(_mm256_fnmadd_pd(quotient, q_, high) + low);
  }

  Reals q_;
  Reals reciprocal_;
};

// Karatsuba on 25-bit limbs. The middle sum may wrap, since what is left of it is below 2^64.
[[gnu::flatten]] Uint128 limb_dot(const std::uint64_t* a, const std::uint64_t* b,
                                  std::size_t count) {
  constexpr unsigned kLimbBits = kNarrowBits / 2;
  constexpr std::uint64_t kLimbMask = (std::uint64_t{1} << kLimbBits) - 1;
  static_assert(2 * kLongestDot / Avx2::kWidth <= 1 << (64 - kNarrowBits));
  Words low{};
  Words middle{};
  Words high{};
  for_each_block<Avx2>(count, [&](auto block) {
    const Words a_low = block.read(a) & kLimbMask;
    const Words b_low = block.read(b) & kLimbMask;
    const Words a_high = block.read(a) >> kLimbBits;
    const Words b_high = block.read(b) >> kLimbBits;
    low += Avx2::multiply_halves(a_low, b_low);
    middle += Avx2::multiply_halves(a_low + a_high, b_low + b_high);
    high += Avx2::multiply_halves(a_high, b_high);
  });
  return sum_of_lanes<Avx2>(low) + (sum_of_lanes<Avx2>(middle - low - high) << kLimbBits) +
         (sum_of_lanes<Avx2>(high) << kNarrowBits);
}

}  // namespace

constinit const KernelSet kAvx2Set = {
    .isa = Isa::kAvx2,
    .narrow = product_kernels<FmaArithmetic, 4>(limb_dot),
    .wide = product_kernels<ShoupArithmetic<SplitMultiplier<Avx2>>, 2>(scalar_dot),
    .stream = stream_kernels<Avx2>(),
};

}  // namespace hecache::kernels
