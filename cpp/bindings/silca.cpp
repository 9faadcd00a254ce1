#include "hecache/caches/silca.hpp"

#include <cstddef>
#include <cstdint>
#include <memory>

#include "bindings/bindings.hpp"
#include "hecache/caches/fstreche.hpp"
#include "hecache/caches/silcaz.hpp"

namespace hecache::bindings {

void bind_silca(py::module_& module) {
  using SharedKey = std::shared_ptr<const Key>;
  using Settings = MaskCache::Settings;

  py::classh<Settings>(module, "MaskSettings").def(py::init<bool, std::size_t, bool>());
  py::classh<Silca, Cache>(module, "Silca").def(py::init<SharedKey, Settings, std::uint64_t>());
  py::classh<SilcaZ, Cache>(module, "SilcaZ")
      .def(py::init<SharedKey, Settings>())
      .def_static("buffer_count", &SilcaZ::buffer_count);
  py::classh<FStreche, Cache>(module, "FStreche")
      .def(py::init(
          [](const SharedKey& key, const Settings& settings, unsigned whole, unsigned fraction) {
            return std::make_unique<FStreche>(key, settings, FStreche::Places{whole, fraction});
          }));
}

}  // namespace hecache::bindings
