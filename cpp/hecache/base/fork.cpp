#include "hecache/base/fork.hpp"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <new>
#include <set>
#include <utility>

namespace hecache {
namespace {

constinit std::mutex mutex;
constinit std::atomic<std::uint32_t> forks{0};

// Under the mutex. Never destroyed, since a hook may be the last thing that is.
std::set<const std::function<void()>*>& actions = *new std::set<const std::function<void()>*>;

void start_child() {
  ++forks;
  for (const auto* action : actions) (*action)();
  mutex.unlock();
}

// Registered on load, because a fork during a lazy registration would leave the child stuck in it.
const int registration_error =
    pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, start_child);

}  // namespace

std::mutex& process_mutex() {
  if (registration_error != 0) throw std::bad_alloc();
  return mutex;
}

// The count catches a reused process id; the id catches a clone() that runs no fork handler.
std::uint64_t process_identity() {
  return std::uint64_t{forks} << 32U | static_cast<std::uint32_t>(getpid());
}

ForkHook::ForkHook(std::function<void()> action) : action_(std::move(action)) {
  const std::scoped_lock lock(process_mutex());
  actions.insert(&action_);
}

ForkHook::~ForkHook() {
  const std::scoped_lock lock(mutex);
  actions.erase(&action_);
}

}  // namespace hecache
