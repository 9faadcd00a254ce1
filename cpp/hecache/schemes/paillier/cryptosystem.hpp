// Paillier's cryptosystem as generalised by Damgard, Jurik and Nielsen (2010), on whole plaintexts:
// Enc(m) = (1 + n)^m * r^(n^s) modulo n^(s+1), for m modulo n^s. With s = 1 the ciphertexts are
// those of python-paillier. Everything const here may be shared between threads.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "hecache/bigint/fixed_base.hpp"
#include "hecache/bigint/integer.hpp"

namespace hecache::paillier {

inline constexpr std::size_t kMinBits = 2048;
inline constexpr std::size_t kMaxBits = 8192;
inline constexpr unsigned kMaxS = 16;

// Throws std::invalid_argument outside the limits above.
void check_size(std::size_t bits, unsigned s);

// All that n allows: encryption, and arithmetic on ciphertexts.
class Cryptosystem {
 public:
  // Throws std::invalid_argument for a size outside the limits, or an n with a small factor.
  Cryptosystem(Integer n, unsigned s);
  Cryptosystem(const Cryptosystem&) = delete;
  Cryptosystem& operator=(const Cryptosystem&) = delete;
  ~Cryptosystem();

  [[nodiscard]] const Integer& n() const { return n_; }
  [[nodiscard]] unsigned s() const { return s_; }
  [[nodiscard]] const Integer& plaintext_modulus() const { return plaintext_modulus_; }
  [[nodiscard]] const Integer& ciphertext_modulus() const { return ciphertext_modulus_; }
  // In range and prime to n. This costs a few multiplications.
  [[nodiscard]] bool is_ciphertext(const Integer& c) const;

  // The first call builds a table of up to 32 MiB.
  [[nodiscard]] Integer encrypt_zero() const;
  // Plaintexts and exponents may be negative.
  [[nodiscard]] Integer encrypt(const Integer& m) const { return add_plain(encrypt_zero(), m); }
  [[nodiscard]] Integer add_plain(const Integer& c, const Integer& m) const;
  // Adds the plaintexts.
  [[nodiscard]] Integer multiply(const Integer& a, const Integer& b) const;
  // Multiplies the plaintext. Throws CorruptDataError if `c` needs an inverse and has none.
  [[nodiscard]] Integer power(const Integer& c, const Integer& exponent) const;

 private:
  [[nodiscard]] std::size_t exponent_bits() const { return (n_.bits() + 1) / 2; }
  [[nodiscard]] const FixedBase& table() const;

  Integer n_;
  unsigned s_;
  Integer plaintext_modulus_;
  Integer ciphertext_modulus_;
  std::vector<Integer> binomial_factors_;  // n^(k-1) / k! modulo n^s, for k from 2 to s
  mutable std::atomic<const FixedBase*> table_ = nullptr;
  mutable std::atomic<std::uint64_t> builder_ = 0;  // the process that is building the table
};

// The factors of n, and decryption modulo a power of each.
class Trapdoor {
 public:
  static Trapdoor generate(std::size_t bits, unsigned s);
  // In either order. Throws std::invalid_argument unless they are distinct primes of about one
  // size.
  Trapdoor(const Integer& p, const Integer& q, unsigned s);

  [[nodiscard]] const std::shared_ptr<const Cryptosystem>& system() const { return system_; }
  // p is the smaller.
  [[nodiscard]] const Integer& p() const { return factors_[0].prime; }
  [[nodiscard]] const Integer& q() const { return factors_[1].prime; }

  // From 0 up to n^s. Throws CorruptDataError if `c` is not prime to n.
  [[nodiscard]] Integer decrypt(const Integer& c) const;
  // From -n^s / 2 to n^s / 2.
  [[nodiscard]] Integer decrypt_signed(const Integer& c) const;

 private:
  struct Factor {
    Factor(Integer p, const Cryptosystem& system);
    [[nodiscard]] Integer logarithm(const Integer& a) const;
    [[nodiscard]] Integer decrypt(const Integer& c) const;

    Integer prime;
    unsigned s;
    Integer plaintext_modulus;   // prime^s
    Integer ciphertext_modulus;  // prime^(s+1)
    Integer scale;
  };

  std::shared_ptr<const Cryptosystem> system_;
  std::array<Factor, 2> factors_;
  Integer p_inverse_;  // of p^s, modulo q^s
};

}  // namespace hecache::paillier
