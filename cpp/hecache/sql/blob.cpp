#include "hecache/sql/blob.hpp"

#include <stdexcept>
#include <vector>

#include "hecache/wire/blob_format.hpp"

namespace hecache::sql {

Bytes blob_bytes(const Value& value) {
  const auto* bytes = std::get_if<std::string_view>(&value);
  // MySQL passes a decimal as text.
  if (bytes == nullptr ||
      (!bytes->empty() && bytes->find_first_not_of("-.0123456789") == std::string_view::npos)) {
    throw std::invalid_argument("expected a blob, not a clear number; encrypt it first");
  }
  return std::as_bytes(std::span(*bytes));
}

std::string to_blob(const Context& context, const Scale& scale,
                    std::span<const Block* const> blocks) {
  return written([&](Writer& writer) { wire::write_numbers(writer, context, scale, blocks); });
}

std::string to_blob(const Numbers& numbers) {
  std::vector<const Block*> blocks;
  blocks.reserve(numbers.blocks.size());
  for (const Block& block : numbers.blocks) blocks.push_back(&block);
  return to_blob(numbers.context, numbers.scale, blocks);
}

std::string to_blob(const Store& store, Family family, const Integer& denominator) {
  if (store.blocks().size() != 1) throw std::invalid_argument("a blob holds one block");
  const Block* block = store.blocks().front().get();
  return to_blob(store.context(), {family, block->count, denominator, 0, {1}}, {&block, 1});
}

}  // namespace hecache::sql
