#include "bindings/bindings.hpp"
#include "hecache/columns/pack.hpp"
#include "hecache/schemes/bgv/evaluation_key.hpp"

namespace hecache::bindings {

void bind_evaluation(py::module_& module) {
  using bgv::EvaluationKey;
  py::classh<EvaluationKey>(module, "EvaluationKey")
      .def(py::init([](const SecretKey& key, const py::object& control) {
        return run(control, [&](Job& job) { return EvaluationKey::generate(key, job); });
      }))
      .def_property_readonly("key_id",
                             [](const EvaluationKey& key) { return to_hex(key.context().key_id); })
      .def_property_readonly("scheme",
                             [](const EvaluationKey& key) { return key.context().scheme; });

  module.def("pack", [](const Store& sums, const EvaluationKey& key, const py::object& control) {
    return run(control, [&](Job& job) { return pack(sums, key, job); });
  });
}

}  // namespace hecache::bindings
