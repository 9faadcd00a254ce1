#include "adapters/mysql/guard.hpp"

#include <dlfcn.h>

#include <array>
#include <cstdio>
#include <cstring>
#include <new>

#include "hecache/base/errors.hpp"

namespace hecache::mysql {
namespace {

// The documented error flag only turns results into NULL, which INSERT ... SELECT would commit.
// This function of the server's fails the statement.
using Raise = void (*)(unsigned code, const char* text, unsigned long flags);
constexpr unsigned kUnknownError = 1105;

const auto raise_in_server = reinterpret_cast<Raise>(dlsym(RTLD_DEFAULT, "my_message_sql"));

template <class T>
T load(const char* source) {
  T value;
  std::memcpy(&value, source, sizeof value);
  return value;
}

}  // namespace

void require_error_channel() {
  if (raise_in_server == nullptr) {
    throw Error("this server lets no function raise an error; use MySQL 8 or later, or MariaDB");
  }
}

void describe_failure(const char* function, char* message) noexcept {
  const auto say = [&](const char* kind, const char* cause) {
    static_cast<void>(
        std::snprintf(message, kMessageBytes, "hecache: %s: %s: %s", kind, function, cause));
  };
  try {
    throw;
  } catch (const WrongKeyError& problem) {
    say("WrongKeyError", problem.what());
  } catch (const CorruptDataError& problem) {
    say("CorruptDataError", problem.what());
  } catch (const CapacityError& problem) {
    say("CapacityError", problem.what());
  } catch (const std::invalid_argument& problem) {
    say("ValueError", problem.what());
  } catch (const std::bad_alloc&) {
    say("MemoryError", "the database server is out of memory");
  } catch (const std::exception& problem) {
    say("Error", problem.what());
  } catch (...) {
    say("Error", "an unknown failure");
  }
}

void fail_statement(const char* function) noexcept {
  std::array<char, kMessageBytes> message{};
  describe_failure(function, message.data());
  raise_in_server(kUnknownError, message.data(), 0);
}

void read_row(const Arguments& arguments, std::vector<sql::Value>& row) {
  row.resize(arguments.count);
  for (unsigned i = 0; i < arguments.count; ++i) {
    const char* value = arguments.values[i];
    const Type type = arguments.types[i];
    if (value == nullptr) {
      row[i] = std::monostate{};
    } else if (type == Type::kInteger) {
      row[i] = load<std::int64_t>(value);
    } else if (type == Type::kReal) {
      row[i] = load<double>(value);
    } else if (type == Type::kString || type == Type::kDecimal) {
      row[i] = std::string_view(value, arguments.lengths[i]);
    } else {
      throw std::invalid_argument("an argument must be a single value");
    }
  }
}

}  // namespace hecache::mysql
