#include <memory>

#include "bindings/bindings.hpp"
#include "hecache/schemes/paillier/experiment.hpp"
#include "hecache/schemes/paillier/keys.hpp"

namespace hecache::bindings {

void bind_paillier(py::module_& module) {
  module.def("paillier_keygen", [](std::size_t bits, unsigned s) -> std::shared_ptr<SecretKey> {
    const WithoutGil released;
    return std::make_shared<paillier::SecretKey>(paillier::Trapdoor::generate(bits, s));
  });

  using paillier::Experiment;
  py::classh<Experiment>(module, "PaillierExperiment")
      .def(py::init([](unsigned algorithm, unsigned segment) {
             return std::make_shared<Experiment>(algorithm, segment);
           }),
           py::arg("algorithm") = 0, py::arg("segment") = 0)
      .def_property_readonly("multiplications",
                             [](const Experiment& self) { return self.multiplications.load(); })
      .def("__enter__",
           [](Experiment& self) {
             self.start();
             return self.shared_from_this();
           })
      .def("__exit__", [](Experiment& self, const py::args&) { self.stop(); });
}

}  // namespace hecache::bindings
