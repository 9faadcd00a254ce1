// The guard, called through the server's own structs.
#include <gtest/gtest.h>
#include <mysql.h>

#include <array>
#include <cstddef>
#include <cstring>
#include <string>
#include <vector>

#include "adapters/mysql/guard.hpp"
#include "hecache/sql/functions.hpp"

namespace {
std::vector<std::string> raised;
}

HECACHE_EXPORT void my_message_sql(unsigned /*code*/, const char* text, unsigned long /*flags*/) {
  raised.emplace_back(text);
}

namespace hecache::mysql {
namespace {

static_assert(sizeof(Type) == sizeof(Item_result) && kMessageBytes == MYSQL_ERRMSG_SIZE);
static_assert(int(Type::kString) == STRING_RESULT && int(Type::kReal) == REAL_RESULT &&
              int(Type::kInteger) == INT_RESULT && int(Type::kRow) == ROW_RESULT &&
              int(Type::kDecimal) == DECIMAL_RESULT);
static_assert(offsetof(Arguments, count) == offsetof(UDF_ARGS, arg_count) &&
              offsetof(Arguments, types) == offsetof(UDF_ARGS, arg_type) &&
              offsetof(Arguments, values) == offsetof(UDF_ARGS, args) &&
              offsetof(Arguments, lengths) == offsetof(UDF_ARGS, lengths) &&
              offsetof(Arguments, maybe_null) == offsetof(UDF_ARGS, maybe_null));
static_assert(offsetof(Call, maybe_null) == offsetof(UDF_INIT, maybe_null) &&
              offsetof(Call, decimals) == offsetof(UDF_INIT, decimals) &&
              offsetof(Call, max_length) == offsetof(UDF_INIT, max_length) &&
              offsetof(Call, state) == offsetof(UDF_INIT, ptr) &&
              offsetof(Call, constant) == offsetof(UDF_INIT, const_item));

using Weights = Guard<sql::CollectWeights>;

class LoadableFunction : public ::testing::Test {
 protected:
  void SetUp() override {
    raised.clear();
    ASSERT_FALSE(Weights::init("he_weights", call_, arguments_, message_.data()));
  }
  void TearDown() override { Weights::deinit(call_); }

  void add(std::int64_t slot) {
    value_ = reinterpret_cast<char*>(&slot);
    Weights::of(call_).add(call_, arguments_, error_);
    value_ = nullptr;
  }

  std::string finish() {
    unsigned long length = 0;
    char is_null = 0;
    const char* result = Weights::of(call_).finish(length, is_null, error_);
    return is_null != 0 ? "NULL" : std::string(result, length);
  }

  Type type_ = Type::kInteger;
  char* value_ = nullptr;
  Arguments arguments_{1, &type_, &value_, nullptr, nullptr, nullptr, nullptr, nullptr};
  Call call_{};
  std::array<char, kMessageBytes> message_{};
  char error_ = 0;
};

TEST_F(LoadableFunction, DeclaresALongBlob) { EXPECT_EQ(call_.max_length, UINT32_MAX); }

TEST_F(LoadableFunction, RepeatsAResultUntilTheNextGroup) {
  add(3);
  const std::string first = finish();
  EXPECT_NE(first, "NULL");
  EXPECT_EQ(finish(), first);
  Weights::of(call_).clear();
  EXPECT_EQ(finish(), "NULL");
  EXPECT_EQ(error_, 0);
}

TEST_F(LoadableFunction, RaisesOnceAndGivesNoPartialResult) {
  for (const std::int64_t slot : {1, -1, -1, 2}) add(slot);
  EXPECT_EQ(finish(), "NULL");
  EXPECT_EQ(error_, 1);
  ASSERT_EQ(raised.size(), 1);
  EXPECT_TRUE(raised[0].starts_with("hecache: ValueError: he_weights: a slot"));
}

}  // namespace
}  // namespace hecache::mysql
