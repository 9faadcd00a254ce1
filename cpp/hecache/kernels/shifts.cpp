#include "hecache/kernels/shifts.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>

#include "hecache/kernels/dispatch.hpp"

namespace hecache::kernels {
namespace {

// Sorts by counting the smaller keys, since a sort that branches would mostly guess wrong.
std::array<ShiftedCopy, kCopiesInPass> in_order_of_shift(std::span<const ShiftedCopy> copies) {
  std::array<std::uint32_t, kCopiesInPass> keys;
  keys.fill(UINT32_MAX);
  for (std::size_t k = 0; k < copies.size(); ++k) {
    keys[k] = static_cast<std::uint32_t>(copies[k].shift * kCopiesInPass + k);
  }
  std::array<ShiftedCopy, kCopiesInPass> sorted{};
  for (std::size_t k = 0; k < copies.size(); ++k) {
    std::uint32_t rank = 0;
    for (const std::uint32_t key : keys) rank += key < keys[k] ? 1 : 0;
    sorted[rank] = copies[k];
  }
  return sorted;
}

}  // namespace

void pad_for_shifts(std::span<std::uint64_t> padded, const Modulus& q) {
  if (padded.size() < 2 * kShiftPadding) {
    throw std::invalid_argument("a polynomial is shorter than its padding");
  }
  std::ranges::transform(padded.first(kShiftPadding), padded.last(kShiftPadding).begin(),
                         [&](std::uint64_t residue) { return q.subtract(0, residue); });
}

void add_shifted(std::span<std::uint64_t> sum, std::span<const ShiftedCopy> copies,
                 std::span<const std::uint64_t> upcoming) {
  const std::size_t limit = std::min(2 * sum.size(), UINT32_MAX / kCopiesInPass);
  if (sum.size() % kShiftPadding != 0 ||
      std::ranges::any_of(copies, [&](const ShiftedCopy& copy) { return copy.shift >= limit; })) {
    throw std::invalid_argument("a shifted copy does not fit its ring");
  }
  const StreamKernels& set = current_set().stream;
  for (std::size_t left = (copies.size() + kCopiesInPass - 1) / kCopiesInPass; left > 0; --left) {
    const auto pass = copies.first(copies.size() / left);
    const bool ones = std::ranges::all_of(pass, [](const auto& copy) { return copy.weight == 1; });
    const auto kernel = ones ? set.add_shifted : set.add_shifted_multiples;
    // The last two passes fetch half each, since one would have to wait for the memory.
    const bool fetches = left <= 2 && upcoming.size() == sum.size();
    const std::uint64_t* ahead = fetches ? &upcoming[(left - 1) * sum.size() / 2] : nullptr;
    kernel(sum.data(), sum.size(), in_order_of_shift(pass).data(), pass.size(), ahead);
    copies = copies.subspan(pass.size());
  }
}

}  // namespace hecache::kernels
