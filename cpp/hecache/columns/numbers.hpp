// A block with its public scale, which needs no row map to be understood.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "hecache/bigint/integer.hpp"
#include "hecache/columns/store.hpp"

namespace hecache {

// A clear fraction. It is never reduced, so a decimal keeps its places.
struct Fraction {
  Integer numerator = 1;
  Integer denominator = 1;  // positive
};

// What numbers decrypt to. A mix takes the later. Stored, so a number is never reused.
enum class Family : std::uint8_t { kInteger = 0, kDecimal = 1, kFloat = 2 };

// Number i is (offset + the sum over k of multipliers[k] * number i of block k) / denominator.
struct Scale {
  static constexpr std::size_t kMaxBits = 4096;  // in each clear integer
  static constexpr std::size_t kMaxTerms = 256;
  static constexpr std::size_t kMaxCount = 65536;

  Family family = Family::kInteger;
  std::size_t count = 1;
  Integer denominator = 1;
  Integer offset;
  std::vector<Integer> multipliers;
};

struct Numbers {
  Context context;  // with no scheme, there is no block
  Scale scale;
  std::vector<Block> blocks;  // one for each multiplier, all of `scale.count` numbers
};

// Each throws CapacityError past the limits of a Scale.
void require_short(const Integer& value);
void require_few_terms(std::size_t terms);
Integer short_product(const Integer& a, const Integer& b);
Integer common_denominator(const Integer& a, const Integer& b);

// Throws std::invalid_argument for a slot that the numbers lack.
void require_slot(const Scale& scale, std::size_t slot);
// Throws std::invalid_argument for a scheme that has no sums.
void require_summable(SchemeTag scheme);
// Takes the key of `other` if `context` has none. Throws WrongKeyError if they have two.
void join_context(Context& context, const Context& other);

// Changes no ciphertext, so it works alike on every scheme.
void multiply(Numbers& numbers, const Fraction& factor);
// Slot by slot. Blocks of one multiplier share ciphertexts while those have room.
void add(Numbers& sum, Numbers other);

}  // namespace hecache
