#include "adapters/gil.hpp"

#include <unistd.h>

#include <exception>
#include <functional>

namespace hecache {
namespace {

// Once the interpreter is exiting, Python ends a thread that asks for the GIL by unwinding it,
// which would abort the process. Such a thread waits here for the exit instead. This needs a frame
// of its own, which is not noexcept.
[[gnu::noinline]] void call_or_park(const std::function<void()>& python_call) {
  struct Parking {
    bool unwound = true;
    ~Parking() {
      while (unwound) pause();
    }
  } parking;
  python_call();
  parking.unwound = false;
}

}  // namespace

void WithoutGil::acquire() noexcept {
  call_or_park([this] { PyEval_RestoreThread(state_); });
}

void WithoutGil::report(py::handle progress, double fraction) {
  acquire();
  PyObject* result = nullptr;
  call_or_park([&] { result = PyObject_CallFunction(progress.ptr(), "d", fraction); });
  const auto failure =
      result != nullptr ? nullptr : std::make_exception_ptr(py::error_already_set());
  Py_XDECREF(result);
  state_ = PyEval_SaveThread();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace hecache
