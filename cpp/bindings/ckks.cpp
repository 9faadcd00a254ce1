#include "hecache/schemes/ckks/ckks.hpp"

#include <memory>
#include <vector>

#include "bindings/bindings.hpp"

namespace hecache::bindings {

void bind_ckks(py::module_& module) {
  py::classh<ckks::Scheme, rlwe::Scheme>(module, "Ckks")
      .def(py::init([](std::size_t size, const std::vector<unsigned>& bits, unsigned scale_bits) {
        return std::make_shared<ckks::Scheme>(Ring::with_bits(size, bits), scale_bits);
      }))
      .def_property_readonly("scale_bits", &ckks::Scheme::scale_bits);
}

}  // namespace hecache::bindings
