#include "hecache/bigint/words.hpp"

#include <gmp.h>

#include <algorithm>
#include <bit>
#include <utility>

namespace hecache::words {
namespace {

static_assert(GMP_NUMB_BITS == 64 && GMP_NAIL_BITS == 0);

// A limb is an unsigned long, and on macOS a word is an unsigned long long.
mp_limb_t* limbs(std::uint64_t* words) { return reinterpret_cast<mp_limb_t*>(words); }
const mp_limb_t* limbs(const std::uint64_t* words) {
  return reinterpret_cast<const mp_limb_t*>(words);
}

constexpr std::uint64_t kOnes = ~std::uint64_t{0};

mp_size_t length(View number) { return static_cast<mp_size_t>(number.size()); }
Secret scratch(mp_size_t count) { return Secret(static_cast<std::size_t>(count)); }

Secret copy_of(View number) {
  Secret out(number.size());
  std::ranges::copy(number, out.begin());
  return out;
}

Secret power_of_two(std::size_t exponent) {
  Secret out = zeros(exponent / 64 + 1);
  out[exponent / 64] = std::uint64_t{1} << (exponent % 64);
  return out;
}

Secret reduce(Secret number, View modulus) {
  Secret room = scratch(mpn_sec_div_r_itch(length(number), length(modulus)));
  mpn_sec_div_r(limbs(number.data()), length(number), limbs(modulus.data()), length(modulus),
                limbs(room.data()));
  return copy_of(number.span().first(modulus.size()));
}

}  // namespace

Secret zeros(std::size_t count) {
  Secret out(count);
  out.wipe();
  return out;
}

bool fits(View number, std::size_t bits) {
  std::uint64_t excess = 0;
  for (; bits < 64 * number.size(); bits += 64) excess |= field(number, bits, 64);
  return excess == 0;
}

std::uint64_t field(View number, std::size_t first, unsigned bits) {
  const auto word = [&](std::size_t i) { return i < number.size() ? number[i] : 0; };
  const std::size_t offset = first % 64;
  const std::uint64_t all = word(first / 64) >> offset | word(first / 64 + 1)
                                                             << 1U << (63 - offset);
  return bits < 64 ? all & ~(kOnes << bits) : all;
}

void clear(Span number, std::size_t first, std::size_t end) {
  for (std::size_t i = 0; i < number.size(); ++i) {
    const auto from = [low = 64 * i](std::size_t bit) {
      return bit >= low + 64 ? 0 : kOnes << (std::max(bit, low) - low);
    };
    number[i] &= ~from(first) | from(end);
  }
}

void add(Span sum, View addend) {
  mpn_add(limbs(sum.data()), limbs(sum.data()), length(sum), limbs(addend.data()), length(addend));
}

void add_shifted(Span sum, std::uint64_t addend, std::size_t shift) {
  Secret shifted = zeros(shift / 64 + 2);
  shifted[shift / 64] = addend << (shift % 64);
  shifted[shift / 64 + 1] = addend >> 1U >> (63 - shift % 64);
  add(sum, shifted);
}

void add_multiple(Span sum, View addend, std::uint64_t factor) {
  if (factor == 1) {
    add(sum, addend);
  } else {
    mpn_addmul_1(limbs(sum.data()), limbs(addend.data()), length(addend), factor);
  }
}

void multiply(Span product, View wide, View narrow) {
  Secret room = scratch(mpn_sec_mul_itch(length(wide), length(narrow)));
  mpn_sec_mul(limbs(product.data()), limbs(wide.data()), length(wide), limbs(narrow.data()),
              length(narrow), limbs(room.data()));
}

Secret divide_power_of_two(std::size_t exponent, View divisor) {
  Secret power = power_of_two(exponent);
  Secret quotient(power.size() - divisor.size() + 1);
  Secret room = scratch(mpn_sec_div_qr_itch(length(power), length(divisor)));
  std::size_t used = quotient.size();
  quotient[used - 1] = mpn_sec_div_qr(limbs(quotient.data()), limbs(power.data()), length(power),
                                      limbs(divisor.data()), length(divisor), limbs(room.data()));
  while (quotient[used - 1] == 0) --used;
  return copy_of(quotient.span().first(used));
}

void draw_below(Span out, View limit, Generator& generator) {
  const std::uint64_t mask = kOnes >> std::countl_zero(limit.back());
  do {
    generator.fill(out);
    // A top word that is too large says nothing of the others, so they can stay.
    while ((out.back() &= mask) > limit.back()) generator.fill(out.last(1));
  } while (mpn_cmp(limbs(out.data()), limbs(limit.data()), length(limit)) >= 0);
}

Reducer::Reducer(View modulus, std::size_t width) : modulus_(copy_of(modulus)) {
  // The product of the upper part and the factor is no wider than the part that is kept.
  while (width > 4 * modulus.size() + 4) {
    const std::size_t kept = (width + modulus.size() + 1) / 2;
    folds_.push_back({kept, reduce(power_of_two(64 * kept), modulus)});
    width = kept + 1;
  }
}

Secret Reducer::remainder(View number) const {
  if (folds_.empty()) return reduce(copy_of(number), modulus_);
  Secret first(folds_.front().kept + 1);
  Secret second(folds_.size() > 1 ? folds_[1].kept + 1 : 0);
  for (const auto& [kept, factor] : folds_) {
    const View upper = number.subspan(kept);
    const Span out = first.span().first(kept + 1);
    const std::size_t used = upper.size() + factor.size();
    multiply(out.first(used), upper, factor);
    std::ranges::fill(out.subspan(used), 0);
    out[kept] =
        mpn_add_n(limbs(out.data()), limbs(out.data()), limbs(number.data()), length(out) - 1);
    number = out;
    std::swap(first, second);
  }
  return reduce(copy_of(number), modulus_);
}

}  // namespace hecache::words
