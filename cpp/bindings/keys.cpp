#include "hecache/schemes/keys.hpp"

#include <memory>
#include <optional>

#include "bindings/bindings.hpp"
#include "hecache/schemes/openfhe/interop.hpp"

namespace hecache::bindings {
namespace {

// The largest magnitude in a slot, if each value has to fit one whole.
std::optional<double> slot_limit(const Scheme& scheme) {
  if (openfhe::parameters_of(scheme) == nullptr) return std::nullopt;
  return scheme.limits().value;
}

}  // namespace

void bind_keys(py::module_& module) {
  py::classh<Scheme>(module, "Scheme")
      .def_property_readonly("name", &Scheme::name)
      .def_property_readonly("is_exact", &Scheme::is_exact)
      .def_property_readonly("slots", &Scheme::slots)
      .def_property_readonly("slot_limit", slot_limit)
      .def_property_readonly("sum_memory", &Scheme::sum_memory);

  py::classh<Encrypter>(module, "Encrypter")
      .def_property_readonly("key_id",
                             [](const Encrypter& self) { return to_hex(self.context().key_id); })
      .def_property_readonly("scheme", [](const Encrypter& self) { return self.context().scheme; })
      .def_property_readonly(
          "is_exact", [](const Encrypter& self) { return self.context().scheme->is_exact(); })
      .def_property_readonly(
          "has_whole_slots",
          [](const Encrypter& self) { return slot_limit(*self.context().scheme).has_value(); })
      .def_property_readonly("slots", &Encrypter::slots)
      .def("ciphertext_memory", &Encrypter::ciphertext_memory);

  const py::classh<Key, Encrypter> key(module, "Key");
  py::classh<SecretKey, Key>(module, "SecretKey")
      .def_property_readonly("public_key", &SecretKey::public_key);
}

}  // namespace hecache::bindings
