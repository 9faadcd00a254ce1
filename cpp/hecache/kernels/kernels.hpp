// Vector arithmetic modulo one prime, dispatched at run time to the best kernel set.
//
// Unless a function says otherwise: residues go in and come out below q; spans have one length,
// which may be any number, and any alignment; an output may be exactly one of the inputs; and no
// branch or address depends on the data. A span of the wrong length throws std::invalid_argument.
// Floating-point rounding has to be in its default mode, to nearest.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "hecache/kernels/mask.hpp"
#include "hecache/kernels/modulus.hpp"
#include "hecache/kernels/ntt_tables.hpp"

namespace hecache::kernels {

using Residues = std::span<std::uint64_t>;
using ConstResidues = std::span<const std::uint64_t>;

// The kernel set in use: "avx512", "avx2" or "portable". The first use of any kernel reads
// HECACHE_ISA, and throws std::invalid_argument if it names no set that this CPU can run.
std::string_view active_set();
std::vector<std::string_view> available_sets();
// For tests. Not safe while another thread is in a kernel.
void select_set(std::string_view name);

// Memory that the caller will use next. A transform leaves the memory bus idle, so it fetches these
// into the cache as it goes. This is only a hint, and an array of another length is ignored.
struct Upcoming {
  ConstResidues first{};
  ConstResidues second{};
};

// The negacyclic transform: natural order in, bit-reversed order out. Entry i is the polynomial's
// value at root^(2 * bit_reverse(i) + 1).
void forward(Residues values, const NttTables& tables, Upcoming upcoming = {});
void inverse(Residues values, const NttTables& tables, Upcoming upcoming = {});

// Transforms with the steps around them, which is faster than taking those one by one.
// out = inverse(a * b)
void inverse_product(Residues out, ConstResidues a, ConstResidues b, const NttTables& tables);
// out = inverse(a * b) + e * factor. This and the next are fastest when factor mod q <= q / 512.
void inverse_noisy_product(Residues out, ConstResidues a, ConstResidues b,
                           std::span<const std::int8_t> e, std::uint64_t factor,
                           const NttTables& tables);

// The secrets of one encryption under a public key. Each entry of u is -1, 0 or 1.
struct ZeroSamples {
  std::span<const std::int8_t> u;
  std::span<const std::int8_t> e0;
  std::span<const std::int8_t> e1;
};
// c0 = inverse(b * forward(u)) + e0 * factor, and c1 = a * forward(u) + forward(e1 * factor).
// No output overlaps another span. `scratch` is left as secret as u.
void encrypt_zero(Residues c0, Residues c1, ConstResidues b, ConstResidues a,
                  const ZeroSamples& samples, std::uint64_t factor, const NttTables& tables,
                  Residues scratch);

void add(Residues out, ConstResidues a, ConstResidues b, const Modulus& q);
// sum += each of `addends`, none of which is `sum`. Faster than adding them one by one.
void add_all(Residues sum, std::span<const ConstResidues> addends, const Modulus& q);
void subtract(Residues out, ConstResidues a, ConstResidues b, const Modulus& q);
void multiply(Residues out, ConstResidues a, ConstResidues b, const Modulus& q);
// sum += a * b
void multiply_add(Residues sum, ConstResidues a, ConstResidues b, const Modulus& q);
// sum += a * forward(mask). No two spans overlap.
void multiply_add(Residues sum, ConstResidues a, const Mask& mask, const NttTables& tables,
                  Residues scratch, Upcoming upcoming = {});
// The sum of the values whose bits are set: bit i % 64 of word i / 64 for value i. `bits` may be
// longer than that needs.
std::uint64_t sum_selected(ConstResidues values, std::span<const std::uint64_t> bits,
                           const Modulus& q);
struct PairTerm {
  ConstResidues factor;
  ConstResidues first;
  ConstResidues second;
};
// Over the terms, first += factor * term.first and second += factor * term.second. Neither sum
// overlaps anything else. Faster than multiplying and adding them one by one, most of all if the
// spans do not start a multiple of 4 KiB apart, where they would share the same sets of the cache.
void multiply_add_pairs(Residues first, Residues second, std::span<const PairTerm> terms,
                        const Modulus& q);
// sum = (x + y * w) / 2 and difference = (x - y * w) / 2
void half_butterfly(Residues sum, Residues difference, ConstResidues x, ConstResidues y,
                    ConstResidues w, const Modulus& q);
void scale(Residues out, ConstResidues a, std::uint64_t factor, const Modulus& q);
// sum += a * factor
void scale_add(Residues sum, ConstResidues a, std::uint64_t factor, const Modulus& q);
std::uint64_t dot(ConstResidues a, ConstResidues b, const Modulus& q);

// Signed integers of magnitude at most `bound`, which is public and below 2^63, as residues.
// Fastest when bound < q.
void lift(Residues out, std::span<const std::int64_t> values, std::uint64_t bound,
          const Modulus& q);
void lift_add(Residues sum, std::span<const std::int64_t> values, std::uint64_t bound,
              const Modulus& q);
// out = values * factor, and sum += values * factor. Fastest when factor is 1.
void lift_small(Residues out, std::span<const std::int8_t> values, std::uint64_t factor,
                const Modulus& q);
void lift_small_add(Residues sum, std::span<const std::int8_t> values, std::uint64_t factor,
                    const Modulus& q);
// The representatives in [-(q - 1) / 2, (q - 1) / 2].
void center(std::span<std::int64_t> out, ConstResidues values, const Modulus& q);
// Cuts each value x into ceil(q.bits() / bits) signed digits of magnitude at most 2^bits, for
// `bits` from 1 to 60. `out` has a row for each digit, lowest first. They stand for x - q if
// x + uniform >= q, and otherwise for x. Each but the top one is the remainder r of what is left,
// or r - 2^bits if r plus the next `bits` bits of `coins`, from the lowest, is at least 2^bits. So
// with uniform residues and coins, every digit has mean 0. `out` overlaps no input.
void random_digits(std::span<std::int64_t> out, ConstResidues values, ConstResidues uniform,
                   std::span<const std::uint64_t> coins, unsigned bits, const Modulus& q);

// Sixteen samples of -1, 0 or 1 from each word. With n words, the top 62 bits of word i are a
// fraction, and its base-3 digit 8h + b, less 1, is sample 8(hn + i) + b.
void ternary(std::span<std::int8_t> out, std::span<const std::uint64_t> random);
// Centred binomial samples in [-21, 21], of variance 10.5: 32 from each 21 words. As bytes,
// `random` is 21 runs, each a quarter as long as `out`. Sample i of quarter k is the number of set
// bits in byte i of runs 5k to 5k + 4, and in bits 2k and 2k + 1 of byte i of the last run,
// less 21.
void binomial(std::span<std::int8_t> out, std::span<const std::uint64_t> random);
// Cuts each word to q's bit length, and says whether all are then below q.
bool truncate(Residues words, const Modulus& q);

// Residues as a little-endian bit stream of q.bits() bits each, padded with zeros to a byte.
constexpr std::size_t packed_size(std::size_t count, unsigned bits) {
  return (count * bits + 7) / 8;
}
void pack(std::span<std::byte> out, ConstResidues values, const Modulus& q);
// Says whether every value is below q.
bool unpack(Residues out, std::span<const std::byte> bytes, const Modulus& q);

struct DecimalScan {
  bool exact;  // every x but NaN equals rint(x * factor) / factor
  bool has_nan;
  double largest;  // the largest magnitude, NaN apart; infinite if any value is
};
// `exact` may be either value if largest * factor is 2^51 or more.
DecimalScan scan_decimals(std::span<const double> values, double factor);
// out = rint(values * factor), and 0 for NaN. Each product's magnitude is below 2^51.
void round_scaled(std::span<std::int64_t> out, std::span<const double> values, double factor);

}  // namespace hecache::kernels
