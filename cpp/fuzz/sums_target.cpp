// The columns of format version 2: factored sums, dropped slots, sums of seeds and spent levels.
#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>
#include <vector>

#include "fuzz/samples.hpp"
#include "fuzz/target.hpp"
#include "fuzz/use.hpp"
#include "hecache/columns/encrypt.hpp"
#include "hecache/columns/factored_sum.hpp"
#include "hecache/columns/forms.hpp"
#include "hecache/columns/lined_up.hpp"
#include "hecache/columns/own_slots.hpp"
#include "hecache/wire/column_format.hpp"

namespace hecache::fuzz {
namespace {

using Numbers64 = std::vector<std::int64_t>;

// Past these, working out the sums only takes long.
constexpr std::size_t kMostFactoredNumbers = 1U << 12U;
constexpr std::size_t kMostExplicitBytes = 1U << 20U;

Store grouped(const Store& store, const Numbers64& slots, const Numbers64& weights,
              const Numbers64& ids) {
  const SumTerm term{{&store, {slots.data(), 0, slots.size()}}, weights};
  Job job;
  return factored_sums({&term, 1}, {ids, static_cast<std::size_t>(std::ranges::max(ids)) + 1}, job);
}

Store selected(const Store& store, const Numbers64& slots) {
  Numbers64 places(slots.size());
  Job job;
  return own_slots({&store, {slots.data(), 0, slots.size()}}, {}, places, job);
}

std::vector<Input> sum_samples() {
  std::vector<Input> samples{{column_file(to_blob("{}"), {lowered_store()})}};
  for (const auto& key : sample_keys()) {
    if (!can_factor(*key->context().scheme)) continue;
    Job job;
    Numbers64 all(40);
    std::iota(all.begin(), all.end(), 0);
    const Store rows = encrypt_integers(*key, all, {2, true}, job);
    const Store sums = grouped(rows, {0, 1, 2, 3, 9, 39}, {1}, {0, 2, 1, 0, 2, 4});
    const std::array<std::int64_t, 1> once{1};
    const std::array<SumTerm, 2> terms{SumTerm{{&rows, {nullptr, 0, all.size()}}, once},
                                       SumTerm{{&rows, {nullptr, 0, all.size()}}, once}};
    Numbers64 places(all.size());
    const Store doubled = add_lined_up(terms, {}, 33, places, job).value_or(rows);
    for (const Store& store : {sums, grouped(rows, {5, 4, 4}, {3, -70000, 2}, {0, 1, 1}),
                               grouped(sums, {0, 0, 1, 2}, {1}, {0, 1, 1, 2}), doubled,
                               grouped(doubled, {1, 2}, {1}, {1, 0}), selected(rows, {3, 17}),
                               selected(doubled, {all.begin() + 1, all.end()})}) {
      samples.push_back({column_file(to_blob("{}"), {store})});
    }
  }
  return samples;
}

void change_forms(const Store& store) {
  Numbers64 slots{0, static_cast<std::int64_t>(store.size()) - 1};
  contents_of(store);
  if (holds_rows({&store, {slots.data(), 0, slots.size()}}, {})) {
    succeeds([&] { decrypt(selected(store, slots)); });
  }
  succeeds([&] { decrypt(grouped(store, slots, {1, -3}, {1, 0})); });
  if (form_sizes(store).explicit_form > kMostExplicitBytes) return;
  Job job;
  succeeds([&] { decrypt(explicit_form(store, job)); });
}

// A list can be stored in several ways, so only a second writing has to be equal.
void run_sums(Input& input) {
  Blob& data = input.front();
  reseal(data);
  const wire::Column column = wire::read_column(data);
  must("a column cannot be written again", [&] {
    const Blob written = column_file(column.layout, column.stores);
    check(column_file(column.layout, wire::read_column(written).stores).size() == written.size(),
          "a column changes when it is written");
  });
  for (const Store& store : column.stores) {
    if (store.size() > kMostFactoredNumbers) continue;
    use(store);
    if (store.size() > 0 && can_factor(store.scheme())) change_forms(store);
  }
}

}  // namespace

const Target kSums{"sums", sum_samples, run_sums};

}  // namespace hecache::fuzz
