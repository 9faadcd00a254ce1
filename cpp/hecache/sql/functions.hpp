// The SQL functions that need no key; docs/reference/sql-functions.md describes them. MySQL and
// SQLite both call these classes, with from kLeast to kMost arguments. A NULL argument makes a
// scalar NULL, and an aggregate skip the row. An aggregate serves one group, and nothing after an
// exception.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <unordered_map>

#include "hecache/columns/group_sums.hpp"
#include "hecache/columns/streaming_sum.hpp"
#include "hecache/columns/weight_vector.hpp"
#include "hecache/sql/value.hpp"

namespace hecache::sql {

inline constexpr unsigned kMaxArguments = 64;

struct Version {
  static constexpr unsigned kLeast = 0, kMost = 0;
  static constexpr const char* kUsage = "he_version()";
  Result operator()(Row row) const;
};

struct Add {
  static constexpr unsigned kLeast = 2, kMost = 2;
  static constexpr const char* kUsage = "he_add(blob, blob)";
  Result operator()(Row row) const;
};

struct Multiply {
  static constexpr unsigned kLeast = 2, kMost = kMaxArguments, kFirstExact = 1;
  static constexpr const char* kUsage = "he_multiply(blob, factor, ...)";
  Result operator()(Row row) const;
};

class CollectWeights {
 public:
  static constexpr unsigned kLeast = 1, kMost = kMaxArguments, kFirstExact = 1;
  static constexpr const char* kUsage = "he_weights(slot, factor, ...)";
  void add(Row row);
  Result finish();

 private:
  WeightCollector weights_;
  bool has_rows_ = false;
};

class WeightedSum {
 public:
  static constexpr unsigned kLeast = 2, kMost = 2;
  static constexpr const char* kUsage = "he_weighted_sum(blob, weights)";
  // With no weights, every number in the blob counts once.
  void add(Row row);
  Result finish();

 private:
  StreamingSum sum_;
  bool has_rows_ = false;
};

struct Sum : WeightedSum {
  static constexpr unsigned kLeast = 1, kMost = 1;
  static constexpr const char* kUsage = "he_sum(blob)";
};

class CollectGroupWeights {
 public:
  static constexpr unsigned kLeast = 2, kMost = kMaxArguments, kFirstExact = 2;
  static constexpr const char* kUsage = "he_group_weights(group, slot, factor, ...)";
  // A result of he_weights may stand for the slot and the factors.
  void add(Row row);
  Result finish();

 private:
  GroupWeights weights_;
  std::size_t tidy_size_ = 0;
  bool has_rows_ = false;
};

class SumGroups {
 public:
  static constexpr unsigned kLeast = 2, kMost = 2;
  static constexpr const char* kUsage = "he_group_sums(blob, group_weights)";
  void add(Row row);
  Result finish();

 private:
  StreamingGroupSums sums_;
  // By their bytes. A statement that sums several columns gives a block again wherever the block of
  // another column changes, and the answer should still hold its masks once.
  std::unordered_map<std::string, std::shared_ptr<const Numbers>> batch_;
  bool has_rows_ = false;
};

}  // namespace hecache::sql
