#include "hecache/kernels/modulus.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <stdexcept>
#include <string>

namespace hecache {

Modulus::Modulus(std::uint64_t value)
    : value_(value), bits_(static_cast<unsigned>(std::bit_width(value))) {
  if (value < 3 || value % 2 == 0 || bits_ > 60) {
    throw std::invalid_argument("a modulus must be odd and from 3 to 2^60 - 1, not " +
                                std::to_string(value));
  }
  const Uint128 ratio = ~Uint128{0} / value;  // an odd modulus does not divide 2^128
  ratio_high_ = static_cast<std::uint64_t>(ratio >> 64);
  ratio_low_ = static_cast<std::uint64_t>(ratio);
  radix_ = 0 - ratio_high_ * value;
}

std::uint64_t Modulus::power(std::uint64_t base, std::uint64_t exponent) const {
  std::uint64_t result = 1;
  for (; exponent != 0; exponent /= 2) {
    if (exponent % 2 == 1) result = multiply(result, base);
    base = multiply(base, base);
  }
  return result;
}

std::uint64_t Modulus::inverse(std::uint64_t a) const { return power(a, value_ - 2); }

bool Modulus::is_prime() const {
  // Miller-Rabin. No composite below 2^61 passes for the first nine primes (OEIS A014233).
  constexpr std::array<std::uint64_t, 9> kBases = {2, 3, 5, 7, 11, 13, 17, 19, 23};
  const std::uint64_t minus_one = value_ - 1;
  const int twos = std::countr_zero(minus_one);
  return std::ranges::all_of(kBases, [&](std::uint64_t base) {
    if (base % value_ == 0) return true;
    std::uint64_t x = power(base % value_, minus_one >> twos);
    if (x == 1) return true;
    for (int i = 1; i < twos && x != minus_one; ++i) x = multiply(x, x);
    return x == minus_one;
  });
}

}  // namespace hecache
