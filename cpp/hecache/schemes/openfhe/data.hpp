// OpenFHE's objects as plain data. Every polynomial is in OpenFHE's evaluation form, which is also
// what kernels::forward makes: limb i holds the N words of tower i, in OpenFHE's order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "hecache/ring/polynomial.hpp"

namespace hecache::openfhe {

enum class Kind : std::uint8_t { kBgv, kCkks };

// The next two have OpenFHE's numbering. Values that are not listed are refused.
enum class Scaling : std::uint8_t { kFixedManual, kFixedAuto, kFlexibleAuto, kFlexibleAutoExt };
enum class SecretDistribution : std::uint8_t { kUniformTernary = 1 };

struct Parameters {
  Kind kind = Kind::kBgv;
  Scaling scaling = Scaling::kFlexibleAutoExt;
  SecretDistribution secret_distribution = SecretDistribution::kUniformTernary;
  std::size_t ring_size = 0;
  std::vector<std::uint64_t> primes;  // of a fresh ciphertext
  std::vector<std::uint64_t> roots;   // of unity, one for each prime
  // HYBRID key switching's further primes, if they are known. They only count towards security.
  std::vector<std::uint64_t> extra_primes;
  std::uint64_t plaintext_modulus = 0;  // under CKKS, the bits of the scale, as OpenFHE keeps it
  std::uint64_t plaintext_root = 0;     // BGV; 0 for OpenFHE's default
  std::size_t batch_size = 0;           // 0 for every slot
  std::uint64_t noise_scale = 1;        // what errors are multiplied by: t under BGV, else 1
  double standard_deviation = 3.19;
  std::string key_tag;
  // The wire code's own. It is stored with the parameters, but is no part of the key id. It has to
  // be the same whenever one key is imported, whether as a public or as a secret key.
  std::vector<std::byte> opaque;
};

// Each may have more limbs than there are `primes`. Those are dropped.
struct PublicKeyData {
  Polynomial b;  // element 0
  Polynomial a;  // element 1
};
struct SecretKeyData {
  SecretPolynomial s;
};

struct CiphertextData {
  std::vector<Polynomial> elements;  // two or three, with limbs for the first few `primes`
  std::uint32_t level = 0;
  std::uint32_t noise_scale_degree = 1;
  double scaling_factor = 1;
  std::uint64_t scaling_factor_int = 1;
  std::uint32_t slots = 0;  // 0 under BGV
};

}  // namespace hecache::openfhe
