#include <memory>
#include <vector>

#include "bindings/bindings.hpp"
#include "hecache/schemes/openfhe/interop.hpp"
#include "hecache/schemes/openfhe/keys.hpp"
#include "hecache/wire/openfhe_columns.hpp"
#include "hecache/wire/openfhe_format.hpp"

namespace hecache::bindings {
namespace {

py::object read_key(const py::buffer& context, const py::buffer& data) {
  const ByteView context_bytes(context);
  const ByteView key_bytes(data);
  const auto key = [&] {
    const WithoutGil released;
    return wire::read_openfhe_key(context_bytes.bytes(), key_bytes.bytes());
  }();
  return python_key(key);
}

std::vector<py::bytes> write_store(const Store& store, const py::object& control) {
  const wire::OpenFheWriter format(wire::openfhe_parameters(store.scheme()));
  std::vector<py::bytes> out;
  std::vector<Writer> writers;
  for (const auto& block : store.blocks()) {
    Writer counter;
    format.write(counter, wire::openfhe_ciphertext(*block));
    char* start = PyBytes_AS_STRING(out.emplace_back(nullptr, counter.size()).ptr());
    writers.emplace_back(std::span(reinterpret_cast<std::byte*>(start), counter.size()));
  }
  run(control, [&](Job& job) {
    job.expect(writers.size());
    job.parallel_for(writers.size(), [&](std::size_t i) {
      format.write(writers[i], wire::openfhe_ciphertext(*store.blocks()[i]));
      job.advance(1);
    });
  });
  return out;
}

Store read_store(const Key& key, const std::vector<py::buffer>& data, std::size_t rows,
                 std::size_t per_block, const py::object& control) {
  const ByteViews ciphertexts(data);
  return run(control, [&](Job& job) {
    return wire::read_openfhe_store(key.context(), ciphertexts.bytes, rows, per_block, job);
  });
}

}  // namespace

void bind_openfhe(py::module_& module) {
  module.def("openfhe_is_imported",
             [](const Scheme& scheme) { return openfhe::parameters_of(scheme) != nullptr; });
  module.def("openfhe_is_context", [](const py::buffer& context, const Scheme& scheme) {
    return wire::is_openfhe_context(ByteView(context).bytes(), wire::openfhe_parameters(scheme));
  });
  module.def("openfhe_is_pair", [](const SecretKey& secret, const Key& key) {
    return dynamic_cast<const openfhe::SecretKey&>(secret).opens(
        dynamic_cast<const openfhe::PublicKey&>(key));
  });
  module.def("openfhe_read_key", read_key);
  module.def("openfhe_write_store", write_store);
  module.def("openfhe_read_store", read_store);
}

}  // namespace hecache::bindings
