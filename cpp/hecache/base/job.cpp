#include "hecache/base/job.hpp"

#include <algorithm>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace hecache {
namespace {

constexpr std::chrono::milliseconds kReportInterval{100};

// Unwinds a task after another has failed; the caller sees the first failure.
struct Abandoned : std::exception {};

}  // namespace

Job::Job(std::size_t threads, Observer observer)
    : threads_(std::max<std::size_t>(threads, 1)), observer_(std::move(observer)) {}

void Job::advance(std::size_t work) {
  if (failed_) throw Abandoned();
  const std::size_t done = done_.fetch_add(work, std::memory_order_relaxed) + work;
  if (!observer_ || std::this_thread::get_id() != owner_) return;
  if (Clock::now() - last_report_ < kReportInterval) return;
  observer_(static_cast<double>(done) / static_cast<double>(std::max({expected_, done, 1UL})));
  last_report_ = Clock::now();
}

void Job::parallel_for(std::size_t count, const std::function<void(std::size_t)>& task) {
  std::exception_ptr failure;
  const auto guarded = [&](const auto& step) {
    try {
      step();
    } catch (...) {
      if (!failed_.exchange(true)) failure = std::current_exception();
    }
  };
  std::atomic<std::size_t> next = 0;
  const auto run_tasks = [&] {
    for (std::size_t i = next++; i < count && !failed_; i = next++) task(i);
  };

  std::mutex mutex;
  std::condition_variable helper_finished;
  std::size_t finished = 0;
  // Apple's libc++ long had no std::jthread. Nothing below throws before these are joined.
  std::vector<std::thread> helpers;
  helpers.reserve(std::min(threads_, count));
  try {
    while (helpers.size() + 1 < std::min(threads_, count)) {
      helpers.emplace_back([&] {
        guarded(run_tasks);
        const std::scoped_lock lock(mutex);
        ++finished;
        helper_finished.notify_one();
      });
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // The system has no more threads or memory to give; those that started share the work.
  }

  guarded(run_tasks);
  const auto all_finished = [&] {
    std::unique_lock lock(mutex);
    return helper_finished.wait_for(lock, kReportInterval,
                                    [&] { return finished == helpers.size(); });
  };
  while (!all_finished()) guarded([&] { advance(0); });
  for (std::thread& helper : helpers) helper.join();
  failed_ = false;
  if (failure) std::rethrow_exception(failure);
}

}  // namespace hecache
