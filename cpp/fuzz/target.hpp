#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "fuzz/input.hpp"

namespace hecache::fuzz {

struct Target {
  std::string_view name;
  std::vector<Input> (*samples)();
  // May throw what `succeeds` allows, but not for a sample.
  void (*run)(Input& input);
};

extern const Target kKeys, kBlocks, kSums, kResults, kOpenFhe, kSql, kLabels, kThreshold;

// Aborts, which the fuzzer reports with the input.
void check(bool condition, const char* problem);

// False if the step refuses its input: with one of our errors, whose message is text that Python
// can decode. Any other exception aborts.
bool succeeds(const std::function<void()>& step);

// For a step that has no reason to refuse.
inline void must(const char* problem, const std::function<void()>& step) {
  check(succeeds(step), problem);
}

}  // namespace hecache::fuzz
