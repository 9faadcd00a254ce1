// Turns a class into a loadable function, from which no exception escapes and whose every failure
// is an SQL error that reads "hecache: <Python exception>: <function>: <cause>".
//
// One object serves one use of the function in one statement, on one thread at a time. It has:
//   static constexpr unsigned kLeast, kMost;   how many arguments it takes
//   static constexpr const char* kUsage;       such as "he_add(blob, blob)"
//   sql::Result operator()(sql::Row);          if it is a scalar function
//   void add(sql::Row); sql::Result finish();  if it is an aggregate, which is made for each group
// and perhaps
//   static constexpr unsigned kFirstExact;     integers from this argument on arrive as text
//   static constexpr bool kRandom = true;      the server must not reuse a result
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "adapters/mysql/abi.hpp"
#include "hecache/sql/value.hpp"

namespace hecache::mysql {

// Throws unless the server has a way to fail a statement.
void require_error_channel();
// Both describe the exception that is being handled. `message` has kMessageBytes.
void describe_failure(const char* function, char* message) noexcept;
void fail_statement(const char* function) noexcept;

// The values point into the server's memory, and last until the function returns.
void read_row(const Arguments& arguments, std::vector<sql::Value>& row);

template <class Function>
class Guard {
 public:
  static bool init(const char* name, Call& call, Arguments& arguments, char* message) noexcept {
    try {
      require_error_channel();
      if (arguments.count + 1 <= Function::kLeast || arguments.count > Function::kMost) {
        throw std::invalid_argument(std::string("wrong number of arguments; call it as ") +
                                    Function::kUsage);
      }
      for (unsigned i = 0; i < arguments.count; ++i) {
        // Asked for a string, MySQL 8 can give stale bytes for one that it computes, as by CONCAT
        // or REPEAT. Asked for a decimal, it gives the same string without that faulty copy.
        Type& type = arguments.types[i];
        if (type == Type::kString) type = Type::kDecimal;
        // Nothing marks an integer as unsigned, so 2^64 - 1 would otherwise arrive as -1.
        if constexpr (requires { Function::kFirstExact; }) {
          if (type == Type::kInteger && i >= Function::kFirstExact) type = Type::kDecimal;
        }
      }
      if constexpr (requires { Function::kRandom; }) call.constant = false;
      call.maybe_null = true;
      call.max_length = kLongBlob;
      call.state = reinterpret_cast<char*>(new Guard(name));
      return false;
    } catch (...) {
      describe_failure(name, message);
      return true;
    }
  }

  static Guard& of(Call& call) noexcept { return *reinterpret_cast<Guard*>(call.state); }
  static void deinit(Call& call) noexcept {
    delete reinterpret_cast<Guard*>(call.state);
    call.state = nullptr;
  }

  char* evaluate(const Arguments& arguments, unsigned long& length, char& is_null,
                 char& error) noexcept {
    result_.reset();
    attempt(error, [&] {
      read_row(arguments, row_);
      result_ = function()(row_);
    });
    return deliver(length, is_null);
  }

  void clear() noexcept {
    function_.reset();
    finished_ = false;
  }

  void add(const Call& call, const Arguments& arguments, char& error) noexcept {
    attempt(error, [&] {
      // For each level of a ROLLUP the server copies the Call, and all the copies share one state.
      if (feeder_ == nullptr) feeder_ = &call;
      if (finished_ || feeder_ != &call) {
        throw std::invalid_argument(
            "WITH ROLLUP and running windows are not supported; use a plain GROUP BY, and add up "
            "its results with he_sum");
      }
      read_row(arguments, row_);
      function().add(row_);
    });
  }

  // The server asks again for each reference to the result, as in HAVING.
  char* finish(unsigned long& length, char& is_null, char& error) noexcept {
    if (!finished_) result_.reset();
    attempt(error, [&] {
      if (!finished_) result_ = function().finish();
      finished_ = true;
    });
    return deliver(length, is_null);
  }

 private:
  explicit Guard(const char* name) : name_(name) {}

  Function& function() { return function_ ? *function_ : function_.emplace(); }

  // After a failure, no part of a group may pass for the whole of it.
  void attempt(char& error, const auto& step) noexcept {
    try {
      if (!failed_) step();
    } catch (...) {
      failed_ = true;
      result_.reset();
      fail_statement(name_);
    }
    if (failed_) error = 1;
  }

  char* deliver(unsigned long& length, char& is_null) noexcept {
    is_null = result_ ? 0 : 1;
    length = result_ ? result_->size() : 0;
    return result_ ? result_->data() : nullptr;
  }

  const char* name_;
  const Call* feeder_ = nullptr;
  std::optional<Function> function_;
  std::vector<sql::Value> row_;
  sql::Result result_;
  bool finished_ = false;
  bool failed_ = false;
};

}  // namespace hecache::mysql

// NOLINTBEGIN(bugprone-macro-parentheses)
#define HECACHE_EXPORT extern "C" [[gnu::visibility("default")]]

#define HECACHE_LIFETIME(name, Function)                                                 \
  HECACHE_EXPORT bool name##_init(hecache::mysql::Call* call,                            \
                                  hecache::mysql::Arguments* arguments, char* message) { \
    return hecache::mysql::Guard<Function>::init(#name, *call, *arguments, message);     \
  }                                                                                      \
  HECACHE_EXPORT void name##_deinit(hecache::mysql::Call* call) {                        \
    hecache::mysql::Guard<Function>::deinit(*call);                                      \
  }

// For CREATE FUNCTION name RETURNS STRING. The name starts with he_.
#define HECACHE_SCALAR(name, Function)                                                        \
  HECACHE_LIFETIME(name, Function)                                                            \
  HECACHE_EXPORT char* name(hecache::mysql::Call* call, hecache::mysql::Arguments* arguments, \
                            char*, unsigned long* length, char* is_null, char* error) {       \
    return hecache::mysql::Guard<Function>::of(*call).evaluate(*arguments, *length, *is_null, \
                                                               *error);                       \
  }

// For CREATE AGGREGATE FUNCTION name RETURNS STRING.
#define HECACHE_AGGREGATE(name, Function)                                                          \
  HECACHE_LIFETIME(name, Function)                                                                 \
  HECACHE_EXPORT void name##_clear(hecache::mysql::Call* call, char*, char*) {                     \
    hecache::mysql::Guard<Function>::of(*call).clear();                                            \
  }                                                                                                \
  HECACHE_EXPORT void name##_add(hecache::mysql::Call* call, hecache::mysql::Arguments* arguments, \
                                 char*, char* error) {                                             \
    hecache::mysql::Guard<Function>::of(*call).add(*call, *arguments, *error);                     \
  }                                                                                                \
  HECACHE_EXPORT char* name(hecache::mysql::Call* call, hecache::mysql::Arguments*, char*,         \
                            unsigned long* length, char* is_null, char* error) {                   \
    return hecache::mysql::Guard<Function>::of(*call).finish(*length, *is_null, *error);           \
  }
// NOLINTEND(bugprone-macro-parentheses)
