// What a kernel set provides. Private to this folder.
//
// The files compiled for wider instructions see only this plain data. If one of them called an
// inline function that other files call too, even one of std::span, the linker could keep its copy
// and give those instructions to a CPU that lacks them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "hecache/kernels/cosine.hpp"
#include "hecache/kernels/kernels.hpp"
#include "hecache/kernels/shifts.hpp"

namespace hecache::kernels {

// Four times a narrow modulus fits the 52 bits of an IFMA operand or of a double's fraction.
constexpr unsigned kNarrowBits = 50;
// Every arithmetic can multiply a Factor by any integer of this many bits, reduced or not.
constexpr unsigned kOperandBits = 52;
// The most products that the accumulators of any `dot` can hold.
constexpr std::size_t kLongestDot = std::size_t{1} << 15;
// The most addends that `add_several` takes, and the most terms of `multiply_add_pairs`.
constexpr std::size_t kMostAddends = 6;
// The most copies that `add_shifted` takes. With more, the prefetcher loses track of them.
constexpr std::size_t kCopiesInPass = 16;

struct Prime {
  std::uint64_t value;
  unsigned bits;
  std::uint64_t reciprocal;  // floor(2^(bits + 63) / value)
};

// A residue w to multiply by, with floor(w * 2^64 / q); or the two as an arithmetic encodes them.
struct Factor {
  std::uint64_t value;
  std::uint64_t fraction;
};

// Encoded factors. Entry i is root^bit_reverse(i), so the layer with m groups uses entries m to
// 2m - 1. The inverse transform's are the inverses, with entries 0 and 1 also divided by the size.
struct Twiddles {
  const std::uint64_t* values;
  const std::uint64_t* fractions;
};

// The bytes of a Mask, and the tables for its transform. The fourth layer has eight nodes, the
// parents. They are taken `lanes` at a time, with an entry for each side by side.
constexpr std::size_t kMaskRows = 256;
constexpr std::size_t kMaskRow = 8;
struct MaskLookup {
  const std::uint8_t* bytes;
  bool has_constant;
  // For each such set of parents, two tables with a row for each value of a byte. An entry is what
  // those eight terms come to in the parent: as they are, and times its twiddle. It is the value of
  // an encoded factor, which is tight.
  const std::uint64_t* rows;
  // For each set, the twiddles of the trees from their left children down, and then from their
  // right children. Each tree is numbered as a heap of its own.
  Twiddles twiddles;
};

// A Symmetric.
struct SymmetricDigits {
  const std::int64_t* low;
  const std::int64_t* high;
  Factor factor;
};

// The arrays of an Upcoming, each null or as long as the transform.
struct Ahead {
  const std::uint64_t* first;
  const std::uint64_t* second;
};

// The arrays of `encrypt_zero`, and the factor of its errors.
struct ZeroParts {
  std::uint64_t* c0;
  std::uint64_t* c1;
  std::uint64_t* scratch;
  const std::uint64_t* b;
  const std::uint64_t* a;
  const std::int8_t* u;
  const std::int8_t* e0;
  const std::int8_t* e1;
  Factor factor;
};

// The arrays of a PairTerm.
struct PairStarts {
  const std::uint64_t* factor;
  const std::uint64_t* first;
  const std::uint64_t* second;
};

// The kernels that multiply, for one range of moduli. kernels.hpp has the contracts.
struct ProductKernels {
  using Out = std::uint64_t*;
  using In = const std::uint64_t*;

  Factor (*encode)(Factor, Prime);
  void (*forward)(Out, std::size_t, Twiddles, Prime, Ahead);
  void (*inverse)(Out, std::size_t, Twiddles, Prime, Ahead);
  void (*inverse_product)(Out, In, In, std::size_t, Twiddles, Prime);
  // These two are for errors whose magnitudes, after the factor, are at most q / 4.
  void (*inverse_noisy_product)(Out, In, In, const std::int8_t*, Factor, std::size_t, Twiddles,
                                Prime);
  void (*encrypt_zero)(ZeroParts, std::size_t, Twiddles forward, Twiddles inverse, Prime);
  void (*multiply)(Out, In, In, std::size_t, Prime);
  void (*multiply_add)(Out, In, In, std::size_t, Prime);
  void (*multiply_mask_add)(Out sum, In, MaskLookup, Out scratch, std::size_t, Prime, Ahead);
  void (*multiply_mask_add_lazily)(Out lazy, std::size_t earlier, In, MaskLookup, Out scratch,
                                   std::size_t, Prime, Ahead);
  void (*settle_mask_products)(Out sum, In lazy, std::size_t, Prime);
  std::size_t mask_lanes;  // see MaskLookup
  void (*multiply_add_pairs)(Out, Out, const PairStarts*, std::size_t terms, std::size_t, Prime);
  void (*half_butterfly)(Out sum, Out difference, In, In, In, std::size_t, Prime);
  void (*scale)(Out, In, std::size_t, Factor, Prime);
  void (*scale_add)(Out, In, std::size_t, Factor, Prime);
  void (*scale_small)(Out, const std::int8_t*, std::size_t, Factor, Prime);
  void (*scale_small_add)(Out, const std::int8_t*, std::size_t, Factor, Prime);
  // For any magnitude. The factor is 2^(bits - 1).
  void (*reduce)(Out, const std::int64_t*, std::size_t, Factor, Prime);
  void (*reduce_add)(Out, const std::int64_t*, std::size_t, Factor, Prime);
  // The unreduced sum of at most kLongestDot products, which has to be below 2^128.
  Uint128 (*dot)(In, In, std::size_t);
  void (*add_symmetric)(Out, SymmetricDigits, std::size_t, Prime);
  // `ahead` is not null, and the result is unreduced.
  Uint128 (*multiply_symmetric_add)(Out sum, In a, In b, SymmetricDigits, Out scratch, std::size_t,
                                    Twiddles, Prime, In ahead);
};

// The kernels that work alike for every modulus.
struct StreamKernels {
  using Out = std::uint64_t*;
  using In = const std::uint64_t*;

  void (*add)(Out, In, In, std::size_t, std::uint64_t q);
  void (*add_several)(Out, const In*, std::size_t addends, std::size_t, std::uint64_t q);
  void (*subtract)(Out, In, In, std::size_t, std::uint64_t q);
  // These two take the copies in order of shift, and the first ignores their weights. `ahead` is
  // null, or half as long as the sum.
  void (*add_shifted)(Out, std::size_t, const ShiftedCopy*, std::size_t copies, In ahead);
  void (*add_shifted_multiples)(Out, std::size_t, const ShiftedCopy*, std::size_t copies, In ahead);
  // The unreduced sum of the words whose bits are set. It counts in groups of 64 words.
  Uint128 (*sum_selected)(In, In bits, std::size_t);
  // These four are for magnitudes, after any factor, below q.
  void (*lift)(Out, const std::int64_t*, std::size_t, std::uint64_t q);
  void (*lift_add)(Out, const std::int64_t*, std::size_t, std::uint64_t q);
  void (*lift_small)(Out, const std::int8_t*, std::size_t, std::uint64_t factor, std::uint64_t q);
  void (*lift_small_add)(Out, const std::int8_t*, std::size_t, std::uint64_t factor,
                         std::uint64_t q);
  void (*center)(std::int64_t*, In, std::size_t, std::uint64_t q);
  void (*random_digits)(std::int64_t*, In, In uniform, In coins, std::size_t, unsigned digits,
                        unsigned bits, std::uint64_t q);
  // These two count in groups, of 16 and of 32 samples.
  void (*ternary)(std::int8_t*, In, std::size_t);
  void (*binomial)(std::int8_t*, In, std::size_t);
  bool (*truncate)(Out, std::size_t, Prime);
  void (*pack)(std::byte*, In, std::size_t, unsigned bits);
  bool (*unpack)(Out, const std::byte*, std::size_t, Prime);
  DecimalScan (*scan_decimals)(const double*, std::size_t, double factor);
  void (*round_scaled)(std::int64_t*, const double*, std::size_t, double factor);
  void (*cosines_from_slots)(double* planes, std::size_t stride, std::size_t, const double* table);
  void (*cosines_to_slots)(double* planes, std::size_t stride, std::size_t, const double* table);
  void (*round_wide)(std::int64_t*, const double* planes, std::size_t stride, std::size_t,
                     std::size_t digits, double unit);
};

enum class Isa : std::uint8_t { kPortable, kAvx2, kAvx512 };
constexpr std::size_t kIsaCount = 3;

struct KernelSet {
  Isa isa;
  ProductKernels narrow;  // for moduli of at most kNarrowBits
  ProductKernels wide;    // for any modulus, and operands of any 64 bits
  StreamKernels stream;
};

// Constant-initialised, so that no code of a set runs before it is chosen.
extern const KernelSet kPortableSet;
extern const KernelSet kAvx2Set;
extern const KernelSet kAvx512Set;

}  // namespace hecache::kernels
