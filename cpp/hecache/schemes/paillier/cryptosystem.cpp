#include "hecache/schemes/paillier/cryptosystem.hpp"

#include <algorithm>
#include <chrono>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>

#include "hecache/base/fork.hpp"
#include "hecache/bigint/random.hpp"

namespace hecache::paillier {
namespace {

[[noreturn]] void throw_malformed_ciphertext() {
  throw CorruptDataError(
      "a Paillier ciphertext is not prime to its modulus, so it was altered; restore it from a "
      "good copy");
}

Integer inverse(const Integer& a, const Integer& modulus) {
  auto result = inverse_mod(a, modulus);
  if (!result) throw_malformed_ciphertext();
  return *std::move(result);
}

std::shared_ptr<const Cryptosystem> checked_system(const Integer& p, const Integer& q, unsigned s) {
  auto system = std::make_shared<const Cryptosystem>(p * q, s);
  const bool alike = std::max(p.bits(), q.bits()) <= std::min(p.bits(), q.bits()) + 8;
  if (p == q || !alike || !is_prime(p) || !is_prime(q) ||
      gcd(system->n(), (p - 1) * (q - 1)) != 1) {
    throw std::invalid_argument(
        "p and q must be distinct primes of about one size; make a new Paillier key");
  }
  return system;
}

}  // namespace

void check_size(std::size_t bits, unsigned s) {
  if (bits < kMinBits || bits > kMaxBits) {
    throw std::invalid_argument("a Paillier modulus must have 2048 to 8192 bits, not " +
                                std::to_string(bits) + "; 3072 gives 128-bit security");
  }
  if (s < 1 || s > kMaxS) {
    throw std::invalid_argument("s must be from 1 to 16, not " + std::to_string(s));
  }
}

Cryptosystem::Cryptosystem(Integer n, unsigned s) : n_(std::move(n)), s_(s) {
  check_size(n_.bits(), s);
  for (std::int64_t divisor = 2; divisor < 256; ++divisor) {
    if (n_.sign() < 0 || n_ % divisor == 0) {
      throw std::invalid_argument(
          "n is not a product of two large primes; make a new Paillier key");
    }
  }
  plaintext_modulus_ = hecache::power(n_, s);
  ciphertext_modulus_ = plaintext_modulus_ * n_;
  Integer factor = 1;
  for (unsigned k = 2; k <= s; ++k) {
    factor = multiply_mod(factor * n_, inverse(k, plaintext_modulus_), plaintext_modulus_);
    binomial_factors_.push_back(factor);
  }
}

Cryptosystem::~Cryptosystem() { delete table_.load(); }

bool Cryptosystem::is_ciphertext(const Integer& c) const {
  return c.sign() > 0 && c < ciphertext_modulus_ && gcd(c, n_) == 1;
}

// No lock is held, so a child forked during the building sees another's claim and builds its own.
const FixedBase& Cryptosystem::table() const {
  while (table_ == nullptr) {
    if (const std::uint64_t self = process_identity(); builder_.exchange(self) == self) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      continue;
    }
    try {
      // Section 4.1 of the paper: the base is (-x^2)^(n^s). Nobody else needs it, so it is no part
      // of the key. If a = b modulo n^k, then a^n = b^n modulo n^(k+1).
      Generator generator;
      const Integer x = random_below(generator, n_);
      Integer base = -(x * x) % n_;
      for (unsigned k = 2; k <= s_ + 1; ++k) base = power_mod(base, n_, hecache::power(n_, k));
      table_ = new FixedBase(base, hecache::power(n_, s_ / 2 + 1), hecache::power(n_, (s_ + 1) / 2),
                             exponent_bits());
    } catch (...) {
      builder_ = 0;
      throw;
    }
  }
  return *table_;
}

Integer Cryptosystem::encrypt_zero() const {
  Generator generator;
  return table().power(random_bits(generator, exponent_bits()));
}

// By the binomial theorem (1 + n)^m = 1 + n * t, where t sums C(m, k) * n^(k-1) for k from 1 to s.
Integer Cryptosystem::add_plain(const Integer& c, const Integer& m) const {
  Integer t = m;
  Integer falling = m;
  std::int64_t k = 1;
  for (const Integer& factor : binomial_factors_) {
    falling = multiply_mod(falling, m - k++, plaintext_modulus_);
    t = (t + falling * factor) % plaintext_modulus_;
  }
  return (c + n_ * multiply_mod(c % plaintext_modulus_, t, plaintext_modulus_)) %
         ciphertext_modulus_;
}

Integer Cryptosystem::multiply(const Integer& a, const Integer& b) const {
  return multiply_mod(a, b, ciphertext_modulus_);
}

Integer Cryptosystem::power(const Integer& c, const Integer& exponent) const {
  if (exponent.sign() >= 0) return power_mod(c, exponent, ciphertext_modulus_);
  return power_mod(inverse(c, ciphertext_modulus_), -exponent, ciphertext_modulus_);
}

Trapdoor::Factor::Factor(Integer p, const Cryptosystem& system)
    : prime(std::move(p)),
      s(system.s()),
      plaintext_modulus(power(prime, s)),
      ciphertext_modulus(plaintext_modulus * prime) {
  scale = inverse((prime - 1) * logarithm(system.n() + 1), plaintext_modulus);
}

// The p-adic logarithm of a = 1 + x, over p. Its series x - x^2/2 + ... ends, since p divides x.
Integer Trapdoor::Factor::logarithm(const Integer& a) const {
  const Integer x = a - 1;
  if (x % prime != 0) throw_malformed_ciphertext();
  Integer term = x / prime;
  Integer sum = term;
  for (unsigned k = 2; k <= s; ++k) {
    term = multiply_mod(-term, x, plaintext_modulus);
    sum += term * inverse(k, plaintext_modulus);
  }
  return sum % plaintext_modulus;
}

// The power p - 1 removes the randomness and leaves (1 + n)^(m * (p - 1)).
Integer Trapdoor::Factor::decrypt(const Integer& c) const {
  return multiply_mod(logarithm(secret_power_mod(c, prime - 1, ciphertext_modulus)), scale,
                      plaintext_modulus);
}

// The form of the primes is the one that section 4.1 of the paper asks for.
Trapdoor Trapdoor::generate(std::size_t bits, unsigned s) {
  check_size(bits, s);
  Generator generator;
  const Integer p = random_prime(generator, bits / 2, PrimeForm::kBlumFactor);
  for (;;) {
    const Integer q = random_prime(generator, bits - bits / 2, PrimeForm::kBlumFactor);
    if (gcd(p - 1, q - 1) == 2) return {p, q, s};
  }
}

Trapdoor::Trapdoor(const Integer& p, const Integer& q, unsigned s)
    : system_(checked_system(p, q, s)),
      factors_{Factor(std::min(p, q), *system_), Factor(std::max(p, q), *system_)},
      p_inverse_(inverse(factors_[0].plaintext_modulus, factors_[1].plaintext_modulus)) {}

Integer Trapdoor::decrypt(const Integer& c) const {
  const auto& [low, high] = factors_;
  const Integer m = low.decrypt(c);
  return m + low.plaintext_modulus *
                 multiply_mod(high.decrypt(c) - m, p_inverse_, high.plaintext_modulus);
}

Integer Trapdoor::decrypt_signed(const Integer& c) const {
  return balanced_mod(decrypt(c), system_->plaintext_modulus());
}

}  // namespace hecache::paillier
