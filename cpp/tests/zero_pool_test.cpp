#include "hecache/caches/zero_pool.hpp"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <set>
#include <thread>
#include <type_traits>
#include <vector>

#include "hecache/schemes/bgv/bgv.hpp"
#include "hecache/schemes/rlwe/keys.hpp"

namespace hecache::testing {
namespace {

static_assert(!std::is_copy_constructible_v<FreshZero>);

std::shared_ptr<const rlwe::SecretKey> new_key() {
  return rlwe::SecretKey::generate(
      std::make_shared<bgv::Scheme>(Ring::with_bits(2048, std::vector{53U}), 1ULL << 33U));
}

TEST(ZeroPool, HandsEachZeroToOneThreadWhileItRefills) {
  const auto key = new_key();
  ZeroPool pool(key->public_key(), 64, true);
  Job job(4);
  pool.fill(job);

  std::vector<std::uint64_t> masks(600);
  job.parallel_for(masks.size(), [&](std::size_t i) {
    const auto value = static_cast<std::int64_t>(i);
    const auto ciphertext = pool.encrypt({std::span(&value, 1), 600});
    std::int64_t decrypted = -1;
    key->decrypt(*ciphertext, std::span(&decrypted, 1));
    EXPECT_EQ(decrypted, value);
    masks[i] = rlwe::cast(*ciphertext).c1.limb(0)[0];
  });

  EXPECT_EQ(std::set(masks.begin(), masks.end()).size(), masks.size());
  EXPECT_GE(pool.stats().hits, 64U);
  EXPECT_EQ(pool.stats().hits + pool.stats().misses, masks.size());
  while (pool.stats().available < 64) std::this_thread::yield();
  pool.close();
  pool.fill(job);
  EXPECT_EQ(pool.stats().available, 0U);
}

// Remembers where its zeros are.
class WatchedKey final : public Key {
 public:
  [[nodiscard]] const Context& context() const override { return key_->context(); }
  void write(Writer& writer) const override { key_->write(writer); }
  [[nodiscard]] FreshZero encrypt_zero() const override {
    const std::vector<std::int64_t> zeros(slots());
    auto zero = key_->encrypt({std::span(zeros), 0});
    made.push_back(rlwe::cast(*zero).c0.limb(0));
    return FreshZero(std::move(zero));
  }

  [[nodiscard]] std::size_t wiped() const {
    return static_cast<std::size_t>(
        std::ranges::count_if(made, [](auto limb) { return std::ranges::max(limb) == 0; }));
  }

  mutable std::vector<std::span<const std::uint64_t>> made;

 private:
  std::shared_ptr<const Key> key_ = new_key();
};

TEST(ZeroPool, IsGoneFromAChildThatNeverUsesIt) {
  const auto key = std::make_shared<WatchedKey>();
  ZeroPool pool(key, 5, false);
  Job job;
  pool.fill(job);

  const pid_t child = fork();
  if (child == 0) _exit(static_cast<int>(key->wiped()));
  int status = 0;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(WEXITSTATUS(status), 5);
  EXPECT_EQ(key->wiped(), 0U);
}

TEST(ZeroPool, CanBeDestroyedAtAnyPointOfARefill) {
  const auto key = new_key();
  for (std::size_t taken = 0; taken < 40; ++taken) {
    const ZeroPool pool(key, 1000, true);
    for (std::size_t i = 0; i < taken; ++i) std::ignore = pool.take();
    EXPECT_EQ(pool.stats().hits + pool.stats().misses, taken);
  }
}

}  // namespace
}  // namespace hecache::testing
