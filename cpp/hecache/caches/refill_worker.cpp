#include "hecache/caches/refill_worker.hpp"

#include <cstdlib>
#include <exception>
#include <mutex>
#include <set>
#include <system_error>
#include <tuple>
#include <utility>

#include "hecache/base/fork.hpp"

namespace hecache {
namespace {

// Under process_mutex(). Never destroyed, since a worker may be the last thing that is.
std::set<RefillWorker*>& running = *new std::set<RefillWorker*>;
constinit bool exit_handler_set = false;
constinit std::atomic<void (*)(std::thread&)> joiner{[](std::thread& thread) { thread.join(); }};

}  // namespace

RefillWorker::RefillWorker(std::function<bool()> step) : step_(std::move(step)) {}

void RefillWorker::join_with(void (*join)(std::thread&)) noexcept { joiner = join; }

void RefillWorker::wake() {
  if (started_in_ != process_identity()) start();
  ++wakes_;
  wakes_.notify_one();
}

void RefillWorker::start() {
  const std::scoped_lock lock(process_mutex());
  if (stopped_ || started_in_ == process_identity()) return;
  // Set after OpenSSL's own handler, so it runs first, while a step can still finish.
  if (!exit_handler_set) exit_handler_set = std::atexit(stop_all) == 0;
  // A handle inherited through fork() can be neither joined nor detached.
  std::ignore = thread_.release();
  running.insert(this);
  try {
    thread_ = std::make_unique<std::thread>([this] { run(); });
    started_in_ = process_identity();
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
    // With no thread to be had, the cache drains and its callers encrypt afresh.
  }
}

void RefillWorker::run() {
  for (std::uint32_t seen = wakes_; !stopped_; seen = wakes_) {
    try {
      if (step_()) continue;
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // A caller that finds the cache empty repeats the step, and can report its error.
    }
    wakes_.wait(seen);
  }
}

// Under process_mutex(). Returns the thread to join, if there is one.
std::unique_ptr<std::thread> RefillWorker::retire() noexcept {
  stopped_ = true;
  ++wakes_;
  wakes_.notify_one();
  running.erase(this);
  if (started_in_ != process_identity()) std::ignore = thread_.release();
  return std::move(thread_);
}

void RefillWorker::stop() noexcept {
  std::unique_lock lock(process_mutex());
  const auto thread = retire();
  lock.unlock();
  if (thread) joiner.load()(*thread);
}

void RefillWorker::stop_all() noexcept {
  std::unique_lock lock(process_mutex());
  while (!running.empty()) {
    const auto thread = (*running.begin())->retire();
    lock.unlock();
    if (thread) joiner.load()(*thread);
    lock.lock();
  }
}

}  // namespace hecache
