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

std::uint32_t index_in(const Value& value, const char* what, std::uint32_t largest) {
  const auto index = to_short_decimal(value);
  if (!index || index->places != 0 || index->digits < 0 ||
      std::cmp_greater(index->digits, largest)) {
    throw std::invalid_argument(std::string(what) + " must be an integer from 0 to " +
                                std::to_string(largest));
  }
  return static_cast<std::uint32_t>(index->digits);
}

WeightVector weights_in(const Value& value) {
  // No number starts as an envelope does.
  const auto* bytes = std::get_if<std::string_view>(&value);
  if (bytes != nullptr && bytes->starts_with('\x89')) return wire::read_weights(blob_bytes(value));
  WeightCollector first;
  if (const auto weight = to_short_decimal(value)) {
    first.add(0, *weight);
  } else {
    first.add(0, to_fraction(value));
  }
  return std::move(first).finish();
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
  const std::uint32_t slot = index_in(row[0], "a slot", Scale::kMaxCount - 1);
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

void CollectGroupWeights::add(Row row) {
  if (has_null(row)) return;
  has_rows_ = true;
  weights_.add(index_in(row[0], "a group", GroupWeights::kMaxGroup), weights_in(row[1]));
}

Result CollectGroupWeights::finish() {
  if (!std::exchange(has_rows_, false)) return std::nullopt;
  weights_.sort_by_slot();
  return written([&](Writer& writer) { wire::write_group_weights(writer, weights_); });
}

void SumGroups::add(Row row) {
  if (has_null(row)) return;
  has_rows_ = true;
  const Bytes bytes = blob_bytes(row[0]);
  GroupWeights weights = wire::read_group_weights(blob_bytes(row[1]));
  const auto entry = batch_.try_emplace(std::string(std::get<std::string_view>(row[0]))).first;
  if (!entry->second) entry->second = std::make_shared<Numbers>(wire::read_numbers(bytes));
  sums_.add(entry->second, std::move(weights));
  if (!sums_.has_batch()) {
    batch_.clear();
  } else if (entry->second.use_count() == 1) {
    batch_.erase(entry);
  }
}

Result SumGroups::finish() {
  if (!std::exchange(has_rows_, false)) return std::nullopt;
  batch_.clear();
  const GroupSums sums = std::move(sums_).finish();
  return written([&](Writer& writer) { wire::write_group_sums(writer, sums); });
}

}  // namespace hecache::sql
