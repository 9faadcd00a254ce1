#include "hecache/bigint/fixed_base.hpp"

#include <algorithm>
#include <bit>
#include <stdexcept>
#include <utility>

namespace hecache {

FixedBase::FixedBase(const Integer& base, Integer modulus, std::size_t exponent_bits)
    : modulus_(std::move(modulus)),
      teeth_(std::clamp<std::size_t>(
          std::bit_width(kMaxBytes / kCombs / (modulus_.bits() / 8 + 1) / 2), 1, kMaxTeeth)),
      spacing_((exponent_bits + kCombs * teeth_ - 1) / (kCombs * teeth_)) {
  table_.reserve(kCombs << teeth_);
  Integer tooth = base;
  for (std::size_t comb = 0; comb < kCombs; ++comb) {
    table_.emplace_back(1);
    for (std::size_t t = 0; t < teeth_; ++t) {
      for (std::size_t mask = 0; mask >> t == 0; ++mask) {
        table_.push_back(multiply_mod(table_[(comb << teeth_) + mask], tooth, modulus_));
      }
      tooth = power_mod(tooth, Integer(1) << spacing_, modulus_);
    }
  }
}

Integer FixedBase::power(const Integer& exponent) const {
  if (exponent.sign() < 0 || exponent.bits() > kCombs * teeth_ * spacing_) {
    throw std::domain_error("the exponent is outside the table");
  }
  Integer result = 1;
  for (std::size_t offset = spacing_; offset-- > 0;) {
    result = multiply_mod(result, result, modulus_);
    for (std::size_t comb = 0; comb < kCombs; ++comb) {
      std::size_t mask = 0;
      for (std::size_t t = 0; t < teeth_; ++t) {
        mask |= std::size_t{exponent.bit((comb * teeth_ + t) * spacing_ + offset)} << t;
      }
      result = multiply_mod(result, table_[(comb << teeth_) + mask], modulus_);
    }
  }
  return result;
}

}  // namespace hecache
