// Paillier keys and one-value ciphertexts as Python integers.
#include <memory>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "bindings/bindings.hpp"
#include "bindings/integer.hpp"
#include "bindings/paillier_whole.hpp"
#include "hecache/bigint/random.hpp"
#include "hecache/columns/store.hpp"

namespace hecache::bindings {
namespace {

std::shared_ptr<Key> public_key(const py::int_& n) {
  auto system = std::make_shared<const paillier::Cryptosystem>(to_integer(n), 1);
  return std::make_shared<paillier::PublicKey>(
      std::make_shared<paillier::Scheme>(std::move(system)));
}

std::shared_ptr<SecretKey> secret_key(const py::int_& p, const py::int_& q) {
  const Integer first = to_integer(p);
  const Integer second = to_integer(q);
  const WithoutGil released;
  return std::make_shared<paillier::SecretKey>(paillier::Trapdoor(first, second, 1));
}

// Each part's residue, shift and bound; or nothing, if a plaintext holds other slots too.
std::optional<std::vector<std::tuple<py::object, unsigned, double>>> bare_parts(const Store& store,
                                                                                std::int64_t slot) {
  system_of(store.scheme());
  std::vector<std::tuple<py::object, unsigned, double>> parts;
  for (const auto& [ciphertext, shift] : store.blocks()[store.block_of(slot, 0)]->parts) {
    const paillier::Ciphertext& own = paillier::cast(std::as_const(*ciphertext));
    if (!own.is_bare()) return std::nullopt;
    parts.emplace_back(to_python(own.residue), shift, own.bounds.value);
  }
  return parts;
}

// The product of the powers, and of a new encryption of zero if `fresh`.
py::object combine(const Scheme& scheme, const std::vector<std::pair<py::int_, py::int_>>& powers,
                   bool fresh) {
  const auto& system = system_of(scheme);
  std::vector<std::pair<Integer, Integer>> own;
  own.reserve(powers.size());
  for (const auto& [base, exponent] : powers) {
    own.emplace_back(to_integer(base), to_integer(exponent));
  }
  return to_python([&] {
    const WithoutGil released;
    // The textbook r^n, since each unpickled number would otherwise build a table of its own.
    Generator generator;
    Integer product =
        fresh ? system.power(random_below(generator, system.n()), system.plaintext_modulus())
              : Integer(1);
    for (const auto& [base, exponent] : own) {
      product = system.multiply(product, system.power(base, exponent));
    }
    return product;
  }());
}

py::object decrypt(const SecretKey& key, const py::int_& residue) {
  const Integer ciphertext = to_integer(residue);
  return to_python([&] {
    const WithoutGil released;
    return trapdoor_of(key).decrypt_signed(ciphertext);
  }());
}

}  // namespace

void bind_phe(py::module_& module) {
  module.def("paillier_public_key", public_key);
  module.def("paillier_secret_key", secret_key);
  module.def("paillier_modulus", [](const Scheme& scheme) {
    return py::make_tuple(to_python(system_of(scheme).n()), system_of(scheme).s());
  });
  module.def("paillier_factors", [](const SecretKey& key) {
    return py::make_tuple(to_python(trapdoor_of(key).p()), to_python(trapdoor_of(key).q()));
  });
  module.def("paillier_is_ciphertext", [](const Scheme& scheme, const py::int_& residue) {
    return system_of(scheme).is_ciphertext(to_integer(residue));
  });
  module.def("paillier_bare_parts", bare_parts);
  module.def("paillier_combine", combine);
  module.def("paillier_decrypt", decrypt);
}

}  // namespace hecache::bindings
