#include "hecache/schemes/rlwe/scheme.hpp"

#include <array>
#include <bit>
#include <cmath>
#include <stdexcept>
#include <string>
#include <utility>

namespace hecache::rlwe {

unsigned secure_modulus_bits(std::size_t ring_size) {
  constexpr std::array kBits = {26U, 53U, 106U, 214U, 430U, 868U};
  return kBits.at(static_cast<std::size_t>(std::countr_zero(ring_size / Ring::kMinSize)));
}

Scheme::Scheme(std::shared_ptr<const Ring> ring, std::uint64_t error_factor)
    : ring_(std::move(ring)), error_factor_(error_factor) {
  const unsigned limit = secure_modulus_bits(ring_->size());
  if (ring_->modulus() > std::ldexp(1.0, static_cast<int>(limit))) {
    throw std::invalid_argument("a modulus of this size is below 128-bit security at ring size " +
                                std::to_string(ring_->size()) + ", where the limit is " +
                                std::to_string(limit) + " bits; use a larger ring or fewer bits");
  }
}

void Scheme::add_polynomials(Ciphertext& sum, const Ciphertext& other) const {
  Polynomial scratch;
  const Polynomial& mask = other.mask(ring(), scratch);
  sum.expand_seed(ring());
  ring().add(sum.c0, other.c0);
  ring().add(sum.c1, mask);
}

void Scheme::write_polynomials(Writer& writer, const Ciphertext& ciphertext,
                               std::size_t width) const {
  writer.put<std::uint8_t>(ciphertext.seed ? 1 : 0);
  ring().write_polynomial(writer, ciphertext.c0, width);
  if (ciphertext.seed) {
    writer.put<Seed>(*ciphertext.seed);
  } else {
    ring().write_polynomial(writer, ciphertext.c1, ring().size());
  }
}

void Scheme::read_polynomials(Reader& reader, Ciphertext& ciphertext, std::size_t width) const {
  const auto seeded = reader.get<std::uint8_t>();
  require_valid(seeded <= 1, "a ciphertext is of an unknown form");
  ciphertext.c0 = ring().read_polynomial(reader, width);
  if (seeded == 1) {
    ciphertext.seed = reader.get<Seed>();
  } else {
    ciphertext.c1 = ring().read_polynomial(reader, ring().size());
  }
}

}  // namespace hecache::rlwe
