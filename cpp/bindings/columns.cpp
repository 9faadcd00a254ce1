#include <cstdint>
#include <stdexcept>
#include <tuple>
#include <vector>

#include "bindings/bindings.hpp"
#include "bindings/sums.hpp"
#include "hecache/columns/decrypt.hpp"
#include "hecache/columns/encrypt.hpp"
#include "hecache/columns/fixed_point.hpp"

namespace hecache::bindings {
namespace {

using Integers = Array<std::int64_t>;

void bind_store(py::module_& module) {
  py::classh<Store::Summary>(module, "StoreSummary")
      .def_readonly("ciphertexts", &Store::Summary::ciphertexts)
      .def_readonly("memory", &Store::Summary::memory)
      .def_readonly("widest_shift", &Store::Summary::widest_shift)
      .def_readonly("depth", &Store::Summary::depth)
      .def_readonly("largest_bits", &Store::Summary::largest_bits)
      .def_readonly("load", &Store::Summary::load)
      .def_readonly("error", &Store::Summary::error);

  py::classh<Store>(module, "Store")
      .def("__len__", &Store::size)
      .def_property_readonly("key_id", [](const Store& s) { return to_hex(s.context().key_id); })
      .def_property_readonly("scheme", [](const Store& s) { return s.context().scheme; })
      .def_property_readonly("has_factored", &Store::has_factored)
      .def("summarize", &Store::summarize)
      .def_property_readonly("fraction_bits", fraction_bits)
      .def("block_bounds",
           [](const Store& store) {
             Array<double> table(std::vector<std::size_t>{store.blocks().size(), 2});
             auto out = writable_view(table).begin();
             for (const auto& block : store.blocks()) {
               const BlockBounds bounds = bounds_of(store.scheme(), *block);
               *out++ = bounds.error;
               *out++ = bounds.largest;
             }
             return table;
           })
      .def("block_divisors",
           [](const Store& store) {
             Integers divisors(static_cast<py::ssize_t>(store.blocks().size()));
             auto out = writable_view(divisors).begin();
             for (const auto& block : store.blocks()) {
               *out++ = static_cast<std::int64_t>(divisor_of(*block));
             }
             return divisors;
           })
      .def("block_starts", [](const Store& store) {
        Integers starts(static_cast<py::ssize_t>(store.blocks().size() + 1));
        const auto out = writable_view(starts);
        for (std::size_t i = 0; i < out.size(); ++i) out[i] = store.start(i);
        return starts;
      });

  module.def("gather", [](const std::vector<std::pair<const Store*, py::object>>& sources) {
    if (sources.empty()) throw std::invalid_argument("there is nothing to gather");
    std::vector<Selection> selections;
    std::size_t rows = 0;
    for (const auto& [store, slots] : sources) {
      rows += selections.emplace_back(Selection{store, row_map(slots)}).rows.size;
    }
    Integers slots(static_cast<py::ssize_t>(rows));
    Store store = gather(selections, writable_view(slots));
    return std::pair(std::move(store), std::move(slots));
  });
}

void bind_encryption(py::module_& module) {
  module.def("profile_floats", [](const Array<double>& values, const py::object& control) {
    const auto profile = run(control, [&](Job& job) { return profile_floats(view(values), job); });
    return std::tuple(profile.decimals, profile.has_nan, profile.largest);
  });
  module.def("encrypt_number",
             [](const Encrypter& encrypter, const std::vector<std::int64_t>& digits) {
               const WithoutGil released;
               Job job;
               return encrypt_digits(encrypter, digits, {digits.size(), true}, job);
             });
  module.def("encrypt_digits", [](const Encrypter& encrypter, const Integers& planes, bool packed,
                                  const py::object& control) {
    const Packing packing{static_cast<std::size_t>(planes.shape(0)), packed};
    return run(control,
               [&](Job& job) { return encrypt_digits(encrypter, view(planes), packing, job); });
  });
  module.def(
      "encrypt_integers",
      [](const Encrypter& encrypter, const Integers& values, std::size_t digits, bool packed,
         const py::object& control, std::size_t bits) {
        return run(control, [&](Job& job) {
          return encrypt_integers(encrypter, view(values), {digits, packed, bits}, job);
        });
      },
      py::arg(), py::arg(), py::arg(), py::arg(), py::arg(), py::arg() = 0);
  module.def("encrypt_decimals", [](const Encrypter& encrypter, const Array<double>& values,
                                    unsigned decimals, std::size_t digits, bool packed,
                                    const py::object& control, std::size_t bits) {
    return run(control, [&](Job& job) {
      return encrypt_decimals(encrypter, view(values), decimals, {digits, packed, bits}, job);
    });
  });
  module.def("encrypt_real", [](const Encrypter& encrypter, double value) {
    const WithoutGil released;
    Job job;
    return encrypt_reals(encrypter, {{&value, 1}, {}, {}, {}}, true, job);
  });
  module.def(
      "encrypt_reals", [](const Encrypter& encrypter, const Array<double>& lowest,
                          const Integers& planes, const Array<double>& remainders,
                          const Array<double>& errors, bool packed, const py::object& control) {
        const Reals reals{view(lowest), view(planes), view(remainders), view(errors)};
        return run(control, [&](Job& job) { return encrypt_reals(encrypter, reals, packed, job); });
      });
  module.def("encrypt_integer_slots", [](const Encrypter& encrypter, const Integers& values,
                                         double bound, bool packed, const py::object& control) {
    const Slots all{{view(values), bound}, encrypter.context().scheme->is_exact() ? 0U : 1U};
    return run(control, [&](Job& job) { return encrypt_slots(encrypter, all, packed, job); });
  });
  module.def("encrypt_real_slots", [](const Encrypter& encrypter, const Array<double>& values,
                                      double bound, std::uint64_t divisor, double error,
                                      bool packed, const py::object& control) {
    const Slots all{{view(values), bound}, divisor, error};
    return run(control, [&](Job& job) { return encrypt_slots(encrypter, all, packed, job); });
  });
  module.def("decrypt_planes",
             [](const SecretKey& key, const Store& store, const py::object& control) {
               Integers planes(std::vector{plane_count(store), store.size()});
               const auto out = writable_view(planes);
               run(control, [&](Job& job) { decrypt_planes(key, store, out, job); });
               return planes;
             });
}

}  // namespace

void bind_columns(py::module_& module) {
  bind_store(module);
  bind_encryption(module);
  bind_sums(module);
}

}  // namespace hecache::bindings
