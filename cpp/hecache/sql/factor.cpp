#include "hecache/sql/factor.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <stdexcept>
#include <string>

#include "hecache/base/errors.hpp"

namespace hecache::sql {
namespace {

// 10^1233 is the largest power of ten within Scale::kMaxBits.
constexpr int kMaxDigits = 1233;

using Spelling = std::array<char, 32>;

std::string_view spell(double value, Spelling& room) {
  return {room.data(), std::to_chars(room.data(), room.data() + room.size(), value).ptr};
}

[[noreturn]] void throw_no_number() {
  throw std::invalid_argument(
      "expected a finite clear number, or text such as '0.07', '1e-3' or '1/3'");
}

[[noreturn]] void throw_too_long() {
  throw CapacityError("a clear number has more than " + std::to_string(kMaxDigits) +
                      " digits; round it");
}

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

// Returns whether it was a minus.
bool take_sign(std::string_view& text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  return negative;
}

int parse_exponent(std::string_view text) {
  const bool negative = take_sign(text);
  if (text.empty()) throw_no_number();
  int exponent = 0;
  for (const char letter : text) {
    if (!is_digit(letter)) throw_no_number();
    exponent = exponent * 10 + (letter - '0');
    if (exponent > kMaxDigits) throw_too_long();
  }
  return negative ? -exponent : exponent;
}

Fraction parse_decimal(std::string_view text) {
  const bool negative = take_sign(text);
  const std::size_t mark = text.find_first_of("eE");
  Integer digits;
  int count = 0;
  int exponent = 0;
  bool after_point = false;
  for (const char letter : text.substr(0, mark)) {
    if (letter == '.' && !after_point) {
      after_point = true;
      continue;
    }
    if (!is_digit(letter)) throw_no_number();
    if (++count > kMaxDigits) throw_too_long();
    digits = digits * 10 + (letter - '0');
    if (after_point) --exponent;
  }
  if (count == 0) throw_no_number();
  if (mark != std::string_view::npos) exponent += parse_exponent(text.substr(mark + 1));
  if (negative) digits = -digits;
  const Integer scale = power(10, static_cast<unsigned>(std::abs(exponent)));
  require_short(scale);
  return exponent < 0 ? Fraction{digits, scale} : Fraction{short_product(digits, scale), 1};
}

Fraction parse(std::string_view text) {
  const std::size_t slash = text.find('/');
  if (slash == std::string_view::npos) return parse_decimal(text);
  const Fraction top = parse_decimal(text.substr(0, slash));
  const Fraction bottom = parse_decimal(text.substr(slash + 1));
  const int sign = bottom.numerator.sign();
  if (sign == 0) throw std::invalid_argument("a clear fraction divides by zero");
  return {short_product(top.numerator, bottom.denominator * sign),
          short_product(top.denominator, bottom.numerator * sign)};
}

std::optional<ShortDecimal> parse_short(std::string_view text) {
  const bool negative = take_sign(text);
  ShortDecimal out{0, 0};
  bool after_point = false;
  for (const char letter : text) {
    if (letter == '.' && !after_point) {
      after_point = true;
    } else if (is_digit(letter) && out.digits < INT64_MAX / 10 &&
               out.places < ShortDecimal::kMaxPlaces) {
      out.digits = out.digits * 10 + (letter - '0');
      if (after_point) ++out.places;
    } else {
      return std::nullopt;
    }
  }
  if (text.size() == (after_point ? 1 : 0)) return std::nullopt;
  if (negative) out.digits = -out.digits;
  return out;
}

// Scientific notation gives the shortest digits, where the general form spells 2^70 in full.
Fraction parse_double(double value) {
  Spelling room{};
  char* end = room.data() + room.size();
  return parse_decimal(
      {room.data(), std::to_chars(room.data(), end, value, std::chars_format::scientific).ptr});
}

}  // namespace

Fraction to_fraction(const Value& value) {
  if (const auto* whole = std::get_if<std::int64_t>(&value)) return {*whole, 1};
  if (const auto* real = std::get_if<double>(&value)) return parse_double(*real);
  if (const auto* text = std::get_if<std::string_view>(&value)) return parse(*text);
  throw_no_number();
}

std::optional<ShortDecimal> to_short_decimal(const Value& value) {
  if (const auto* text = std::get_if<std::string_view>(&value)) return parse_short(*text);
  if (const auto* whole = std::get_if<std::int64_t>(&value); whole && *whole != INT64_MIN) {
    return ShortDecimal{*whole, 0};
  }
  if (const auto* real = std::get_if<double>(&value); real && std::abs(*real) < 0x1p53) {
    Spelling room{};
    return parse_short(spell(*real, room));
  }
  return std::nullopt;
}

Fraction product_of(Row factors) {
  Fraction product;
  for (const Value& value : factors) {
    const Fraction factor = to_fraction(value);
    product = {short_product(product.numerator, factor.numerator),
               short_product(product.denominator, factor.denominator)};
  }
  return product;
}

}  // namespace hecache::sql
