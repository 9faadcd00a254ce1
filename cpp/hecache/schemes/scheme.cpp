#include "hecache/schemes/scheme.hpp"

#include <bit>
#include <cmath>
#include <stdexcept>

#include "hecache/base/errors.hpp"

namespace hecache {

std::vector<std::uint32_t> SlotBits::slots() const {
  std::vector<std::uint32_t> slots;
  slots.reserve(count);
  for (std::uint32_t i = 0; i < words.size(); ++i) {
    for (std::uint64_t word = words[i]; word != 0; word &= word - 1) {
      slots.push_back(64 * i + static_cast<std::uint32_t>(std::countr_zero(word)));
    }
  }
  return slots;
}

void Accumulator::add_selected(Operand& operand, const SlotBits& selected) {
  add(operand, {selected.slots(), std::vector<std::int64_t>(selected.count, 1)});
}

std::unique_ptr<Ciphertext> Scheme::copy(const Ciphertext& /*ciphertext*/) const {
  throw std::invalid_argument(name() + " cannot copy a ciphertext; use BGV, CKKS or Paillier");
}

void Scheme::multiply(Ciphertext& /*ciphertext*/, std::int64_t /*factor*/) const {
  throw std::invalid_argument(
      name() + " cannot multiply a ciphertext by a clear integer; use BGV, CKKS or Paillier");
}

Bounds Scheme::product_bounds(const Bounds& bounds, std::int64_t factor) const {
  const double size = std::abs(static_cast<double>(factor));
  // Unrounded, so that a ciphertext with no room to spare can still be negated.
  const double growth = size == 1 ? 1 : round_up(size);
  const Bounds product{bounds.value * growth, bounds.noise * growth, bounds.error * growth};
  if (product.load(limits()) > 1) {
    throw CapacityError("the product would outgrow what a ciphertext of this " + name() +
                        " key can hold; use a smaller multiplier, or a key with more room");
  }
  return product;
}

}  // namespace hecache
