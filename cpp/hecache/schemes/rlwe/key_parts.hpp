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

// The transforms hold more values than there are registers, so they leave secrets on the stack.
// Their caller calls this once it is done with them.
void wipe_kernel_frames();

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

// t*e - a*s, where `negated` is -s. All but the error are transformed.
inline Polynomial encrypt_error(const Ring& ring, std::uint64_t t, const SecretPolynomial& negated,
                                const SmallPolynomial& error, const Polynomial& a) {
  Polynomial b(ring.limbs(), ring.size());
  for (std::size_t i = 0; i < ring.limbs(); ++i) {
    transform_small(b.limb(i), error, t, ring.tables(i));
    kernels::multiply_add(b.limb(i), a.limb(i), negated.limb(i), ring.prime(i));
  }
  wipe_kernel_frames();
  return b;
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

// Whether b + a*s is t times a small error, as in the halves of one pair. `negated` is -s. The
// error gives s away, so no branch depends on it.
inline bool is_pair(const Ring& ring, std::uint64_t t, const Polynomial& b, const Polynomial& a,
                    const SecretPolynomial& negated) {
  constexpr std::int64_t kLargestError = 127;  // 39 standard deviations
  SecretBuffer<std::uint64_t> residues(ring.size());
  SecretBuffer<std::int64_t> error(ring.size());
  SecretBuffer<std::int64_t> first(ring.size());
  std::int64_t signs = 0;
  std::int64_t differences = 0;
  for (std::size_t i = 0; i < ring.limbs(); ++i) {
    const Modulus& q = ring.prime(i);
    kernels::multiply(residues, a.limb(i), negated.limb(i), q);
    kernels::subtract(residues, b.limb(i), residues, q);
    kernels::inverse(residues, ring.tables(i));
    const std::uint64_t inverse = q.inverse(q.reduce(t));
    for (std::uint64_t& each : residues.span()) each = q.multiply(each, inverse);
    kernels::center(error, residues, q);
    for (std::size_t k = 0; k < ring.size(); ++k) {
      if (i == 0) first[k] = error[k];
      signs |= (kLargestError - error[k]) | (kLargestError + error[k]);
      differences |= error[k] - first[k];
    }
  }
  return signs >= 0 && differences == 0;
}

inline void require_pair(bool matches) {
  require_valid(matches, "the secret key does not match its public key");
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
