// What the SQL functions take and give, whichever database calls them.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>

namespace hecache::sql {

// NULL, an integer, a double, or bytes: a blob, text, or a decimal as text.
using Value = std::variant<std::monostate, std::int64_t, double, std::string_view>;
using Row = std::span<const Value>;
// A blob, or NULL.
using Result = std::optional<std::string>;

inline bool is_null(const Value& value) { return std::holds_alternative<std::monostate>(value); }

}  // namespace hecache::sql
