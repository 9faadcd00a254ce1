#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <random>
#include <stdexcept>
#include <thread>
#include <vector>

#include "hecache/base/buffer.hpp"
#include "hecache/base/bytes.hpp"
#include "hecache/base/job.hpp"
#include "tests/statistics.hpp"

namespace hecache::testing {
namespace {

TEST(Buffer, LiveBuffersNeverOverlap) {
  Job(4).parallel_for(4, [](std::size_t thread) {
    std::mt19937_64 rng(thread);
    const std::vector<std::size_t> sizes = {1, 1023, 1024, 4096, 8192, 8193, 65536, 65537};
    std::vector<Buffer<std::uint64_t>> live(100);
    for (std::size_t step = 0; step < sample_size(1500); ++step) {
      Buffer<std::uint64_t>& buffer = live[rng() % live.size()];
      ASSERT_TRUE(std::ranges::all_of(buffer, [&](auto word) { return word == buffer[0]; }));
      buffer = Buffer<std::uint64_t>(sizes[rng() % sizes.size()]);
      ASSERT_EQ(reinterpret_cast<std::uintptr_t>(buffer.data()) % memory::kAlignment, 0U);
      std::ranges::fill(buffer, rng());
    }
  });
}

#ifndef HECACHE_SANITIZE
TEST(Buffer, ASecretOneIsWipedBeforeItsMemoryIsReused) {
  const void* address = nullptr;
  {
    SecretBuffer<std::uint64_t> secret(3000);
    std::ranges::fill(secret, 42);
    address = secret.data();
  }
  const Buffer<std::uint64_t> next(3000);
  ASSERT_EQ(next.data(), address);
  EXPECT_EQ(std::ranges::count(next, 42), 0);
}
#endif

TEST(Job, RunsEachTaskOnce) {
  for (const std::size_t threads : {1UL, 3UL, 64UL}) {
    std::vector<std::atomic<int>> runs(50);
    Job(threads).parallel_for(runs.size(), [&](std::size_t i) { ++runs[i]; });
    EXPECT_TRUE(std::ranges::all_of(runs, [](const auto& count) { return count == 1; }));
  }
}

// Each task runs until the job is stopped.
void run_for_ever(Job& job) {
  while (true) {
    job.advance(1);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

TEST(Job, AFailedTaskStopsTheOthers) {
  Job job(3);
  EXPECT_THROW(job.parallel_for(3,
                                [&](std::size_t i) {
                                  if (i == 2) throw std::domain_error("failed");
                                  run_for_ever(job);
                                }),
               std::domain_error);
}

TEST(Job, TheObserverStopsAllThreadsFromTheCallersOwn) {
  const auto caller = std::this_thread::get_id();
  Job job(3, [&](double fraction) {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    EXPECT_LE(fraction, 1);
    throw std::domain_error("interrupted");
  });
  EXPECT_THROW(job.parallel_for(3, [&](std::size_t) { run_for_ever(job); }), std::domain_error);
}

TEST(Reader, StopsAtTheEnd) {
  const auto bytes = to_bytes([](Writer& writer) { writer.put<std::uint32_t>(0x01020304); });
  Reader reader(bytes);
  EXPECT_THROW(reader.get<std::uint64_t>(), CorruptDataError);
  EXPECT_EQ(reader.get<std::uint16_t>(), 0x0304);
  EXPECT_THROW(reader.finish(), CorruptDataError);
}

}  // namespace
}  // namespace hecache::testing
