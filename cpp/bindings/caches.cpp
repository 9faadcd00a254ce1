#include <memory>

#include "bindings/bindings.hpp"
#include "hecache/caches/zero_pool.hpp"

namespace hecache::bindings {

void bind_caches(py::module_& module) {
  py::classh<Cache, Encrypter>(module, "Cache")
      .def("fill",
           [](Cache& cache, const py::object& control) {
             run(control, [&](Job& job) { cache.fill(job); });
           })
      .def("close", &Cache::close, py::call_guard<WithoutGil>())
      .def("stats", [](const Cache& cache) {
        const CacheStats stats = cache.stats();
        py::dict fields;
        fields["available"] = stats.available;
        fields["cache_bytes"] = stats.bytes;
        fields["hits"] = stats.hits;
        fields["misses"] = stats.misses;
        fields["offline_seconds"] = stats.offline_seconds;
        fields["additions"] = stats.additions;
        fields["multiplications"] = stats.multiplications;
        fields["encryptions"] = stats.encryptions;
        fields["offline_encryptions"] = stats.offline_encryptions;
        return fields;
      });

  py::classh<ZeroPool, Cache>(module, "ZeroPool")
      .def(py::init<std::shared_ptr<const Key>, std::size_t, bool>());
}

}  // namespace hecache::bindings
