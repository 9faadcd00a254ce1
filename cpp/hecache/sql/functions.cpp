#include "hecache/sql/functions.hpp"

#include <algorithm>
#include <optional>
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

std::uint32_t slot_in(const Value& value) {
  return index_in(value, "a slot", Scale::kMaxCount - 1);
}

// Empty unless the factors and their product are short.
std::optional<ShortDecimal> short_product_of(Row factors) {
  ShortDecimal product;
  for (const Value& value : factors) {
    const auto factor = to_short_decimal(value);
    if (!factor || !product.try_multiply(*factor)) return std::nullopt;
  }
  return product;
}

// Of a slot and its factors, or of a result of he_weights.
WeightVector weights_in(Row row) {
  // No number starts as an envelope does.
  const auto* bytes = std::get_if<std::string_view>(&row.front());
  if (row.size() == 1 && bytes != nullptr && bytes->starts_with('\x89')) {
    return wire::read_weights(blob_bytes(row[0]));
  }
  const std::uint32_t slot = slot_in(row[0]);
  const auto quick = short_product_of(row.subspan(1));
  auto [numerator, denominator] = quick ? quick->fraction() : product_of(row.subspan(1));
  if (numerator == 0) return {std::move(denominator), {}, {}, {}};
  return {std::move(denominator), {slot}, {}, {std::move(numerator)}};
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
  if (const auto weight = short_product_of(row.subspan(1))) {
    weights_.add(slot, *weight);
  } else {
    weights_.add(slot, product_of(row.subspan(1)));
  }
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
  weights_.add(index_in(row[0], "a group", GroupWeights::kMaxGroup), weights_in(row.subspan(1)));
  // A join can repeat a pair any number of times, and memory should grow with the pairs alone.
  if (weights_.slots.size() > 2 * tidy_size_ + Scale::kMaxCount) {
    weights_.tidy();
    tidy_size_ = weights_.slots.size();
  }
}

Result CollectGroupWeights::finish() {
  if (!std::exchange(has_rows_, false)) return std::nullopt;
  weights_.tidy();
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
