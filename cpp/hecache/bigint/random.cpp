#include "hecache/bigint/random.hpp"

#include <stdexcept>

namespace hecache {

Integer random_bits(Generator& generator, std::size_t bits) {
  Integer result;
  if (bits == 0) return result;
  const std::size_t words = (bits + 63) / 64;
  const std::span limbs(mpz_limbs_write(result.raw(), static_cast<mp_size_t>(words)), words);
  generator.fill(limbs);
  limbs.back() >>= words * 64 - bits;
  mpz_limbs_finish(result.raw(), static_cast<mp_size_t>(words));
  return result;
}

Integer random_below(Generator& generator, const Integer& limit) {
  if (limit.sign() <= 0) throw std::domain_error("a limit must be positive");
  for (;;) {
    Integer candidate = random_bits(generator, limit.bits());
    if (candidate < limit) return candidate;
  }
}

bool is_prime(const Integer& candidate) {
  // GMP counts Baillie-PSW as 24 rounds.
  constexpr int kRounds = 24 + 5;
  return candidate.sign() > 0 && mpz_probab_prime_p(candidate.raw(), kRounds) != 0;
}

Integer random_prime(Generator& generator, std::size_t bits, PrimeForm form) {
  if (bits < 8) throw std::domain_error("a random prime needs at least 8 bits");
  const std::size_t fixed = form == PrimeForm::kBlumFactor ? 2 : 1;  // ones at each end
  const Integer ones = (Integer(1) << fixed) - 1;
  const Integer ends = (ones << (bits - fixed)) + ones;
  for (;;) {
    Integer candidate = ends + (random_bits(generator, bits - 2 * fixed) << fixed);
    if (is_prime(candidate)) return candidate;
  }
}

}  // namespace hecache
