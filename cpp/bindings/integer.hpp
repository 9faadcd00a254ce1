// Python's integers to and from the core's.
#pragma once

#include "bindings/bindings.hpp"
#include "hecache/bigint/integer.hpp"

namespace hecache::bindings {

inline Integer to_integer(const py::int_& value) {
  const auto size = (value.attr("bit_length")().cast<std::size_t>() + 7) / 8;
  const ByteView bytes(value.attr("__abs__")().attr("to_bytes")(size, "little"));
  const Integer magnitude = Integer::from_bytes(bytes.bytes());
  return value < py::int_(0) ? -magnitude : magnitude;
}

inline py::object to_python(const Integer& value) {
  const std::size_t size = (value.bits() + 7) / 8;
  const py::bytearray bytes(nullptr, size);
  value.to_bytes({reinterpret_cast<std::byte*>(PyByteArray_AsString(bytes.ptr())), size});
  const py::object magnitude = py::type::of(py::int_()).attr("from_bytes")(bytes, "little");
  return value.sign() < 0 ? -magnitude : magnitude;
}

}  // namespace hecache::bindings
