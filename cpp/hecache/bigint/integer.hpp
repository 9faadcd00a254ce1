// Integers of any size. This folder is the only user of GMP.
#pragma once

#include <gmp.h>

#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "hecache/base/bytes.hpp"

namespace hecache {

// A signed integer that wipes every piece of memory that it gives up, so any may hold a secret.
// GMP's allocator belongs to the whole process and is left alone: results are built in memory of
// their final size. GMP's own scratch space is out of reach, and time depends on the operands.
class Integer {
 public:
  Integer() noexcept { mpz_init(value_); }
  // NOLINTNEXTLINE(google-explicit-constructor): so that formulas can say n - 1.
  Integer(std::int64_t value) { mpz_init_set_si(value_, value); }
  Integer(const Integer& other) { mpz_init_set(value_, other.value_); }
  Integer(Integer&& other) noexcept : Integer() { mpz_swap(value_, other.value_); }
  Integer& operator=(Integer other) noexcept {
    mpz_swap(value_, other.value_);
    return *this;
  }
  ~Integer();

  // Unsigned and little-endian.
  static Integer from_bytes(Bytes bytes);
  // The magnitude, padded with zeros. Throws std::length_error if it does not fit.
  void to_bytes(std::span<std::byte> out) const;
  void write(Writer& writer, std::size_t bytes) const;
  // Empty unless the magnitude is below 2^63.
  [[nodiscard]] std::optional<std::int64_t> to_int64() const;

  [[nodiscard]] int sign() const { return mpz_sgn(value_); }
  // These three are of the magnitude. Zero has no bits, and words past the end are 0.
  [[nodiscard]] std::size_t bits() const;
  [[nodiscard]] std::uint64_t word(std::size_t index) const;
  [[nodiscard]] bool bit(std::size_t index) const {
    return (word(index / 64) >> index % 64 & 1U) != 0;
  }
  // The remainder modulo 2^count, never negative.
  [[nodiscard]] Integer low_bits(std::size_t count) const;

  // Bytes on the heap.
  [[nodiscard]] std::size_t memory() const;
  // Leaves zero.
  void wipe() noexcept;

  Integer& operator+=(const Integer& other);
  Integer& operator-=(const Integer& other);
  // Adds a * b. Neither may be this integer.
  void add_product(const Integer& a, const Integer& b);

  friend Integer operator-(Integer a);
  friend Integer operator+(const Integer& a, const Integer& b);
  friend Integer operator-(const Integer& a, const Integer& b);
  friend Integer operator*(const Integer& a, const Integer& b);
  // As in Python, these round down. A divisor that is not positive throws std::domain_error.
  friend Integer operator/(const Integer& a, const Integer& divisor);
  friend Integer operator%(const Integer& a, const Integer& divisor);
  friend Integer operator>>(const Integer& a, std::size_t bits);
  friend Integer operator<<(const Integer& a, std::size_t bits);
  friend std::strong_ordering operator<=>(const Integer& a, const Integer& b) {
    return mpz_cmp(a.value_, b.value_) <=> 0;
  }
  friend bool operator==(const Integer& a, const Integer& b) { return (a <=> b) == 0; }

  // For this folder only. Write only to a new integer, or GMP may free memory unwiped.
  mpz_ptr raw() { return value_; }
  [[nodiscard]] mpz_srcptr raw() const { return value_; }

 private:
  void reserve(std::size_t words);

  mpz_t value_;
};

Integer gcd(const Integer& a, const Integer& b);
Integer power(const Integer& base, unsigned exponent);

// The modulus is positive, and results lie from 0 up to it.
Integer multiply_mod(const Integer& a, const Integer& b, const Integer& modulus);
std::optional<Integer> inverse_mod(const Integer& a, const Integer& modulus);
// The exponent is not negative.
Integer power_mod(const Integer& base, const Integer& exponent, const Integer& modulus);
// In time that depends only on the sizes. The exponent is positive and the modulus odd.
Integer secret_power_mod(const Integer& base, const Integer& exponent, const Integer& modulus);
// The remainder of the least magnitude.
Integer balanced_mod(const Integer& a, const Integer& modulus);

}  // namespace hecache
