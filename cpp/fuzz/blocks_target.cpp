// Columns: the blocks in Parquet files, Arrow arrays and pickles.
#include <algorithm>

#include "fuzz/samples.hpp"
#include "fuzz/target.hpp"
#include "fuzz/use.hpp"
#include "hecache/wire/column_format.hpp"
#include "hecache/wire/envelope.hpp"

namespace hecache::fuzz {
namespace {

std::vector<Input> block_samples() {
  const Blob layout = to_blob("{}");
  std::vector<Input> samples{{column_file(layout, {})}, {column_file(layout, {lowered_store()})}};
  for (const auto& key : sample_keys()) {
    const std::vector<Store> stores = sample_stores(*key);
    for (const Store& store : stores) samples.push_back({column_file(layout, {store})});
    const Store sharing(key->context(), {stores.front().blocks().front(), std::make_shared<Block>(),
                                         stores.back().blocks().front()});
    samples.push_back({column_file(layout, {stores.front(), sharing})});
  }
  return samples;
}

void run_blocks(Input& input) {
  Blob& data = input.front();
  reseal(data);
  const wire::Column column = wire::read_column(data);
  const wire::Header header = wire::open_envelope(data).header;
  // A factored block has several stored forms. The target `sums` sees to those.
  if (std::ranges::any_of(column.stores, &Store::has_factored)) return;
  must("a column cannot be written again", [&] {
    check(
        column.stores.empty() || column_file(column.layout, column.stores, header.version) == data,
        "a column is written otherwise than it was read");
  });
  for (const Store& store : column.stores) use(store);
}

}  // namespace

const Target kBlocks{"blocks", block_samples, run_blocks};

}  // namespace hecache::fuzz
