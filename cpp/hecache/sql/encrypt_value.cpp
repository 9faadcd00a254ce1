#include "hecache/sql/encrypt_value.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "hecache/columns/encrypt.hpp"
#include "hecache/columns/fixed_point.hpp"
#include "hecache/sql/blob.hpp"
#include "hecache/sql/factor.hpp"

namespace hecache::sql {
namespace {

constexpr int kStep = kDigitBits;

// The fewest balanced digits, lowest first. Their count depends on the magnitude alone.
std::vector<std::int64_t> digits_of(Integer rest) {
  const Integer magnitude = rest.sign() < 0 ? -rest : rest;
  const Integer half = Integer(1) << (kDigitBits - 1);
  std::vector<std::int64_t> digits(std::max(magnitude - 1, Integer(0)).bits() / kDigitBits + 1);
  for (std::int64_t& digit : digits) {
    const Integer above = &digit == &digits.back() ? Integer(0) : (rest + half) >> kDigitBits;
    const Integer own = rest - (above << kDigitBits);
    digit = own.sign() * static_cast<std::int64_t>(own.word(0));
    rest = above;
  }
  return digits;
}

// The unit of docs/reference/ckks.md: the least multiple of 32 that brings value / 2^e within 2^31.
int unit_exponent(double value) {
  int bits = 0;
  const double fraction = std::frexp(value == 0 ? 1 : std::abs(value), &bits);
  const int least = bits - (fraction == 0.5 ? 1 : 0) - (kStep - 1);
  const auto steps = static_cast<int>(std::ceil(static_cast<double>(least) / kStep));
  // With a larger unit, the largest double would be rounded up to infinity.
  return std::min(steps * kStep, 1024 - (kStep - 1));
}

std::string encrypt_real(const Encrypter& encrypter, double value) {
  const int exponent = unit_exponent(value);
  const double slot = std::ldexp(value, -exponent);
  Job job;
  const Store store = encrypt_reals(encrypter, {{&slot, 1}, {}, {}, {}}, true, job);
  const Integer unit = Integer(1) << static_cast<std::size_t>(std::abs(exponent));
  const Scale scale{Family::kFloat, 1, exponent < 0 ? unit : 1, 0, {exponent < 0 ? 1 : unit}};
  const Block* block = store.blocks().front().get();
  return to_blob(store.context(), scale, {&block, 1});
}

}  // namespace

Result encrypt_value(const Encrypter& encrypter, const Value& value) {
  if (is_null(value)) return std::nullopt;
  const auto* real = std::get_if<double>(&value);
  if (real != nullptr && std::isfinite(*real) && !encrypter.context().scheme->is_exact()) {
    return encrypt_real(encrypter, *real);
  }
  const Fraction number = to_fraction(value);
  const auto digits = digits_of(number.numerator);
  Job job;
  const Store store = encrypt_digits(encrypter, digits, {digits.size(), true}, job);
  const Family exact = number.denominator == 1 ? Family::kInteger : Family::kDecimal;
  return to_blob(store, real != nullptr ? Family::kFloat : exact, number.denominator);
}

}  // namespace hecache::sql
