// What the areas of hecache._core share.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <cstddef>
#include <deque>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "adapters/gil.hpp"
#include "hecache/base/bytes.hpp"
#include "hecache/base/job.hpp"
#include "hecache/schemes/keys.hpp"

namespace hecache::bindings {

// Schemes and keys come first, since the other areas name them.
void bind_keys(py::module_& module);
void bind_bgv(py::module_& module);
void bind_ckks(py::module_& module);
void bind_paillier(py::module_& module);
void bind_fahe(py::module_& module);
void bind_caches(py::module_& module);
void bind_rache(py::module_& module);
void bind_silca(py::module_& module);
void bind_smuche(py::module_& module);
void bind_columns(py::module_& module);
void bind_evaluation(py::module_& module);
void bind_sql_order(py::module_& module);
void bind_threshold(py::module_& module);
void bind_wire(py::module_& module);
void bind_openfhe(py::module_& module);
void bind_paillier_paper(py::module_& module);
void bind_phe(py::module_& module);
void bind_sql(py::module_& module);
void bind_strings(py::module_& module);

template <class T>
using Array = py::array_t<T, py::array::c_style>;

template <class T>
std::span<const T> view(const Array<T>& array) {
  return {array.data(), static_cast<std::size_t>(array.size())};
}
template <class T>
std::span<T> writable_view(Array<T>& array) {
  return {array.mutable_data(), static_cast<std::size_t>(array.size())};
}

// The contiguous bytes of a Python object, which cannot be resized while this lives.
class ByteView {
 public:
  explicit ByteView(const py::buffer& source) {
    if (PyObject_GetBuffer(source.ptr(), &view_, PyBUF_SIMPLE) != 0) throw py::error_already_set();
  }
  ByteView(const ByteView&) = delete;
  ByteView& operator=(const ByteView&) = delete;
  ~ByteView() { PyBuffer_Release(&view_); }

  [[nodiscard]] Bytes bytes() const {
    return {static_cast<const std::byte*>(view_.buf), static_cast<std::size_t>(view_.len)};
  }

 private:
  Py_buffer view_{};
};

struct ByteViews {
  explicit ByteViews(const std::vector<py::buffer>& sources) {
    for (const py::buffer& each : sources) bytes.push_back(views.emplace_back(each).bytes());
  }

  std::deque<ByteView> views;
  std::vector<Bytes> bytes;
};

inline py::bytes python_bytes(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// A key's own class is not bound, so pybind11 would not see that it is a secret one.
inline py::object python_key(const std::shared_ptr<Key>& key) {
  const auto secret = std::dynamic_pointer_cast<SecretKey>(key);
  return secret ? py::cast(secret) : py::cast(key);
}

// Runs work(job) without the GIL. `control` has `threads`, and is called with the progress.
auto run(const py::object& control, const auto& work) {
  const auto threads = control.attr("threads").cast<std::size_t>();
  WithoutGil released;
  Job job(threads, [&](double fraction) { released.report(control, fraction); });
  return work(job);
}

}  // namespace hecache::bindings
