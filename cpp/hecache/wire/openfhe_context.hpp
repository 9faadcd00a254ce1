// OpenFHE's CryptoContext, which stands alone or opens every key and ciphertext.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "hecache/schemes/openfhe/data.hpp"
#include "hecache/wire/openfhe_archive.hpp"

namespace hecache::wire::cereal {

struct Limb {
  std::uint32_t ring_size = 0;
  std::uint64_t prime = 0;
  std::uint64_t root = 0;

  bool operator==(const Limb&) const = default;
};

// Reads pointers to ring parameters, each of which may refer to an earlier one.
class Rings {
 public:
  explicit Rings(Archive& archive) : archive_(archive) {}

  Limb limb();
  std::vector<Limb> tower();

 private:
  Archive& archive_;
  std::map<std::uint32_t, Limb> limbs_;
  std::map<std::uint32_t, std::vector<Limb>> towers_;
};

constexpr std::size_t kMaxLimbs = 64;

// In a key or a ciphertext, the number of the context's tower. Its limbs follow, then the encoding
// and the scheme.
constexpr std::uint32_t kTowerNumber = 4;

// Refuses, by name, a context whose encryption differs from ours. `opaque` receives the context as
// a ciphertext holds it. Its enabled features are set to the usual ones there, so that equal
// contexts have equal bytes.
openfhe::Parameters read_context(Archive& archive, Rings& rings);

}  // namespace hecache::wire::cereal
