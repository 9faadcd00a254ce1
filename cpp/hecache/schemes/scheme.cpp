#include "hecache/schemes/scheme.hpp"

#include <cmath>
#include <stdexcept>

#include "hecache/base/errors.hpp"

namespace hecache {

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
