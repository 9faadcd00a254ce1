// Calls from the core into another library's Python module, on any thread.
//
// OpenFHE's module drops the GIL while it computes, so the GIL alone does not keep a fork or the
// interpreter's exit out of a call. Both wait here until no call is under way.
#pragma once

#include <functional>
#include <utility>

#include "adapters/gil.hpp"

namespace hecache::foreign {

// Call this once, as the module loads.
void guard_forks_and_exit();

// Runs `work` with the GIL, whether or not the caller has it. A Python exception becomes Error, as
// does a call once the interpreter is exiting. Never call this under process_mutex().
void call(const std::function<void()>& work);

// The same while no other call is under way, for work that changes the library's global tables.
void call_alone(const std::function<void()>& work);

// A Python object that any thread may free. Make and read it inside a call.
class Handle {
 public:
  Handle() = default;
  explicit Handle(py::object object) : object_(std::move(object)) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle();

  void reset(py::object object) { object_ = std::move(object); }
  [[nodiscard]] const py::object& get() const { return object_; }

 private:
  py::object object_;
};

}  // namespace hecache::foreign
