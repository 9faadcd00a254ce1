#pragma once

#include <cstdint>

namespace hecache {

__extension__ using Uint128 = unsigned __int128;
__extension__ using Int128 = __int128;

// An odd modulus from 3 to 2^60 - 1, with scalar arithmetic on residues below it. No branch
// depends on an operand, except on the exponent of `power`.
class Modulus {
 public:
  // Throws std::invalid_argument for any other value.
  explicit Modulus(std::uint64_t value);

  [[nodiscard]] std::uint64_t value() const { return value_; }
  [[nodiscard]] unsigned bits() const { return bits_; }

  [[nodiscard]] std::uint64_t reduce(Uint128 any) const;
  [[nodiscard]] std::uint64_t lift(std::int64_t any) const;
  [[nodiscard]] std::uint64_t add(std::uint64_t a, std::uint64_t b) const;
  [[nodiscard]] std::uint64_t subtract(std::uint64_t a, std::uint64_t b) const;
  [[nodiscard]] std::uint64_t multiply(std::uint64_t a, std::uint64_t b) const;
  [[nodiscard]] std::uint64_t power(std::uint64_t base, std::uint64_t exponent) const;
  // For a prime modulus and a residue other than 0.
  [[nodiscard]] std::uint64_t inverse(std::uint64_t a) const;
  [[nodiscard]] bool is_prime() const;

 private:
  std::uint64_t value_;
  unsigned bits_;
};

}  // namespace hecache
