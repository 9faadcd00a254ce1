#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "hecache/base/buffer.hpp"
#include "hecache/base/bytes.hpp"
#include "hecache/kernels/ntt_tables.hpp"
#include "hecache/random/generator.hpp"
#include "hecache/ring/polynomial.hpp"

namespace hecache {

// Z_q[X] / (X^N + 1), with q a product of distinct primes below 2^60 that are 1 modulo 2N.
class Ring {
 public:
  static constexpr std::size_t kMinSize = 1024;
  static constexpr std::size_t kMaxSize = 32768;
  static constexpr std::size_t kMaxLimbs = 32;

  // Tables are shared between equal rings. Throws std::invalid_argument if there is no such ring.
  static std::shared_ptr<const Ring> get(std::size_t size, std::span<const std::uint64_t> primes);
  // The ring with the largest primes of these lengths.
  static std::shared_ptr<const Ring> with_bits(std::size_t size, std::span<const unsigned> bits);

  [[nodiscard]] std::size_t size() const { return tables_.front().size(); }
  [[nodiscard]] std::size_t limbs() const { return tables_.size(); }
  [[nodiscard]] const NttTables& tables(std::size_t i) const { return tables_[i]; }
  [[nodiscard]] const Modulus& prime(std::size_t i) const { return tables_[i].modulus(); }
  [[nodiscard]] std::span<const std::uint64_t> primes() const { return primes_; }
  // q, rounded.
  [[nodiscard]] double modulus() const { return modulus_; }

  [[nodiscard]] Polynomial zero(std::size_t width) const;
  // The uniform polynomial that a public seed stands for.
  [[nodiscard]] Polynomial expand(const Seed& seed) const;
  // sum += other, over the width of `sum`.
  void add(Polynomial& sum, const Polynomial& other) const;

  // For each coefficient x, taken in (-q/2, q/2), the digits of x = d0 + d1*q0 + d2*q0*q1 + ...
  // with |d_i| < q_i / 2 (Garner's algorithm). Row i holds d_i. `residues` is overwritten.
  // It may have only the first few limbs, and q is then the product of their primes.
  [[nodiscard]] SecretBuffer<std::int64_t> mixed_radix(SecretPolynomial& residues) const;

  void write(Writer& writer) const;
  static std::shared_ptr<const Ring> read(Reader& reader);
  // The first `width` residues of each limb, bit-packed.
  void write_polynomial(Writer& writer, const Polynomial& polynomial, std::size_t width) const;
  [[nodiscard]] Polynomial read_polynomial(Reader& reader, std::size_t width) const {
    return read_limbs(reader, limbs(), width);
  }
  // For a polynomial with only the first `count` limbs.
  [[nodiscard]] Polynomial read_limbs(Reader& reader, std::size_t count, std::size_t width) const;

 private:
  Ring(std::size_t size, std::span<const std::uint64_t> primes);

  std::vector<std::uint64_t> primes_;
  std::vector<NttTables> tables_;
  std::vector<std::vector<std::uint64_t>> inverses_;  // [i][j] is 1 / q_j modulo q_i, for j < i
  double modulus_ = 1;
};

}  // namespace hecache
