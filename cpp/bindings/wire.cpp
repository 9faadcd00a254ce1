#include <memory>
#include <optional>
#include <vector>

#include "bindings/bindings.hpp"
#include "hecache/base/memory.hpp"
#include "hecache/threshold/files.hpp"
#include "hecache/wire/column_format.hpp"
#include "hecache/wire/envelope.hpp"
#include "hecache/wire/key_format.hpp"

namespace hecache::bindings {
namespace {

std::optional<Bytes> bytes_of(const std::optional<py::bytes>& passphrase) {
  if (!passphrase) return std::nullopt;
  return std::as_bytes(std::span<const char>(std::string_view(*passphrase)));
}

// A bytearray, because the caller can wipe one.
template <class T, SecretBuffer<std::byte> (*kWrite)(const T&, std::optional<Bytes>)>
py::bytearray write_key(const T& key, const std::optional<py::bytes>& passphrase) {
  const auto secret = bytes_of(passphrase);
  const auto data = [&] {
    const WithoutGil released;
    return kWrite(key, secret);
  }();
  return {reinterpret_cast<const char*>(data.data()), data.size()};
}

py::object read_any_key(const py::buffer& data, const std::optional<py::bytes>& passphrase) {
  const ByteView source(data);
  const auto secret = bytes_of(passphrase);
  const auto file = [&] {
    const WithoutGil released;
    return threshold::read_file(source.bytes(), secret);
  }();
  if (file.index() != 0) return py::cast(file);
  const auto key = std::get<0>(file);
  const auto as_secret = std::dynamic_pointer_cast<SecretKey>(key);
  return as_secret ? py::cast(as_secret) : py::cast(key);
}

py::bytes write_evaluation_key(const bgv::EvaluationKey& key) {
  Writer counter;
  wire::write_evaluation_key(counter, key);
  py::bytes out(nullptr, counter.size());
  Writer writer({reinterpret_cast<std::byte*>(PyBytes_AS_STRING(out.ptr())), counter.size()});
  {
    const WithoutGil released;
    wire::write_evaluation_key(writer, key);
  }
  return out;
}

std::shared_ptr<bgv::EvaluationKey> read_evaluation_key(const py::buffer& data) {
  const ByteView source(data);
  const WithoutGil released;
  return wire::read_evaluation_key(source.bytes());
}

py::bytes write_column(const py::buffer& layout, const std::vector<const Store*>& stores,
                       std::uint16_t version) {
  const ByteView source(layout);
  Writer counter;
  wire::write_column(counter, source.bytes(), stores, version);
  py::bytes out(nullptr, counter.size());
  Writer writer({reinterpret_cast<std::byte*>(PyBytes_AS_STRING(out.ptr())), counter.size()});
  memory::prefer_huge_pages(PyBytes_AS_STRING(out.ptr()), counter.size());
  {
    const WithoutGil released;
    wire::write_column(writer, source.bytes(), stores, version);
  }
  return out;
}

py::tuple read_column(const py::buffer& data) {
  const ByteView source(data);
  wire::Column column = [&] {
    const WithoutGil released;
    return wire::read_column(source.bytes());
  }();
  const py::bytes layout(reinterpret_cast<const char*>(column.layout.data()), column.layout.size());
  return py::make_tuple(layout, std::move(column.stores));
}

// Takes the last bytes out of the list. If nothing else holds them, they grow with no copy.
py::bytes pop_and_extend(const py::list& parts, const py::bytes& tail) {
  PyObject* whole = py::bytes(parts.attr("pop")()).release().ptr();
  PyBytes_Concat(&whole, tail.ptr());
  if (whole == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::bytes>(whole);
}

py::bytes checksum(const py::buffer& data) {
  const ByteView source(data);
  const auto tag = [&] {
    const WithoutGil released;
    return wire::checksum(source.bytes());
  }();
  return {reinterpret_cast<const char*>(tag.data()), tag.size()};
}

}  // namespace

void bind_wire(py::module_& module) {
  module.def("write_key", write_key<Key, wire::write_key>);
  module.def("write_key", write_key<threshold::Share, threshold::write_file>);
  // A copy, since another thread may move the ceremony on once the GIL is released.
  module.def("write_key", [](const threshold::Party& party, const std::optional<py::bytes>& lock) {
    return write_key<threshold::Party, threshold::write_file>(threshold::Party(party), lock);
  });
  module.def("read_key", read_any_key);
  module.def("write_evaluation_key", write_evaluation_key);
  module.def("read_evaluation_key", read_evaluation_key);
  module.def("write_column", write_column, py::arg("layout"), py::arg("stores"),
             py::arg("version") = 1);
  module.def("read_column", read_column);
  module.def("pop_and_extend", pop_and_extend);
  module.def("checksum", checksum);
}

}  // namespace hecache::bindings
