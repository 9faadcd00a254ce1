#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <thread>

namespace hecache {

// A background thread that repeats one short step while there is work. It is stopped before the
// process exits, and a forked child, which inherits no thread, gets a new one when it needs it.
// Call none of these under process_mutex().
class RefillWorker {
 public:
  // `step` returns false if there was nothing to do.
  explicit RefillWorker(std::function<bool()> step);
  RefillWorker(const RefillWorker&) = delete;
  RefillWorker& operator=(const RefillWorker&) = delete;
  ~RefillWorker() { stop(); }

  // Says that there may be work, and starts the thread if this process has none.
  void wake();
  // Waits for the current step. Later calls to `wake` do nothing.
  void stop() noexcept;

  // Replaces the plain join of every worker. It is for a host with a lock of its own that a step
  // may need, such as Python's: `join` gives that lock up while it waits.
  static void join_with(void (*join)(std::thread&)) noexcept;

 private:
  static void stop_all() noexcept;
  void start();
  void run();
  std::unique_ptr<std::thread> retire() noexcept;

  std::function<bool()> step_;
  std::atomic<std::uint32_t> wakes_ = 0;
  std::atomic<bool> stopped_ = false;
  std::atomic<std::uint64_t> started_in_ = 0;  // the process that `thread_` belongs to
  std::unique_ptr<std::thread> thread_;        // under process_mutex()
};

}  // namespace hecache
