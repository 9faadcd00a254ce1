#pragma once

#include <cstdint>

namespace hecache {

__extension__ using Uint128 = unsigned __int128;
__extension__ using Int128 = __int128;

// All ones if the top bit is set, else 0. The empty assembly hides that there are only two results,
// so the optimiser cannot turn a use of the mask into a branch.
inline std::uint64_t sign_mask(std::uint64_t word) {
  std::uint64_t mask = 0 - (word >> 63);
  __asm__("" : "+r"(mask));
  return mask;
}

// An odd modulus from 3 to 2^60 - 1, with scalar arithmetic on residues below it. No branch
// depends on an operand, except on the exponent of `power`.
class Modulus {
 public:
  // Throws std::invalid_argument for any other value.
  explicit Modulus(std::uint64_t value);

  [[nodiscard]] std::uint64_t value() const { return value_; }
  [[nodiscard]] unsigned bits() const { return bits_; }

  [[nodiscard]] std::uint64_t reduce(Uint128 any) const {
    // Shoup's multiplication of the high word by 2^64 and of the low word by 1, each below 2q.
    const auto high = static_cast<std::uint64_t>(any >> 64);
    const auto low = static_cast<std::uint64_t>(any);
    const std::uint64_t quotient = high_word(high, ratio_low_) + high_word(low, ratio_high_);
    return reduce_once(reduce_once(high * radix_ + low - quotient * value_, 2 * value_), value_);
  }
  [[nodiscard]] std::uint64_t lift(std::int64_t any) const {
    const auto word = static_cast<std::uint64_t>(any);
    return subtract(reduce(word), radix_ & sign_mask(word));
  }
  [[nodiscard]] std::uint64_t add(std::uint64_t a, std::uint64_t b) const {
    return reduce_once(a + b, value_);
  }
  [[nodiscard]] std::uint64_t subtract(std::uint64_t a, std::uint64_t b) const {
    return reduce_once(a - b + value_, value_);
  }
  [[nodiscard]] std::uint64_t multiply(std::uint64_t a, std::uint64_t b) const {
    return reduce(Uint128{a} * b);
  }
  [[nodiscard]] std::uint64_t power(std::uint64_t base, std::uint64_t exponent) const;
  // For a prime modulus and a residue other than 0.
  [[nodiscard]] std::uint64_t inverse(std::uint64_t a) const;
  [[nodiscard]] bool is_prime() const;

  // floor(a * 2^64 / q), without a division, whose time would depend on a.
  [[nodiscard]] std::uint64_t fraction(std::uint64_t a) const {
    const std::uint64_t estimate = a * ratio_high_ + high_word(a, ratio_low_);
    const std::uint64_t remainder = 0 - estimate * value_;  // below 2q
    return estimate + 1 + sign_mask(remainder - value_);
  }

 private:
  static std::uint64_t high_word(std::uint64_t a, std::uint64_t b) {
    return static_cast<std::uint64_t>((Uint128{a} * b) >> 64);
  }
  static std::uint64_t reduce_once(std::uint64_t a, std::uint64_t bound) {
    return a - bound + (bound & sign_mask(a - bound));
  }

  std::uint64_t value_;
  unsigned bits_;
  std::uint64_t ratio_high_;  // the two words of floor(2^128 / q)
  std::uint64_t ratio_low_;
  std::uint64_t radix_;  // 2^64 mod q
};

}  // namespace hecache
