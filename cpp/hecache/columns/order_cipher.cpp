#include "hecache/columns/order_cipher.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>

#include "hecache/base/memory.hpp"
#include "hecache/columns/table_signature.hpp"

namespace hecache {
namespace {

using Word = Uint128;

constexpr std::string_view kDomain = "hecache order index 1";
constexpr std::size_t kGroupDigits = 19;  // 10^19 < 2^64
// A group's digits, and a bit that says whether more follow.
constexpr unsigned kGroupBits = 65;
// The first group comes after 16 bits of sign and exponent.
constexpr unsigned kFirstBits = 16 + kGroupBits;
constexpr std::int64_t kZero = 0x8000;
constexpr std::int64_t kBias = 0x4000;

// ±0.digits * 10^exponent. The digits neither start nor end with a zero.
struct Decimal {
  bool negative = false;
  std::string digits;
  std::int64_t exponent = 0;
};

void require_number(bool condition) {
  if (!condition) {
    throw std::invalid_argument("an order index holds only decimal numbers within 10^±16383");
  }
}

Decimal parse(std::string_view text) {
  Decimal number;
  number.negative = text.starts_with('-');
  if (number.negative) text.remove_prefix(1);
  if (const std::size_t at = text.find_first_of("eE"); at != std::string_view::npos) {
    const std::string power(text.substr(text.substr(at + 1).starts_with('+') ? at + 2 : at + 1));
    std::int32_t exponent = 0;
    const auto [end, error] = std::from_chars(power.data(), power.data() + power.size(), exponent);
    require_number(error == std::errc() && end == power.data() + power.size());
    number.exponent = exponent;
    text = text.substr(0, at);
  }
  std::string& digits = number.digits;
  digits = text;
  const std::size_t point = std::min(digits.find('.'), digits.size());
  digits.erase(point, 1);
  require_number(!digits.empty() && digits.find_first_not_of("0123456789") == std::string::npos);
  const std::size_t zeros = digits.find_first_not_of('0');
  if (zeros == std::string::npos) return {};
  digits = digits.substr(zeros, digits.find_last_not_of('0') + 1 - zeros);
  number.exponent += static_cast<std::int64_t>(point) - static_cast<std::int64_t>(zeros);
  require_number(-kBias < number.exponent && number.exponent < kBias);
  return number;
}

// No number's groups start another's, so complementing those of a negative one reverses the order.
Word group_at(const Decimal& number, std::size_t start) {
  std::uint64_t digits = 0;
  for (std::size_t i = start; i < start + kGroupDigits; ++i) {
    const int digit = i < number.digits.size() ? number.digits[i] - '0' : 0;
    digits = (digits * 10) + static_cast<std::uint64_t>(digit);
  }
  Word word = (Word{digits} << 1U) | (start + kGroupDigits < number.digits.size() ? 1U : 0U);
  if (start == 0) {
    const std::int64_t head = number.digits.empty() ? kZero : kZero + kBias + number.exponent;
    word |= static_cast<Word>(head) << kGroupBits;
  }
  const Word all = (Word{1} << (start == 0 ? kFirstBits : kGroupBits)) - 1;
  return number.negative ? word ^ all : word;
}

void append(Cipher& cipher, Word word, unsigned bits, std::vector<std::byte>& code) {
  // A leading 1 tells prefixes of different lengths apart.
  const Word marked = word | (Word{1} << bits);
  std::array<Word, kFirstBits> masks{};
  for (unsigned i = 0; i < bits; ++i) masks[i] = marked >> (bits - i);
  const auto blocks = std::as_writable_bytes(std::span(masks).first(bits));
  cipher.apply(blocks, blocks);
  for (unsigned i = 0; i < bits; ++i) {
    const auto bit = static_cast<std::uint64_t>(word >> (bits - 1 - i)) & 1U;
    code.push_back(static_cast<std::byte>((static_cast<std::uint64_t>(masks[i]) % 255) + bit));
  }
  memory::wipe(blocks.data(), blocks.size());
}

SecretBuffer<std::byte> column_key(const SecretKey& key, Bytes label) {
  const auto secret = table_secret(key);
  return derive_key(secret.span(), std::as_bytes(std::span(kDomain)), sha256(label));
}

}  // namespace

OrderCipher::OrderCipher(const SecretKey& key, Bytes label)
    : key_(column_key(key, label)), first_(Cipher::Mode::kBlocks, key_.span().first<32>()) {}

std::vector<std::byte> OrderCipher::encrypt(std::string_view number) {
  const Decimal parsed = parse(number);
  std::vector<std::byte> code;
  code.reserve(kFirstBits);
  append(first_, group_at(parsed, 0), kFirstBits, code);
  for (std::size_t start = kGroupDigits; start < parsed.digits.size(); start += kGroupDigits) {
    // The code so far stands for the bits so far, which no longer fit a block.
    const auto key = derive_key(key_.span(), std::as_bytes(std::span(kDomain)), sha256(code));
    Cipher next(Cipher::Mode::kBlocks, key.span().first<32>());
    append(next, group_at(parsed, start), kGroupBits, code);
  }
  return code;
}

}  // namespace hecache
