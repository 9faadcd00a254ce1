#include "hecache/columns/numbers.hpp"

#include <algorithm>
#include <ranges>
#include <stdexcept>
#include <string>
#include <utility>

#include "hecache/base/errors.hpp"

namespace hecache {
namespace {

void multiply_numerators(Scale& scale, const Integer& factor) {
  scale.offset = short_product(scale.offset, factor);
  for (Integer& multiplier : scale.multipliers) multiplier = short_product(multiplier, factor);
}

void add_part(const Scheme& scheme, Block& sum, Part part) {
  for (auto own = sum.parts.rbegin(); own != sum.parts.rend(); ++own) {
    if (own->shift == part.shift && scheme.try_add(*own->ciphertext, *part.ciphertext)) return;
  }
  if (sum.parts.size() == Block::kMaxParts) {
    throw CapacityError(
        "the sum has outgrown what its ciphertexts can hold exactly; have the key holder encrypt "
        "the values afresh, as vacuum does");
  }
  sum.parts.push_back(std::move(part));
}

}  // namespace

void require_short(const Integer& value) {
  if (value.bits() > Scale::kMaxBits) {
    throw CapacityError("the exact result needs clear numbers of more than " +
                        std::to_string(Scale::kMaxBits) +
                        " bits; round the multipliers, or have the key holder vacuum the table");
  }
}

void require_few_terms(std::size_t terms) {
  if (terms > Scale::kMaxTerms) {
    throw CapacityError("the values have more than " + std::to_string(Scale::kMaxTerms) +
                        " different scales; have the key holder encrypt them afresh, as vacuum "
                        "does");
  }
}

Integer short_product(const Integer& a, const Integer& b) {
  Integer product = a * b;
  require_short(product);
  return product;
}

Integer common_denominator(const Integer& a, const Integer& b) {
  return short_product(a, b / gcd(a, b));
}

void require_slot(const Scale& scale, std::size_t slot) {
  if (slot >= scale.count) {
    throw std::invalid_argument("there is no slot " + std::to_string(slot) + " in a block of " +
                                std::to_string(scale.count) +
                                " numbers; pair each block with the weights of its own rows");
  }
}

void require_summable(SchemeTag scheme) {
  if (scheme == SchemeTag::kOpenFheBgv || scheme == SchemeTag::kOpenFheCkks) {
    throw std::invalid_argument(
        "values under a key from OpenFHE can be summed only in OpenFHE, and so not in SQL; "
        "encrypt them under a key from he.keygen()");
  }
}

void join_context(Context& context, const Context& other) {
  if (!context.scheme) {
    context = other;
  } else if (other.scheme) {
    context.require_same(other);
  }
}

void multiply(Numbers& numbers, const Fraction& factor) {
  Scale& scale = numbers.scale;
  if (factor.denominator != 1) scale.family = std::max(scale.family, Family::kDecimal);
  scale.denominator = short_product(scale.denominator, factor.denominator);
  multiply_numerators(scale, factor.numerator);
  if (factor.numerator == 0) {
    scale.multipliers.clear();
    numbers.blocks.clear();
  }
}

void add(Numbers& sum, Numbers other) {
  join_context(sum.context, other.context);
  Scale& scale = sum.scale;
  if (scale.count != other.scale.count) {
    throw std::invalid_argument("blobs of " + std::to_string(scale.count) + " and " +
                                std::to_string(other.scale.count) +
                                " numbers cannot be added slot by slot; give both the same length");
  }
  const Integer denominator = common_denominator(scale.denominator, other.scale.denominator);
  multiply_numerators(scale, denominator / scale.denominator);
  multiply_numerators(other.scale, denominator / other.scale.denominator);
  scale.family = std::max(scale.family, other.scale.family);
  scale.denominator = denominator;
  scale.offset += other.scale.offset;
  require_short(scale.offset);

  for (std::size_t k = 0; k < other.blocks.size(); ++k) {
    const auto same = std::ranges::find(scale.multipliers, other.scale.multipliers[k]);
    if (same == scale.multipliers.end()) {
      require_few_terms(sum.blocks.size() + 1);
      scale.multipliers.push_back(other.scale.multipliers[k]);
      sum.blocks.push_back(std::move(other.blocks[k]));
      continue;
    }
    Block& block = sum.blocks[static_cast<std::size_t>(same - scale.multipliers.begin())];
    for (Part& part : other.blocks[k].parts) add_part(*sum.context.scheme, block, std::move(part));
  }
}

}  // namespace hecache
