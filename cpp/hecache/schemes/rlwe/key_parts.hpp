// What our Ring-LWE keys share with those imported from OpenFHE.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include "hecache/base/bytes.hpp"
#include "hecache/kernels/kernels.hpp"
#include "hecache/random/samplers.hpp"
#include "hecache/ring/ring.hpp"

namespace hecache::rlwe {

// out = factor * small, transformed.
inline void transform_small(kernels::Residues out, const SmallPolynomial& small,
                            std::uint64_t factor, const NttTables& tables,
                            kernels::Upcoming upcoming = {}) {
  kernels::lift_small(out, small, tables.modulus().reduce(factor), tables.modulus());
  kernels::forward(out, tables, upcoming);
}

inline SecretPolynomial negate_and_transform(const Ring& ring, const SmallPolynomial& secret) {
  SecretPolynomial out(ring.limbs(), ring.size());
  for (std::size_t i = 0; i < ring.limbs(); ++i) {
    transform_small(out.limb(i), secret, ring.prime(i).value() - 1, ring.tables(i));
  }
  return out;
}

inline void write_public_key(Writer& writer, const Ring& ring, const Polynomial& b,
                             const Polynomial& a) {
  ring.write_polynomial(writer, b, ring.size());
  ring.write_polynomial(writer, a, ring.size());
}

template <typename KeyType, typename SchemeType>
std::shared_ptr<KeyType> read_public_key(const std::shared_ptr<const SchemeType>& scheme,
                                         Reader& reader) {
  const Ring& ring = scheme->ring();
  Polynomial b = ring.read_polynomial(reader, ring.size());
  Polynomial a = ring.read_polynomial(reader, ring.size());
  return std::make_shared<KeyType>(scheme, std::move(b), std::move(a));
}

// A signed byte for each coefficient.
inline SmallPolynomial read_secret(const Ring& ring, Reader& reader) {
  SmallPolynomial secret(ring.size());
  std::ranges::copy(reader.bytes(secret.size()), std::as_writable_bytes(secret.span()).begin());
  require_valid(
      std::ranges::all_of(secret, [](int s) { return static_cast<unsigned>(s + 1) <= 2; }),
      "the secret is not ternary");
  return secret;
}

}  // namespace hecache::rlwe
