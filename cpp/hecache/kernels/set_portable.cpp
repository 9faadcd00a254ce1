// The kernel set for any 64-bit CPU.
#include "hecache/kernels/generic/assemble.hpp"
#include "hecache/kernels/generic/shoup.hpp"
#include "hecache/kernels/kernel_set.hpp"
#include "hecache/kernels/modulus.hpp"

namespace hecache::kernels {
namespace {

struct Scalar {
  using Words = std::uint64_t;
  static constexpr std::size_t kWidth = 1;

  static Words sign_mask(Words x) { return hecache::sign_mask(x); }
  static Words reduce_once(Words x, Words m) { return x - m + (m & sign_mask(x - m)); }
  static Words widen(const std::int8_t* bytes) { return static_cast<Words>(*bytes); }
};

// For the kernels that do not multiply. SSE2 and NEON both have these registers.
struct Pair {
  using Words [[gnu::vector_size(16)]] = std::uint64_t;
  using Reals [[gnu::vector_size(16)]] = double;
  static constexpr std::size_t kWidth = 2;

  static Words sign_mask(Words x) { return -(x >> 63); }
  static Words reduce_once(Words x, Words m) { return x - m + (m & sign_mask(x - m)); }
  static Words widen(const std::int8_t* bytes) {
    return Words{Scalar::widen(bytes), Scalar::widen(bytes + 1)};
  }
  static Reals max(Reals a, Reals b) { return a > b ? a : b; }
};

struct ScalarMultiplier {
  using Simd = Scalar;
  using Words = Scalar::Words;

  static constexpr unsigned kBits = 64;
  static constexpr unsigned kShortfall = 0;

  static Words high(Words a, Words b) { return static_cast<Words>((Uint128{a} * b) >> 64); }
  static Words low_sum(Words a, Words b, Words c, Words d) { return a * b + c * d; }
};

constexpr ProductKernels kProducts =
    product_kernels<ShoupArithmetic<ScalarMultiplier>, 2>(scalar_dot);

}  // namespace

constinit const KernelSet kPortableSet = {
    .isa = Isa::kPortable,
    .narrow = kProducts,
    .wide = kProducts,
    .stream = stream_kernels<Pair>(),
};

}  // namespace hecache::kernels
