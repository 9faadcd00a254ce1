// Blobs, and the SQL functions for SQLite.
#include <algorithm>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "bindings/bindings.hpp"
#include "bindings/integer.hpp"
#include "hecache/sql/blob.hpp"
#include "hecache/sql/functions.hpp"
#include "hecache/wire/blob_format.hpp"

namespace hecache::bindings {
namespace {

// The values point into the arguments, which are all immutable.
template <class Function>
std::vector<sql::Value> sql_row(const py::args& arguments) {
  if (arguments.size() < Function::kLeast || arguments.size() > Function::kMost) {
    throw std::invalid_argument(std::string("wrong number of arguments; call it as ") +
                                Function::kUsage);
  }
  std::vector<sql::Value> row;
  row.reserve(arguments.size());
  for (const py::handle each : arguments) {
    if (each.is_none()) {
      row.emplace_back();
    } else if (py::isinstance<py::int_>(each)) {
      row.emplace_back(each.cast<std::int64_t>());
    } else if (py::isinstance<py::float_>(each)) {
      row.emplace_back(each.cast<double>());
    } else if (py::isinstance<py::bytes>(each) || py::isinstance<py::str>(each)) {
      row.emplace_back(each.cast<std::string_view>());
    } else {
      throw py::type_error("an SQL value is None, an int, a float, a str or bytes");
    }
  }
  return row;
}

std::optional<py::bytes> sql_result(const auto& compute) {
  const sql::Result result = [&] {
    const WithoutGil released;
    return compute();
  }();
  if (!result) return std::nullopt;
  return py::bytes(*result);
}

template <class Function>
std::optional<py::bytes> call_scalar(const py::args& arguments) {
  const auto row = sql_row<Function>(arguments);
  return sql_result([&] { return Function()(row); });
}

template <class Function>
void bind_aggregate(py::module_& module, const char* name) {
  const auto step = [](Function& self, const py::args& arguments) {
    const auto row = sql_row<Function>(arguments);
    // A row of weights costs less than handing over the GIL.
    std::optional<WithoutGil> released;
    if (!std::is_same_v<Function, sql::CollectWeights> &&
        !std::is_same_v<Function, sql::CollectGroupWeights>) {
      released.emplace();
    }
    self.add(row);
  };
  py::class_<Function>(module, name)
      .def(py::init())
      .def("step", step)
      .def("finalize", [](Function& self) { return sql_result([&] { return self.finish(); }); });
}

// sqlite3 discards a callback's exception. A wrapper in Python could not keep them all, because
// Ctrl-C may strike as the wrapper is entered, before its `try`.
py::cpp_function recording(const py::function& function, const py::str& name,
                           const py::list& failures) {
  return py::cpp_function([function, name, failures](const py::args& arguments) {
    PyObject* result = PyObject_CallObject(function.ptr(), arguments.ptr());
    if (result != nullptr) return py::reinterpret_steal<py::object>(result);
    py::error_already_set error;
    py::list(failures).append(py::make_tuple(name, error.value()));
    throw std::move(error);
  });
}

using BlobTerm = std::tuple<py::int_, const Store*, std::size_t>;

py::bytes write_blob(const Store* keyed, std::uint8_t family, std::size_t count,
                     const py::int_& denominator, const py::int_& offset,
                     const std::vector<BlobTerm>& terms) {
  Context context = keyed != nullptr ? keyed->context() : Context{};
  Scale scale{static_cast<Family>(family), count, to_integer(denominator), to_integer(offset), {}};
  std::vector<const Block*> blocks;
  for (const auto& [multiplier, store, block] : terms) {
    join_context(context, store->context());
    if (block >= store->blocks().size() || store->blocks()[block]->count != count) {
      throw std::invalid_argument("there is no such block");
    }
    scale.multipliers.push_back(to_integer(multiplier));
    blocks.push_back(store->blocks()[block].get());
  }
  const std::string blob = [&] {
    const WithoutGil released;
    return sql::to_blob(context, scale, blocks);
  }();
  return {blob};
}

// Each blob's scale, and one store of all their blocks in order, unless none has a key.
py::tuple read_blobs(const py::iterable& blobs) {
  Context context;
  std::vector<std::shared_ptr<const Block>> blocks;
  py::list scales;
  for (const py::handle blob : blobs) {
    const ByteView source(py::reinterpret_borrow<py::buffer>(blob));
    Numbers numbers = [&] {
      const WithoutGil released;
      return wire::read_numbers(source.bytes());
    }();
    join_context(context, numbers.context);
    for (Block& block : numbers.blocks) blocks.push_back(std::make_shared<Block>(std::move(block)));
    const Scale& scale = numbers.scale;
    py::list multipliers;
    for (const Integer& multiplier : scale.multipliers) multipliers.append(to_python(multiplier));
    scales.append(py::make_tuple(static_cast<int>(scale.family), scale.count,
                                 to_python(scale.denominator), to_python(scale.offset),
                                 multipliers));
  }
  if (!context.scheme) return py::make_tuple(scales, py::none());
  return py::make_tuple(scales, Store(context, std::move(blocks)));
}

Array<std::int64_t> group_array(const std::vector<std::uint32_t>& groups) {
  Array<std::int64_t> out(static_cast<py::ssize_t>(groups.size()));
  std::ranges::copy(groups, writable_view(out).begin());
  return out;
}

// The denominator, the groups that have an offset, their offsets, the terms, and a store of no slot
// that names the key, if there is one.
py::tuple read_group_sums(const py::buffer& blob) {
  const ByteView source(blob);
  const GroupSums sums = [&] {
    const WithoutGil released;
    return wire::read_group_sums(source.bytes());
  }();
  py::list offsets;
  for (const std::int64_t offset : sums.offsets.narrow()) offsets.append(offset);
  while (offsets.size() < sums.offsets.size())
    offsets.append(to_python(sums.offsets[offsets.size()]));
  py::list terms;
  for (const auto& [multiplier, groups, store] : sums.terms) {
    terms.append(py::make_tuple(to_python(multiplier), group_array(groups), store));
  }
  const py::object keyed = sums.context.scheme ? py::cast(Store(sums.context, {})) : py::none();
  return py::make_tuple(to_python(sums.denominator), group_array(sums.offset_groups), offsets,
                        terms, keyed);
}

}  // namespace

void bind_sql(py::module_& module) {
  module.def("write_blob", write_blob);
  module.def("read_blobs", read_blobs);
  module.def("read_group_sums", read_group_sums);
  module.def("sql_recording", recording);
  module.def("sql_version", call_scalar<sql::Version>);
  module.def("sql_add", call_scalar<sql::Add>);
  module.def("sql_multiply", call_scalar<sql::Multiply>);
  bind_aggregate<sql::Sum>(module, "SqlSum");
  bind_aggregate<sql::CollectWeights>(module, "SqlWeights");
  bind_aggregate<sql::WeightedSum>(module, "SqlWeightedSum");
  bind_aggregate<sql::CollectGroupWeights>(module, "SqlGroupWeights");
  bind_aggregate<sql::SumGroups>(module, "SqlGroupSums");
}

}  // namespace hecache::bindings
