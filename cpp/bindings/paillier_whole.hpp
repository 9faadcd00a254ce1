// The Paillier objects behind a scheme or a key, for the areas that work on whole plaintexts.
#pragma once

#include <stdexcept>
#include <string>

#include "hecache/schemes/paillier/keys.hpp"

namespace hecache::bindings {

[[noreturn]] inline void throw_not_paillier(const Scheme& scheme) {
  throw std::invalid_argument("this needs a key from he.Paillier().keygen(), not one of " +
                              scheme.name());
}

inline const paillier::Cryptosystem& system_of(const Scheme& scheme) {
  const auto* own = dynamic_cast<const paillier::Scheme*>(&scheme);
  if (own == nullptr) throw_not_paillier(scheme);
  return own->system();
}

inline const paillier::Trapdoor& trapdoor_of(const SecretKey& key) {
  const auto* own = dynamic_cast<const paillier::SecretKey*>(&key);
  if (own == nullptr) throw_not_paillier(*key.context().scheme);
  return own->trapdoor();
}

}  // namespace hecache::bindings
