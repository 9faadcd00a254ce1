#include "hecache/caches/rache.hpp"

#include <cstddef>
#include <cstdint>
#include <memory>

#include "bindings/bindings.hpp"
#include "hecache/caches/astreche.hpp"

namespace hecache::bindings {
namespace {

template <class T>
void bind_radix_cache(py::module_& module, const char* name) {
  py::classh<T, Cache>(module, name)
      .def(py::init([](const std::shared_ptr<const Key>& key, bool as_published, std::size_t zeros,
                       bool refill, std::uint32_t radix, std::size_t whole, std::size_t fraction,
                       std::size_t copies) {
        const WithoutGil released;
        return std::make_unique<T>(key, PaperCache::Form{as_published, zeros, refill},
                                   RadixCache::Powers{radix, whole, fraction, copies});
      }));
}

}  // namespace

void bind_rache(py::module_& module) {
  bind_radix_cache<Rache>(module, "Rache");
  bind_radix_cache<AStreche>(module, "AStreche");
}

}  // namespace hecache::bindings
