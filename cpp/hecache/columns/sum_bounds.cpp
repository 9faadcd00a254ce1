#include "hecache/columns/sum_bounds.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "hecache/columns/tally.hpp"

namespace hecache {
namespace {

using Group = SumBounds::Group;

// More than 2^31 additions of doubles can lose to rounding.
constexpr double kSumMargin = 1 + 0x1p-20;

double size_of(const Addend& addend, std::size_t row, bool unit_weights) {
  const std::int64_t weight = addend.link.weights.view()[row];
  const double size = unit_weights ? double(weight != 0) : std::abs(static_cast<double>(weight));
  if (addend.shares == nullptr) return size;
  return size * bgv::fraction_of(addend.shares->view()[addend.link.slots.span()[row]]);
}

void count_row(Group& group, double size) {
  group.l1 += size;
  group.squares += size * size;
}

// With the addend that is being counted moved into the totals.
Group settled(const Group& group, const Addend& addend) {
  // Unrounded, so that a ciphertext with no room to spare can still be taken once.
  const double margin = group.l1 == 1 ? 1 : kSumMargin;
  const double l2 =
      std::isinf(addend.repeats) ? group.l1 : std::sqrt(addend.repeats * group.squares);
  const double carry = group.value == 0 || group.l1 == 0 ? 1 : round_up(1);
  return {(group.value + addend.bounds.value * group.l1 * margin) * carry,
          (group.noise + addend.bounds.noise * std::min(group.l1, l2) * margin) * carry, 0, 0};
}

void count(const Addend& addend, std::span<Group> groups, bool unit_weights) {
  const bgv::Link& link = addend.link;
  const auto targets = link.targets.view();
  const std::size_t rows = link.rows();
  if (link.weights.is_constant() && addend.shares == nullptr) {
    const double size = size_of(addend, 0, unit_weights);
    for (std::size_t k = 0; k < rows; ++k) count_row(groups[targets[k]], size);
  } else {
    for (std::size_t k = 0; k < rows; ++k) {
      count_row(groups[targets[k]], size_of(addend, k, unit_weights));
    }
  }
  // Settling twice changes nothing, so take the shorter way.
  if (groups.size() < link.targets.span().size()) {
    for (Group& group : groups) group = settled(group, addend);
  } else {
    for (const std::uint32_t target : link.targets.span()) {
      groups[target] = settled(groups[target], addend);
    }
  }
}

template <class T>
bgv::Sequence<T> taken(const bgv::Sequence<T>& all, std::span<const std::uint32_t> rows) {
  Buffer<T> out(rows.size());
  std::ranges::transform(rows, out.begin(), [view = all.view()](auto row) { return view[row]; });
  return bgv::Sequence(std::move(out));
}

}  // namespace

SumBounds::SumBounds(std::span<const Addend> addends, std::size_t groups, bool unit_weights,
                     Job& job)
    : groups_(groups) {
  groups_.wipe();
  for (const Addend& addend : addends) {
    count(addend, groups_, unit_weights);
    job.advance(0);
  }
  for (const Group& group : groups_) {
    largest_ = {std::max(largest_.value, group.value), std::max(largest_.noise, group.noise)};
    total_ = {total_.value + group.value, total_.noise + group.noise};
  }
}

bgv::Sequence<bgv::Share> SumBounds::shares() const {
  const auto ratio = [](double part, double whole) { return part == 0 ? 0 : part / whole; };
  Buffer<bgv::Share> shares(groups_.size());
  std::ranges::transform(groups_, shares.begin(), [&](const Group& group) {
    return bgv::share_of(
        std::max(ratio(group.value, largest_.value), ratio(group.noise, largest_.noise)));
  });
  const bool alike = std::ranges::count(shares, shares[0]) == std::ssize(shares);
  return alike ? bgv::Sequence<bgv::Share>::constant(shares[0]) : bgv::Sequence(std::move(shares));
}

// This counts each run exactly as SumBounds will.
std::vector<std::vector<Addend>> cut_into_runs(std::span<const Addend> addends, std::size_t groups,
                                               const Bounds& limits, std::size_t most, Job& job) {
  const auto fits = [&](const Group& group, const Addend& addend) {
    const Group total = settled(group, addend);
    return total.value <= limits.value && total.noise <= limits.noise;
  };
  std::vector<Group> open(groups);
  std::vector<std::size_t> run_of(groups);
  std::vector<std::vector<Addend>> runs;
  for (const Addend& addend : addends) {
    const bgv::Link& link = addend.link;
    std::map<std::size_t, std::vector<std::uint32_t>> rows_of_run;
    for (std::uint32_t row = 0; row < link.rows(); ++row) {
      const std::uint32_t target = link.targets.view()[row];
      const double size = size_of(addend, row, false);
      count_row(open[target], size);
      if (!fits(open[target], addend)) {
        count_row(open[target] = {}, size);
        if (!fits(open[target], addend) || ++run_of[target] >= most) throw_full_sum();
      }
      rows_of_run[run_of[target]].push_back(row);
    }
    for (const std::uint32_t target : link.targets.span()) {
      open[target] = settled(open[target], addend);
    }
    for (const auto& [run, rows] : rows_of_run) {
      runs.resize(std::max(runs.size(), run + 1));
      runs[run].emplace_back(addend).link = {link.source, taken(link.slots, rows),
                                             taken(link.targets, rows), taken(link.weights, rows)};
    }
    job.advance(0);
  }
  return runs;
}

}  // namespace hecache
