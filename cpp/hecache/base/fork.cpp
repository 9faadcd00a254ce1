#include "hecache/base/fork.hpp"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <new>

namespace hecache {
namespace {

constinit std::mutex mutex;
constinit std::atomic<std::uint32_t> forks{0};

// Registered on load, because a fork during a lazy registration would leave the child stuck in it.
const int registration_error = pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); },
                                              [] {
                                                ++forks;
                                                mutex.unlock();
                                              });

}  // namespace

std::mutex& process_mutex() {
  if (registration_error != 0) throw std::bad_alloc();
  return mutex;
}

// The count catches a reused process id; the id catches a clone() that runs no fork handler.
std::uint64_t process_identity() {
  return std::uint64_t{forks} << 32U | static_cast<std::uint32_t>(getpid());
}

}  // namespace hecache
