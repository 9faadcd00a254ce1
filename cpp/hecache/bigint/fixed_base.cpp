#include "hecache/bigint/fixed_base.hpp"

#include <algorithm>
#include <bit>
#include <stdexcept>
#include <utility>

namespace hecache {

FixedBase::FixedBase(const Integer& base, Integer low, Integer high, std::size_t exponent_bits)
    : low_(std::move(low)),
      high_(std::move(high)),
      teeth_(std::clamp<std::size_t>(
          static_cast<std::size_t>(
              std::bit_width(kMaxBytes / kCombs / ((low_.bits() + high_.bits()) / 8 + 1) / 2)),
          1, kMaxTeeth)),
      spacing_((exponent_bits + kCombs * teeth_ - 1) / (kCombs * teeth_)) {
  table_.reserve(kCombs << teeth_);
  Digits tooth{base % low_, base / low_ % high_};
  for (std::size_t comb = 0; comb < kCombs; ++comb) {
    table_.push_back({1, 0});
    for (std::size_t t = 0; t < teeth_; ++t) {
      for (std::size_t mask = 0; mask >> t == 0; ++mask) {
        table_.push_back(multiply(table_[(comb << teeth_) + mask], tooth));
      }
      for (std::size_t i = 0; i < spacing_; ++i) tooth = multiply(tooth, tooth);
    }
  }
}

FixedBase::Digits FixedBase::multiply(const Digits& a, const Digits& b) const {
  Digits product;
  Integer carry;
  mpz_tdiv_qr(carry.raw(), product.first.raw(), (a.first * b.first).raw(), low_.raw());
  product.second = (a.first * b.second + a.second * b.first + carry) % high_;
  return product;
}

Integer FixedBase::power(const Integer& exponent) const {
  if (exponent.sign() < 0 || exponent.bits() > kCombs * teeth_ * spacing_) {
    throw std::domain_error("the exponent is outside the table");
  }
  Digits result{1, 0};
  for (std::size_t offset = spacing_; offset-- > 0;) {
    result = multiply(result, result);
    for (std::size_t comb = 0; comb < kCombs; ++comb) {
      std::size_t mask = 0;
      for (std::size_t t = 0; t < teeth_; ++t) {
        mask |= std::size_t{exponent.bit((comb * teeth_ + t) * spacing_ + offset)} << t;
      }
      result = multiply(result, table_[(comb << teeth_) + mask]);
    }
  }
  return result.first + result.second * low_;
}

}  // namespace hecache
