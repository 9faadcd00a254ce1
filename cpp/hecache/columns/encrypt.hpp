// Numbers into a store. The caller vouches that each number fits its digits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "hecache/base/job.hpp"
#include "hecache/columns/store.hpp"

namespace hecache {

struct Packing {
  std::size_t digits = 1;  // in each number
  bool packed = true;      // otherwise one number to a block
  // No magnitude is above 2 to this power, which may be made public. 0 if nothing was declared.
  std::size_t declared_bits = 0;
};

// `planes` holds digit 0 of every number, then digit 1, and so on.
Store encrypt_digits(const Encrypter& encrypter, std::span<const std::int64_t> planes,
                     Packing packing, Job& job);

Store encrypt_integers(const Encrypter& encrypter, std::span<const std::int64_t> values,
                       Packing packing, Job& job);

// The integers nearest to values * 10^decimals, which must be below 2^51, and 0 for NaN.
Store encrypt_decimals(const Encrypter& encrypter, std::span<const double> values,
                       unsigned decimals, Packing packing, Job& job);

// For a scheme that is not exact. A number is a real lowest digit, under any integer ones.
struct Reals {
  static constexpr double kRemainderBound = 0x1p10;

  std::span<const double> lowest;        // at most 2^31 in magnitude
  std::span<const std::int64_t> planes;  // digit 1 of every number, then digit 2, and so on
  // Each of these is empty, or has an entry for every number.
  std::span<const double> remainders;  // added to the lowest digit, for more than 53 bits
  std::span<const double> errors;      // how far the number already is from its true value
};

Store encrypt_reals(const Encrypter& encrypter, const Reals& reals, bool packed, Job& job);

// For a key imported from OpenFHE: each value whole in a slot.
struct Slots {
  Message values;
  // Unless it is 0, each real is the nearest to an integer over this, and decrypts to that integer.
  std::uint64_t divisor = 0;
  double error = 0;  // how far a real already is from its true value; may be infinite
};

Store encrypt_slots(const Encrypter& encrypter, const Slots& slots, bool packed, Job& job);

}  // namespace hecache
