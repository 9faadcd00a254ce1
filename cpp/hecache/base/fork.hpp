// What it takes to survive fork() in a program with threads.
#pragma once

#include <cstdint>
#include <functional>
#include <mutex>

namespace hecache {

// The one lock on state that outlives a call. fork() waits for it, so a child never inherits such
// state half changed. Hold it briefly, and do not make or free a Buffer under it.
std::mutex& process_mutex();

// Differs between a process and any child forked from it.
std::uint64_t process_identity();

// While this lives, `action` runs in every forked child before fork() returns there. It runs under
// process_mutex() and must not throw.
class ForkHook {
 public:
  explicit ForkHook(std::function<void()> action);
  ForkHook(const ForkHook&) = delete;
  ForkHook& operator=(const ForkHook&) = delete;
  ~ForkHook();

 private:
  std::function<void()> action_;
};

}  // namespace hecache
