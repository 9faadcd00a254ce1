#pragma once

#include <pybind11/pybind11.h>

namespace hecache {

namespace py = pybind11;

// Releases the GIL for its lifetime. Unlike pybind11's guard, it lets the interpreter exit while a
// daemon thread is inside.
class WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil() { acquire(); }

  // Calls progress(fraction) with the GIL. Python runs its signal handlers there, so Ctrl-C comes
  // back as an exception.
  void report(py::handle progress, double fraction);

 private:
  void acquire() noexcept;

  PyThreadState* state_;
};

}  // namespace hecache
