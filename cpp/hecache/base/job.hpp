#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>
#include <thread>

namespace hecache {

// One long call: its threads, its progress, and the way to stop it.
class Job {
 public:
  // Called with the fraction done, about ten times a second, on the thread that made the job. It
  // stops the job by throwing.
  using Observer = std::function<void(double)>;

  explicit Job(std::size_t threads = 1, Observer observer = {});

  [[nodiscard]] std::size_t threads() const { return threads_; }

  // Progress is the work advanced over the work expected, in any one unit.
  void expect(std::size_t work) { expected_ += work; }
  // Safe on any thread, and throws if the job is to stop. Call it every few milliseconds.
  void advance(std::size_t work);

  // Runs task(0) to task(count - 1) in any order, and rethrows the first exception. Threads last
  // only as long as the call, so there is no pool for a fork to break.
  void parallel_for(std::size_t count, const std::function<void(std::size_t)>& task);

 private:
  using Clock = std::chrono::steady_clock;

  std::size_t threads_;
  Observer observer_;
  std::thread::id owner_ = std::this_thread::get_id();
  Clock::time_point last_report_ = Clock::now();
  std::size_t expected_ = 0;
  std::atomic<std::size_t> done_ = 0;
  std::atomic<bool> failed_ = false;
};

}  // namespace hecache
