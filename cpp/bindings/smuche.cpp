#include "hecache/caches/smuche.hpp"

#include <cstddef>
#include <cstdint>
#include <memory>

#include "bindings/bindings.hpp"

namespace hecache::bindings {

void bind_smuche(py::module_& module) {
  py::classh<Smuche, Cache>(module, "Smuche")
      .def(py::init([](const std::shared_ptr<const Key>& key, bool as_published, std::size_t zeros,
                       bool refill, std::int64_t radix, std::size_t precision) {
        return std::make_unique<Smuche>(key, PaperCache::Form{as_published, zeros, refill}, radix,
                                        precision);
      }));
}

}  // namespace hecache::bindings
