#include "hecache/schemes/bgv/bgv.hpp"

#include <cstdint>
#include <memory>
#include <vector>

#include "bindings/bindings.hpp"
#include "hecache/schemes/rlwe/keys.hpp"

namespace hecache::bindings {

void bind_bgv(py::module_& module) {
  py::classh<rlwe::Scheme, Scheme>(module, "RingScheme")
      .def_property_readonly("ring_size", [](const rlwe::Scheme& s) { return s.ring().size(); })
      .def_property_readonly("primes",
                             [](const rlwe::Scheme& scheme) {
                               const auto primes = scheme.ring().primes();
                               return std::vector(primes.begin(), primes.end());
                             })
      .def("keygen", [](const std::shared_ptr<const rlwe::Scheme>& scheme) {
        return std::shared_ptr<SecretKey>(rlwe::SecretKey::generate(scheme));
      });

  py::classh<bgv::Scheme, rlwe::Scheme>(module, "Bgv")
      .def(py::init([](std::size_t size, const std::vector<unsigned>& bits, std::uint64_t t) {
        return std::make_shared<bgv::Scheme>(Ring::with_bits(size, bits), t);
      }))
      .def_property_readonly("plaintext_modulus", &bgv::Scheme::plaintext_modulus);
}

}  // namespace hecache::bindings
