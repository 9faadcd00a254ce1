#include "adapters/openfhe/calls.hpp"

#include <atomic>
#include <exception>
#include <future>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <thread>

#include "hecache/base/errors.hpp"
#include "hecache/caches/refill_worker.hpp"

namespace hecache::foreign {
namespace {

// A shared mutex that lets no new reader past a waiting writer, and that a forked child can reset.
// Wait for it only without the GIL.
class Gate {
 public:
  void lock_shared() {
    for (++readers_; locked_; ++readers_) {
      unlock_shared();
      locked_.wait(true);
    }
  }
  void unlock_shared() {
    if (--readers_ == 0) readers_.notify_all();
  }
  void lock() {
    while (locked_.exchange(true)) locked_.wait(true);
    for (int readers = readers_; readers != 0; readers = readers_) readers_.wait(readers);
  }
  void unlock() {
    locked_ = false;
    locked_.notify_all();
  }
  void reset() {
    readers_ = 0;
    locked_ = false;
  }

 private:
  std::atomic<int> readers_ = 0;
  std::atomic<bool> locked_ = false;
};

constinit Gate gate;
constinit std::atomic<bool> exiting = false;
// OpenFHE keeps a generator and a team of OpenMP threads for each thread. The thread that survives
// a fork has a copy of its parent's generator, and would wait for ever for a team that is gone.
constinit thread_local bool survived_fork = false;

bool holds_gil() {
  const PyThreadState* running = py::detail::get_thread_state_unchecked();
  return running != nullptr && running == PyGILState_GetThisThreadState();
}

void without_gil(const std::function<void()>& work) {
  std::optional<WithoutGil> released;
  if (holds_gil()) released.emplace();
  work();
}

// The GIL, with garbage collection put off. A collection could free a cache on that cache's own
// refill thread, or wait for such a thread while the gate waits for this one.
class Interpreter {
 public:
  Interpreter() : state_(PyGILState_Ensure()) {
    if (users++ == 0) was_collecting = PyGC_Disable() != 0;
  }
  Interpreter(const Interpreter&) = delete;
  Interpreter& operator=(const Interpreter&) = delete;
  ~Interpreter() {
    if (--users == 0 && was_collecting) PyGC_Enable();
    PyGILState_Release(state_);
  }

 private:
  // Under the GIL.
  static inline int users = 0;
  static inline bool was_collecting = false;

  PyGILState_STATE state_;
};

void run_here(const std::function<void()>& work) {
  if (exiting) {
    throw Error("Python is exiting, so OpenFHE cannot be called; finish the work before the exit");
  }
  const Interpreter interpreter;
  try {
    work();
  } catch (const py::error_already_set& problem) {
    throw Error(std::string("OpenFHE failed: ") + problem.what());
  }
}

void run_on_new_thread(const std::function<void()>& work) {
  std::async(std::launch::async, [&] { run_here(work); }).get();
}

}  // namespace

void call(const std::function<void()>& work) {
  without_gil([&] {
    const std::shared_lock lock(gate);
    (survived_fork ? run_on_new_thread : run_here)(work);
  });
}

// A new thread has a new generator even in a process that was forked before this module loaded.
void call_alone(const std::function<void()>& work) {
  without_gil([&] {
    const std::scoped_lock lock(gate);
    run_on_new_thread(work);
  });
}

Handle::~Handle() {
  if (!object_ || holds_gil()) return;
  const py::handle object = object_.release();
  const std::shared_lock lock(gate);
  if (exiting) return;
  const Interpreter interpreter;
  object.dec_ref();
}

void guard_forks_and_exit() {
  // Python frees a cache with the GIL, which the cache's refill thread may be waiting for.
  RefillWorker::join_with([](std::thread& thread) {
    if (exiting) {
      thread.join();
    } else {
      without_gil([&] { thread.join(); });
    }
  });
  py::module_::import("os").attr("register_at_fork")(
      py::arg("before") = py::cpp_function([] { gate.lock(); }, py::call_guard<WithoutGil>()),
      py::arg("after_in_parent") = py::cpp_function([] { gate.unlock(); }),
      py::arg("after_in_child") = py::cpp_function([] {
        gate.reset();
        survived_fork = true;
      }));
  py::module_::import("atexit").attr("register")(py::cpp_function([] {
    const WithoutGil released;
    const std::scoped_lock lock(gate);
    exiting = true;
  }));
}

}  // namespace hecache::foreign
