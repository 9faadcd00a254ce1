// What the kernel tests share: plain arithmetic, boundary moduli, and a fixture for every set.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "hecache/kernels/kernels.hpp"

namespace hecache::kernels::testing {

using Vector = std::vector<std::uint64_t>;

constexpr std::uint64_t two_to(unsigned exponent) { return std::uint64_t{1} << exponent; }

inline std::mt19937_64 repeatable_random() {
  return std::mt19937_64(1);  // NOLINT(bugprone-random-generator-seed): a failure has to recur
}

inline std::uint64_t mod(Int128 x, std::uint64_t q) {
  const Int128 remainder = x % q;
  return static_cast<std::uint64_t>(remainder < 0 ? remainder + q : remainder);
}

// The nearest prime on one side of 2^exponent that is 1 modulo |step|, a power of two.
inline std::uint64_t prime_near(unsigned exponent, std::int64_t step) {
  std::uint64_t candidate = two_to(exponent) + 1;
  do {
    candidate += static_cast<std::uint64_t>(step);
  } while (!Modulus(candidate).is_prime());
  return candidate;
}

// Primes that are 1 modulo `step`, either side of each width at which an arithmetic could change.
inline Vector boundary_primes(std::int64_t step) {
  Vector primes = {prime_near(60, -step)};
  for (const unsigned exponent : {30U, 32U, 49U, 50U, 52U, 59U}) {
    primes.push_back(prime_near(exponent, -step));
    primes.push_back(prime_near(exponent, step));
  }
  return primes;
}

inline Vector boundary_moduli() {
  Vector moduli = boundary_primes(2);
  moduli.insert(moduli.end(), {3, 5, 127, 129, 257, 4093, 4099, 65537, two_to(50) - 1,
                               two_to(50) + 1, two_to(60) - 1});
  return moduli;
}

// Around every register width, and long enough for an unrolled loop.
inline constexpr std::size_t kLengths[] = {0, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 64, 65, 523};

class EverySet : public ::testing::TestWithParam<std::string_view> {
 protected:
  void SetUp() override { select_set(GetParam()); }
  void TearDown() override { select_set(previous_); }

  // Half are uniform, and half are at the ends or in the middle of the range.
  Vector residues(std::size_t count, std::uint64_t q) {
    const std::uint64_t extremes[] = {0, 1, q / 2, q / 2 + 1, q - 2, q - 1};
    Vector values(count);
    for (auto& value : values) value = random_() % 2 == 0 ? random_() % q : extremes[random_() % 6];
    return values;
  }

  std::mt19937_64 random_ = repeatable_random();

 private:
  std::string_view previous_ = active_set();
};

#define HECACHE_FOR_EVERY_SET(suite)                                           \
  INSTANTIATE_TEST_SUITE_P(Sets, suite, ::testing::ValuesIn(available_sets()), \
                           [](const auto& test) { return std::string(test.param); })

// A copy that starts `offset` elements into its allocation, between guards that must not change.
template <class T>
class Guarded {
 public:
  Guarded(const std::vector<T>& values, std::size_t offset)
      : offset_(offset), size_(values.size()) {
    storage_.assign(offset, kGuard);
    storage_.insert(storage_.end(), values.begin(), values.end());
    storage_.insert(storage_.end(), kTrailing, kGuard);
  }

  std::span<T> span() { return std::span(storage_).subspan(offset_, size_); }

  [[nodiscard]] bool holds(const std::vector<T>& expected) const {
    return storage_ == Guarded(expected, offset_).storage_;
  }

 private:
  static constexpr T kGuard{0x5a};
  static constexpr std::size_t kTrailing = 64;

  std::size_t offset_;
  std::size_t size_;
  std::vector<T> storage_;
};

}  // namespace hecache::kernels::testing
