#include <cstdlib>
#include <iostream>
#include <stdexcept>

#include "kernels_fixture.hpp"

namespace hecache::kernels::testing {
namespace {

// The variable is read once, so each setting needs a new process, which this style starts.
void expect_setting_gives(const char* setting, const std::string& pattern) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto report = [&] {
    setenv("HECACHE_ISA", setting, 1);
    for (int use = 0; use < 2; ++use) {
      try {
        std::cerr << active_set() << '\n';
      } catch (const std::invalid_argument& error) {
        std::cerr << error.what() << '\n';
      }
      setenv("HECACHE_ISA", "changed", 1);
    }
    std::_Exit(0);
  };
  EXPECT_EXIT(report(), ::testing::ExitedWithCode(0), pattern + "\n" + pattern + "\n");
}

TEST(KernelDispatch, TakesTheBestSetForAnEmptySetting) {
  expect_setting_gives("", std::string(available_sets().front()));
}

TEST(KernelDispatch, TakesTheNamedSet) { expect_setting_gives("portable", "portable"); }

TEST(KernelDispatch, RefusesAnUnknownSettingEveryTime) {
  expect_setting_gives("sse", "HECACHE_ISA is 'sse', which is not a kernel set; .*portable");
}

TEST(KernelDispatch, KeepsItsSetAfterARefusal) {
  const std::string_view before = active_set();
  EXPECT_THROW(select_set("sse"), std::invalid_argument);
  EXPECT_EQ(active_set(), before);
}

TEST(KernelDispatch, RefusesSpansOfTheWrongLength) {
  const Modulus q(12289);
  Vector three(3);
  Vector four(4);
  std::vector<std::byte> bytes(packed_size(3, q.bits()));
  std::vector<std::int8_t> samples(2);
  EXPECT_THROW(add(three, three, four, q), std::invalid_argument);
  EXPECT_THROW(dot(four, three, q), std::invalid_argument);
  EXPECT_THROW(pack(bytes, four, q), std::invalid_argument);
  EXPECT_THROW(unpack(four, bytes, q), std::invalid_argument);
  EXPECT_THROW(binomial(samples, std::vector<std::uint64_t>(5)), std::invalid_argument);
  EXPECT_THROW(forward(four, NttTables(1024, q, smallest_root(1024, q))), std::invalid_argument);
}

}  // namespace
}  // namespace hecache::kernels::testing
