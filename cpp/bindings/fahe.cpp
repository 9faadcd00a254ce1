#include "hecache/schemes/fahe/fahe.hpp"

#include <memory>

#include "bindings/bindings.hpp"
#include "hecache/schemes/fahe/keys.hpp"

namespace hecache::bindings {

void bind_fahe(py::module_& module) {
  py::classh<fahe::Scheme, Scheme>(module, "Fahe")
      .def(py::init([](unsigned variant, unsigned lambda, unsigned message_bits, unsigned alpha,
                       bool as_published) {
        return std::make_shared<fahe::Scheme>(
            fahe::Parameters{variant, lambda, message_bits, alpha, as_published});
      }))
      .def_property_readonly("gamma", &fahe::Scheme::gamma)
      .def("keygen", [](const std::shared_ptr<const fahe::Scheme>& scheme) {
        const WithoutGil released;
        return std::shared_ptr<SecretKey>(fahe::SecretKey::generate(scheme));
      });
}

}  // namespace hecache::bindings
