#include "hecache/bigint/integer.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "hecache/base/memory.hpp"

namespace hecache {
namespace {

static_assert(GMP_NUMB_BITS == 64 && sizeof(long) == 8);

Integer compute(auto function, const auto&... arguments) {
  Integer result;
  function(result.raw(), arguments...);
  return result;
}

// GMP would stop the process instead.
void require(bool condition, const char* problem) {
  if (!condition) throw std::domain_error(problem);
}

mpz_srcptr positive(const Integer& divisor) {
  require(divisor.sign() > 0, "a divisor must be positive");
  return divisor.raw();
}

}  // namespace

Integer::~Integer() {
  wipe();
  mpz_clear(value_);
}

Integer Integer::from_bytes(Bytes bytes) {
  Integer result;
  if (bytes.empty()) return result;
  const auto words = static_cast<mp_size_t>((bytes.size() + 7) / 8);
  mp_limb_t* limbs = mpz_limbs_write(result.value_, words);
  limbs[words - 1] = 0;
  std::memcpy(limbs, bytes.data(), bytes.size());
  mpz_limbs_finish(result.value_, words);
  return result;
}

void Integer::to_bytes(std::span<std::byte> out) const {
  const std::size_t used = (bits() + 7) / 8;
  if (used > out.size()) throw std::length_error("an integer does not fit its field");
  const Bytes limbs = std::as_bytes(std::span(mpz_limbs_read(value_), mpz_size(value_)));
  std::ranges::copy(limbs.first(used), out.begin());
  std::ranges::fill(out.subspan(used), std::byte{0});
}

void Integer::write(Writer& writer, std::size_t bytes) const {
  if (const auto out = writer.reserve(bytes); !out.empty()) to_bytes(out);
}

std::optional<std::int64_t> Integer::to_int64() const {
  if (bits() > 63) return std::nullopt;
  return mpz_get_si(value_);
}

std::size_t Integer::bits() const { return sign() == 0 ? 0 : mpz_sizeinbase(value_, 2); }

std::uint64_t Integer::word(std::size_t index) const {
  return mpz_getlimbn(value_, static_cast<mp_size_t>(index));
}

Integer Integer::low_bits(std::size_t count) const {
  Integer result;
  result.reserve(count / 64 + 2);
  mpz_fdiv_r_2exp(result.value_, value_, count);
  return result;
}

std::size_t Integer::memory() const {
  return static_cast<std::size_t>(value_->_mp_alloc) * sizeof(mp_limb_t);
}

void Integer::wipe() noexcept {
  if (memory() != 0) memory::wipe(value_->_mp_d, memory());
  value_->_mp_size = 0;
}

void Integer::reserve(std::size_t words) {
  if (memory() >= words * sizeof(mp_limb_t)) return;
  Integer larger;
  mpz_realloc2(larger.value_, words * 64);
  mpz_set(larger.value_, value_);
  mpz_swap(larger.value_, value_);
}

Integer& Integer::operator+=(const Integer& other) {
  reserve(std::max(mpz_size(value_), mpz_size(other.value_)) + 1);
  mpz_add(value_, value_, other.value_);
  return *this;
}

Integer& Integer::operator-=(const Integer& other) {
  reserve(std::max(mpz_size(value_), mpz_size(other.value_)) + 1);
  mpz_sub(value_, value_, other.value_);
  return *this;
}

void Integer::add_product(const Integer& a, const Integer& b) {
  reserve(std::max(mpz_size(value_), mpz_size(a.value_) + mpz_size(b.value_)) + 1);
  mpz_addmul(value_, a.value_, b.value_);
}

Integer operator-(Integer a) {
  mpz_neg(a.raw(), a.raw());
  return a;
}

Integer operator+(const Integer& a, const Integer& b) { return compute(mpz_add, a.raw(), b.raw()); }
Integer operator-(const Integer& a, const Integer& b) { return compute(mpz_sub, a.raw(), b.raw()); }
Integer operator*(const Integer& a, const Integer& b) { return compute(mpz_mul, a.raw(), b.raw()); }

// GMP's own rounding down adjusts its result in place, and may move it to do so.
Integer operator/(const Integer& a, const Integer& divisor) {
  if (a.sign() >= 0) return compute(mpz_tdiv_q, a.raw(), positive(divisor));
  return compute(mpz_tdiv_q, (a - divisor + 1).raw(), positive(divisor));
}

Integer operator%(const Integer& a, const Integer& divisor) {
  Integer remainder = compute(mpz_tdiv_r, a.raw(), positive(divisor));
  if (remainder.sign() < 0) remainder += divisor;
  return remainder;
}

Integer operator>>(const Integer& a, std::size_t bits) {
  return compute(mpz_fdiv_q_2exp, a.raw(), bits);
}

Integer operator<<(const Integer& a, std::size_t bits) {
  return compute(mpz_mul_2exp, a.raw(), bits);
}

Integer gcd(const Integer& a, const Integer& b) { return compute(mpz_gcd, a.raw(), b.raw()); }

Integer power(const Integer& base, unsigned exponent) {
  return compute(mpz_pow_ui, base.raw(), exponent);
}

Integer multiply_mod(const Integer& a, const Integer& b, const Integer& modulus) {
  return a * b % modulus;
}

std::optional<Integer> inverse_mod(const Integer& a, const Integer& modulus) {
  Integer result;
  if (mpz_invert(result.raw(), a.raw(), positive(modulus)) == 0) return std::nullopt;
  return result;
}

Integer power_mod(const Integer& base, const Integer& exponent, const Integer& modulus) {
  require(exponent.sign() >= 0, "an exponent must not be negative");
  return compute(mpz_powm, base.raw(), exponent.raw(), positive(modulus));
}

Integer secret_power_mod(const Integer& base, const Integer& exponent, const Integer& modulus) {
  require(exponent.sign() > 0 && modulus.bit(0), "the exponent must be positive, the modulus odd");
  return compute(mpz_powm_sec, base.raw(), exponent.raw(), positive(modulus));
}

Integer balanced_mod(const Integer& a, const Integer& modulus) {
  Integer remainder = a % modulus;
  if (remainder > modulus >> 1) remainder -= modulus;
  return remainder;
}

}  // namespace hecache
