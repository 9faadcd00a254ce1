#include "hecache/sql/functions.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>
#include <vector>

#include "hecache/sql/blob.hpp"
#include "hecache/sql/factor.hpp"
#include "hecache/wire/blob_format.hpp"

namespace hecache::sql {
namespace {

bool has_null(Row row) { return std::ranges::any_of(row, is_null); }

Numbers numbers_in(const Value& value) { return wire::read_numbers(blob_bytes(value)); }

std::uint32_t slot_in(const Value& value) {
  const auto slot = to_short_decimal(value);
  if (!slot || slot->places != 0 || slot->digits < 0 ||
      std::cmp_greater_equal(slot->digits, Scale::kMaxCount)) {
    throw std::invalid_argument("a slot must be an integer from 0 to " +
                                std::to_string(Scale::kMaxCount - 1));
  }
  return static_cast<std::uint32_t>(slot->digits);
}

}  // namespace

Result Version::operator()(Row /*row*/) const { return HECACHE_VERSION; }

Result Add::operator()(Row row) const {
  if (has_null(row)) return std::nullopt;
  Numbers sum = numbers_in(row[0]);
  add(sum, numbers_in(row[1]));
  return to_blob(sum);
}

Result Multiply::operator()(Row row) const {
  if (has_null(row)) return std::nullopt;
  Numbers product = numbers_in(row[0]);
  multiply(product, product_of(row.subspan(1)));
  return to_blob(product);
}

void CollectWeights::add(Row row) {
  if (has_null(row)) return;
  has_rows_ = true;
  const std::uint32_t slot = slot_in(row[0]);
  ShortDecimal weight;
  for (const Value& value : row.subspan(1)) {
    if (const auto factor = to_short_decimal(value); !factor || !weight.try_multiply(*factor)) {
      weights_.add(slot, product_of(row.subspan(1)));
      return;
    }
  }
  weights_.add(slot, weight);
}

Result CollectWeights::finish() {
  if (!std::exchange(has_rows_, false)) return std::nullopt;
  const WeightVector weights = std::move(weights_).finish();
  return written([&](Writer& writer) { wire::write_weights(writer, weights); });
}

void WeightedSum::add(Row row) {
  if (has_null(row)) return;
  has_rows_ = true;
  Numbers numbers = numbers_in(row[0]);
  if (row.size() == 1) {
    sum_.add(std::move(numbers));
  } else {
    sum_.add(std::move(numbers), wire::read_weights(blob_bytes(row[1])));
  }
}

Result WeightedSum::finish() {
  if (!std::exchange(has_rows_, false)) return std::nullopt;
  const auto total = std::move(sum_).finish();
  std::vector<const Block*> blocks;
  blocks.reserve(total.stores.size());
  for (const Store& store : total.stores) blocks.push_back(store.blocks().front().get());
  return to_blob(total.context, total.scale, blocks);
}

}  // namespace hecache::sql
