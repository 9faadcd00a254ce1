// Random integers and primes. GMP's own generators are not for secrets, and are not used.
#pragma once

#include <cstddef>

#include "hecache/bigint/integer.hpp"
#include "hecache/random/generator.hpp"

namespace hecache {

// Uniform from 0 up to 2^bits.
Integer random_bits(Generator& generator, std::size_t bits);
// Uniform from 0 up to `limit`, which is positive.
Integer random_below(Generator& generator, const Integer& limit);

// Baillie-PSW, which no known composite passes, and then Miller-Rabin rounds.
bool is_prime(const Integer& candidate);

enum class PrimeForm : unsigned char {
  kAny,
  // 3 modulo 4, and with its two top bits set, so that a product of two has all its bits.
  kBlumFactor,
};

// Uniform among the odd primes of this form with exactly `bits` bits, at least 8.
Integer random_prime(Generator& generator, std::size_t bits, PrimeForm form = PrimeForm::kAny);

}  // namespace hecache
