#include "hecache/columns/fixed_point.hpp"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <stdexcept>
#include <vector>

#include "hecache/kernels/kernels.hpp"

namespace hecache {
namespace {

constexpr unsigned kMaxDecimals = 22;
constexpr double kLargestShortDecimal = 1e15;
constexpr std::size_t kScanLength = 32768;

}  // namespace

void split_digit(std::span<std::int64_t> digit, std::span<std::int64_t> rest,
                 std::span<const std::int64_t> values) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::int64_t value = values[i];
    digit[i] = static_cast<std::int32_t>(value);
    rest[i] = (value >> kDigitBits) + ((value >> (kDigitBits - 1)) & 1);
  }
}

double power_of_ten(unsigned decimals) {
  if (decimals > kMaxDecimals) throw std::invalid_argument("10^decimals is not a float");
  double power = 1;
  while (decimals-- > 0) power *= 10;
  return power;
}

FloatProfile profile_floats(std::span<const double> values, Job& job) {
  // A value that is exact at some number of places is exact at more, so each stretch starts from
  // the most that any has needed.
  std::atomic<unsigned> needed = 0;
  std::vector<kernels::DecimalScan> scans((values.size() + kScanLength - 1) / kScanLength);
  job.parallel_for(scans.size(), [&](std::size_t i) {
    const auto rest = values.subspan(i * kScanLength);
    const auto stretch = rest.first(std::min(kScanLength, rest.size()));
    unsigned decimals = needed;
    do {
      scans[i] = kernels::scan_decimals(stretch, power_of_ten(std::min(decimals, kMaxDecimals)));
    } while (!scans[i].exact && ++decimals <= kMaxDecimals);
    for (unsigned seen = needed; seen < decimals;) {
      if (needed.compare_exchange_weak(seen, decimals)) break;
    }
    job.advance(0);
  });

  FloatProfile profile;
  for (const auto& scan : scans) {
    profile.has_nan |= scan.has_nan;
    profile.largest = std::max(profile.largest, scan.largest);
  }
  if (needed <= kMaxDecimals && profile.largest * power_of_ten(needed) < kLargestShortDecimal) {
    profile.decimals = needed;
  }
  return profile;
}

}  // namespace hecache
