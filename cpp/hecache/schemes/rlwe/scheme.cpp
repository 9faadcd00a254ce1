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

std::uint8_t form_of_mask(const Ciphertext& ciphertext) {
  if (ciphertext.seed) return kSeededMask;
  return ciphertext.seeds.empty() ? kWholeMask : kSumOfSeeds;
}

void Scheme::write_mask(Writer& writer, const Ciphertext& ciphertext) const {
  if (ciphertext.seed) {
    writer.put<Seed>(*ciphertext.seed);
  } else if (ciphertext.seeds.empty()) {
    ring().write_polynomial(writer, ciphertext.c1, ring().size());
  } else {
    writer.put<std::uint8_t>(static_cast<std::uint8_t>(ciphertext.seeds.size()));
    for (const auto& [seed, weight] : ciphertext.seeds) {
      writer.put<Seed>(seed);
      writer.put<std::int64_t>(weight);
    }
  }
}

void Scheme::read_mask(Reader& reader, Ciphertext& ciphertext, std::uint8_t form) const {
  require_valid(form <= kSumOfSeeds, "a ciphertext is of an unknown form");
  if (form == kSeededMask) {
    ciphertext.seed = reader.get<Seed>();
  } else if (form == kWholeMask) {
    ciphertext.c1 = ring().read_polynomial(reader, ring().size());
  } else {
    for (auto left = reader.get<std::uint8_t>(); left > 0; --left) {
      ciphertext.seeds.push_back({reader.get<Seed>(), reader.get<std::int64_t>()});
    }
    require_valid(!ciphertext.seeds.empty(), "a ciphertext has no seed");
  }
}

}  // namespace hecache::rlwe
