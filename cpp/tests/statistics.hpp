// Randomness cannot be seeded, so each statistical test allows enough that it fails by chance
// less than once in a billion runs.
#pragma once

#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

namespace hecache::testing {

inline constexpr double kSigmas = 6.5;

// A sanitizer slows a test many times over, and finds its faults in a small sample too.
constexpr std::size_t sample_size(std::size_t full) {
#ifdef HECACHE_SANITIZE
  return full / 8;
#else
  return full;
#endif
}

inline double mean_product(std::span<const double> a, std::span<const double> b) {
  double total = 0;
  for (std::size_t i = 0; i < a.size(); ++i) total += a[i] * b[i];
  return total / static_cast<double>(a.size());
}

inline double mean_square(std::span<const double> values) { return mean_product(values, values); }

// In standard deviations, how far two series are from being uncorrelated.
inline double correlation_score(std::span<const double> a, std::span<const double> b) {
  return std::abs(mean_product(a, b)) *
         std::sqrt(static_cast<double>(a.size()) / (mean_square(a) * mean_square(b)));
}

// Whether `count` successes in `trials` are plausible at that probability. The constant covers
// rare events, whose counts are far from normal.
inline bool is_plausible(std::size_t count, std::size_t trials, double probability) {
  const double expected = static_cast<double>(trials) * probability;
  return std::abs(static_cast<double>(count) - expected) <
         kSigmas * std::sqrt(expected * (1 - probability)) + 8;
}

template <class Range>
std::vector<double> as_reals(const Range& values) {
  std::vector<double> out;
  out.reserve(values.size());
  for (const auto value : values) out.push_back(static_cast<double>(value));
  return out;
}

}  // namespace hecache::testing
