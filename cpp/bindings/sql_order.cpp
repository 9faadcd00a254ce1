#include <string_view>

#include "bindings/bindings.hpp"
#include "hecache/columns/order_cipher.hpp"
#include "hecache/columns/table_signature.hpp"

namespace hecache::bindings {

void bind_sql_order(py::module_& module) {
  // The GIL stays held, which keeps each cipher to one thread at a time.
  py::classh<OrderCipher>(module, "OrderCipher")
      .def(py::init([](const SecretKey& key, const py::buffer& label) {
        return OrderCipher(key, ByteView(label).bytes());
      }))
      .def("encrypt", [](OrderCipher& self, const py::list& numbers) {
        py::list codes;
        for (const py::handle number : numbers) {
          if (PyErr_CheckSignals() != 0) throw py::error_already_set();
          codes.append(python_bytes(self.encrypt(number.cast<std::string_view>())));
        }
        return codes;
      });
  module.def("table_signature", [](const SecretKey& key, const py::buffer& message) {
    return python_bytes(table_signature(key, ByteView(message).bytes()));
  });
}

}  // namespace hecache::bindings
