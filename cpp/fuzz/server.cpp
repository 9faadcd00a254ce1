#include "fuzz/server.hpp"

#include <dlfcn.h>

#include <array>
#include <exception>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>

#include "adapters/mysql/guard.hpp"
#include "fuzz/target.hpp"

namespace hecache::fuzz {
namespace {

using mysql::Arguments;
using mysql::Call;
using mysql::Type;

std::exception_ptr statement_failure;

struct Loaded {
  explicit Loaded(const std::string& name) {
    const auto find = [&]<class Pointer>(Pointer& pointer, const char* suffix) {
      pointer = reinterpret_cast<Pointer>(dlsym(RTLD_DEFAULT, (name + suffix).c_str()));
    };
    find(init, "_init");
    if (init == nullptr || !name.starts_with("he_") || name.find('\0') != std::string::npos) {
      throw std::invalid_argument("there is no such function");
    }
    find(deinit, "_deinit");
    find(clear, "_clear");
    find(add, "_add");
    find(result, "");
  }

  bool (*init)(Call*, Arguments*, char*) = nullptr;
  void (*deinit)(Call*) = nullptr;
  void (*clear)(Call*, char*, char*) = nullptr;
  void (*add)(Call*, Arguments*, char*, char*) = nullptr;
  char* (*result)(Call*, Arguments*, char*, unsigned long*, char*, char*) = nullptr;
};

class Row {
 public:
  explicit Row(std::span<const Blob> cells) {
    storage_.reserve(cells.size());
    for (const Blob& cell : cells) {
      const char letter = cell.empty() ? 'n' : std::to_integer<char>(cell[0]);
      Blob& value = storage_.emplace_back(cell.begin() + (cell.empty() ? 0 : 1), cell.end());
      Type type = letter == 'd' ? Type::kDecimal : Type::kString;
      if (letter == 'i' || letter == 'r') {
        type = letter == 'i' ? Type::kInteger : Type::kReal;
        value.resize(8);
      }
      reseal(value);
      // An empty string is not NULL.
      value.reserve(1);
      types_.push_back(type);
      values_.push_back(letter == 'n' ? nullptr : reinterpret_cast<char*>(value.data()));
      lengths_.push_back(value.size());
    }
    arguments.count = static_cast<unsigned>(cells.size());
    arguments.types = types_.data();
    arguments.values = values_.data();
    arguments.lengths = lengths_.data();
  }

  Arguments arguments{};

 private:
  std::vector<Blob> storage_;
  std::vector<Type> types_;
  std::vector<char*> values_;
  std::vector<unsigned long> lengths_;
};

}  // namespace

// The guard calls this while it handles the exception.
HECACHE_EXPORT void my_message_sql(unsigned /*code*/, const char* /*text*/,
                                   unsigned long /*flags*/) {
  statement_failure = std::current_exception();
}

std::vector<Blob> call_function(const Input& input) {
  std::string name(reinterpret_cast<const char*>(input.front().data()), input.front().size());
  if (name.empty() || name.back() < '0' || name.back() > '9') return {};
  const auto count = static_cast<std::size_t>(name.back() - '0');
  name.pop_back();
  const Loaded function(name);

  Call call{};
  std::array<char, mysql::kMessageBytes> message{};
  Row unknown{Input(count)};
  if (function.init(&call, &unknown.arguments, message.data())) {
    throw std::invalid_argument(message.data());
  }
  std::vector<Blob> results;
  char is_null = 0;
  char error = 0;
  const auto fetch = [&](Row& row) {
    unsigned long length = 0;
    const auto* bytes = reinterpret_cast<const std::byte*>(
        function.result(&call, &row.arguments, nullptr, &length, &is_null, &error));
    check(error == 0 || is_null == 1, "a function gave a result after an error");
    if (is_null == 0) results.emplace_back(bytes, bytes + length);
  };
  if (function.clear != nullptr) function.clear(&call, &is_null, &error);
  for (auto rest = std::span(input).subspan(1); rest.size() >= count; rest = rest.subspan(count)) {
    Row row(rest.first(count));
    if (function.add != nullptr) {
      function.add(&call, &row.arguments, &is_null, &error);
    } else {
      fetch(row);
    }
    if (count == 0) break;
  }
  if (function.add != nullptr) fetch(unknown);
  function.deinit(&call);

  check((error != 0) == (statement_failure != nullptr), "an error did not fail the statement");
  if (error != 0) std::rethrow_exception(std::exchange(statement_failure, nullptr));
  return results;
}

}  // namespace hecache::fuzz
