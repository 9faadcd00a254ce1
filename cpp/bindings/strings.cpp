#include "hecache/columns/strings.hpp"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "bindings/bindings.hpp"
#include "hecache/columns/hidden_rows.hpp"
#include "hecache/columns/sealed_rows.hpp"
#include "hecache/columns/token_cipher.hpp"
#include "hecache/wire/key_record.hpp"

namespace hecache::bindings {
namespace {

// The data and the offsets of byte strings.
using StringArrays = std::pair<Array<std::uint8_t>, Array<std::int64_t>>;

Strings strings_in(const StringArrays& arrays) {
  return {std::as_bytes(view(arrays.first)), view(arrays.second)};
}

StringsOut room_in(StringArrays& arrays) {
  return {std::as_writable_bytes(writable_view(arrays.first)), writable_view(arrays.second)};
}

template <class T>
Array<T> array_of_size(std::size_t size) {
  return Array<T>(static_cast<py::ssize_t>(size));
}

StringArrays room_to_seal(const Strings& values, std::span<const bool> nulls,
                          std::size_t overhead) {
  auto offsets = array_of_size<std::int64_t>(values.size() + 1);
  lay_out_rows(values, nulls, overhead, writable_view(offsets));
  return {Array<std::uint8_t>(view(offsets).back()), offsets};
}

// Calls open(out, job), and gives back the room that the padding and the tags took.
StringArrays opened(const Strings& rows, const py::object& control, const auto& open) {
  StringArrays values{array_of_size<std::uint8_t>(rows.bytes()),
                      array_of_size<std::int64_t>(rows.size() + 1)};
  const StringsOut out = room_in(values);
  run(control, [&](Job& job) { open(out, job); });
  values.first.resize({out.offsets.back()}, false);
  return values;
}

Array<std::uint8_t> gather_bytes(const Array<std::uint8_t>& source,
                                 const Array<std::int64_t>& starts,
                                 const Array<std::int64_t>& offsets) {
  Array<std::uint8_t> data(offsets.size() == 0 ? 0 : view(offsets).back());
  const auto out = std::as_writable_bytes(writable_view(data));
  {
    const WithoutGil released;
    gather_strings(std::as_bytes(view(source)), view(starts), view(offsets), out);
  }
  return data;
}

py::tuple rank_bytes(const StringArrays& arrays) {
  const Strings strings = strings_in(arrays);
  auto ranks = array_of_size<std::int64_t>(strings.size());
  auto examples = array_of_size<std::int64_t>(strings.size());
  const auto count = [&, all = writable_view(ranks), some = writable_view(examples)] {
    const WithoutGil released;
    return rank_strings(strings, all, some);
  }();
  examples.resize({count}, false);
  return py::make_tuple(ranks, examples);
}

py::tuple hide_strings(const Key& key, const StringArrays& arrays,
                       const std::optional<Array<bool>>& nulls, const py::buffer& note,
                       const py::object& control) {
  const Strings values = strings_in(arrays);
  const ByteView own(note);
  StringArrays rows =
      room_to_seal(values, nulls ? view(*nulls) : std::span<const bool>(), kHiddenOverhead);
  const StringsOut out = room_in(rows);
  const auto record =
      run(control, [&](Job& job) { return wire::hide_rows(key, values, own.bytes(), out, job); });
  return py::make_tuple(python_bytes(record), rows);
}

py::tuple reveal_strings(const SecretKey& key, const StringArrays& records,
                         const Array<std::int64_t>& which, const StringArrays& arrays,
                         const py::object& control) {
  const Strings rows = strings_in(arrays);
  std::vector<std::vector<std::byte>> notes;
  const StringArrays values = opened(rows, control, [&](StringsOut out, Job& job) {
    notes = wire::reveal_rows(key, strings_in(records), view(which), rows, out, job);
  });
  py::list listed;
  for (const auto& note : notes) listed.append(python_bytes(note));
  return py::make_tuple(values, listed);
}

TokenCipher::Use use_of(bool notes) {
  return notes ? TokenCipher::Use::kNotes : TokenCipher::Use::kValues;
}

StringArrays encrypt_tokens(const TokenCipher& cipher, const StringArrays& arrays, bool notes,
                            const py::object& control) {
  const Strings values = strings_in(arrays);
  StringArrays tokens = room_to_seal(values, {}, kTokenOverhead);
  const StringsOut out = room_in(tokens);
  run(control, [&](Job& job) { cipher.encrypt(values, use_of(notes), out, job); });
  return tokens;
}

StringArrays decrypt_tokens(const TokenCipher& cipher, const StringArrays& arrays, bool notes,
                            const py::object& control) {
  const Strings tokens = strings_in(arrays);
  return opened(tokens, control,
                [&](StringsOut out, Job& job) { cipher.decrypt(tokens, use_of(notes), out, job); });
}

}  // namespace

void bind_strings(py::module_& module) {
  module.def("gather_strings", gather_bytes);
  module.def("rank_strings", rank_bytes);
  module.def("hide_strings", hide_strings);
  module.def("reveal_strings", reveal_strings);
  module.def("key_of_record", [](const py::buffer& record) {
    return to_hex(wire::key_of_record(ByteView(record).bytes()));
  });
  py::classh<TokenCipher>(module, "TokenCipher")
      .def(py::init([](const SecretKey& key, const py::buffer& domain) {
        return TokenCipher(key, ByteView(domain).bytes());
      }))
      .def("encrypt", encrypt_tokens)
      .def("decrypt", decrypt_tokens);
}

}  // namespace hecache::bindings
