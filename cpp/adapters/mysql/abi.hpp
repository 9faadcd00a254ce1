// What MySQL and MariaDB pass to a loadable function. It is declared here so that building needs no
// header of theirs; tests/mysql_test.cpp compares it with <mysql.h>.
#pragma once

namespace hecache::mysql {

// Item_result. A decimal is passed as text.
// NOLINTNEXTLINE(performance-enum-size): the server chose the size.
enum class Type : int { kString = 0, kReal = 1, kInteger = 2, kRow = 3, kDecimal = 4 };

// UDF_ARGS.
struct Arguments {
  unsigned count;
  Type* types;    // `init` may change these, and the server then converts
  char** values;  // a null pointer is NULL
  unsigned long* lengths;
  char* maybe_null;
  char** attributes;
  unsigned long* attribute_lengths;
  void* extension;
};

// UDF_INIT: one use of a function in one statement.
struct Call {
  bool maybe_null;
  unsigned decimals;
  unsigned long max_length;
  char* state;
  bool constant;
  void* extension;
};

// MYSQL_ERRMSG_SIZE, which counts the final zero.
inline constexpr unsigned kMessageBytes = 512;
// LONGBLOB. With less, a temporary table cuts a result short without a warning.
inline constexpr unsigned long kLongBlob = 4294967295;

}  // namespace hecache::mysql
