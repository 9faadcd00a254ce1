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

// What write(Writer&) produces, which is written in place and without the GIL.
py::bytes written_bytes(const auto& write) {
  Writer counter;
  write(counter);
  // The allocation has a little spare room, so that pop_and_extend need not move large bytes.
  const std::size_t capacity = counter.size() + counter.size() / 256;
  py::bytes out(nullptr, capacity);
  auto* start = reinterpret_cast<std::byte*>(PyBytes_AS_STRING(out.ptr()));
  memory::prefer_huge_pages(start, capacity);
  Py_SET_SIZE(reinterpret_cast<PyVarObject*>(out.ptr()), static_cast<Py_ssize_t>(counter.size()));
  start[counter.size()] = std::byte{0};  // Python's bytes end in one
  Writer writer({start, counter.size()});
  {
    const WithoutGil released;
    write(writer);
  }
  return out;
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
  return python_key(std::get<0>(file));
}

py::bytes write_evaluation_key(const bgv::EvaluationKey& key) {
  return written_bytes([&](Writer& writer) { wire::write_evaluation_key(writer, key); });
}

std::shared_ptr<bgv::EvaluationKey> read_evaluation_key(const py::buffer& data) {
  const ByteView source(data);
  const WithoutGil released;
  return wire::read_evaluation_key(source.bytes());
}

py::bytes write_column(const py::buffer& layout, const std::vector<const Store*>& stores,
                       std::uint16_t version) {
  const ByteView source(layout);
  return written_bytes(
      [&](Writer& writer) { wire::write_column(writer, source.bytes(), stores, version); });
}

py::tuple read_column(const py::buffer& data) {
  const ByteView source(data);
  wire::Column column = [&] {
    const WithoutGil released;
    return wire::read_column(source.bytes());
  }();
  return py::make_tuple(python_bytes(column.layout), std::move(column.stores));
}

py::bytes write_envelope(std::uint8_t kind, std::uint16_t version, const py::buffer& key_id,
                         const std::vector<Array<std::uint8_t>>& pieces) {
  const wire::Header header{static_cast<wire::Kind>(kind), SchemeTag::kNone,
                            Reader(ByteView(key_id).bytes()).get<KeyId>(), version};
  return written_bytes([&](Writer& writer) {
    wire::write_envelope(writer, header, [&](Writer& body) {
      for (const auto& piece : pieces) body.bytes(std::as_bytes(view(piece)));
    });
  });
}

// The kind, the version, the scheme tag, the key id, and where the body starts and ends.
py::tuple open_envelope(const py::buffer& data) {
  const ByteView source(data);
  const auto [header, body] = [&] {
    const WithoutGil released;
    return wire::open_envelope(source.bytes());
  }();
  const auto start = static_cast<std::size_t>(body.data() - source.bytes().data());
  return py::make_tuple(static_cast<unsigned>(header.kind), header.version,
                        static_cast<unsigned>(header.scheme), python_bytes(header.key_id), start,
                        start + body.size());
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
  return python_bytes(tag);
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
  module.def("write_envelope", write_envelope);
  module.def("open_envelope", open_envelope);
  module.def("pop_and_extend", pop_and_extend);
  module.def("checksum", checksum);
}

}  // namespace hecache::bindings
