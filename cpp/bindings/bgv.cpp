#include "hecache/schemes/bgv/bgv.hpp"

#include <cstdint>
#include <memory>
#include <vector>

#include "bindings/bindings.hpp"
#include "hecache/kernels/kernels.hpp"
#include "hecache/random/generator.hpp"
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
      // The steps that no encryption can avoid, for the benchmarks to time alone.
      .def("repeat_transform",
           [](const rlwe::Scheme& scheme, std::size_t count) {
             Polynomial values = scheme.ring().zero(scheme.ring().size());
             while (count-- > 0) kernels::forward(values.limb(0), scheme.ring().tables(0));
           })
      .def_static("draw_kibibytes",
                  [](std::size_t count) {
                    Generator generator;
                    Buffer<std::byte> bytes(4096);
                    for (std::size_t i = 0; i < count; i += 4) generator.fill_bytes(bytes);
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
