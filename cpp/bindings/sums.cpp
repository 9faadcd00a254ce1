#include "bindings/sums.hpp"

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <tuple>
#include <utility>
#include <vector>

#include "hecache/columns/factored_sum.hpp"
#include "hecache/columns/flood.hpp"
#include "hecache/columns/forms.hpp"
#include "hecache/columns/lined_up.hpp"
#include "hecache/columns/masked_sum.hpp"
#include "hecache/columns/own_slots.hpp"

namespace hecache::bindings {
namespace {

using Indices = Array<std::int64_t>;
using Ignored = std::optional<Array<bool>>;
using TermFields = std::vector<std::tuple<const Store*, py::object, Indices, unsigned>>;

std::vector<SumTerm> sum_terms(const TermFields& fields) {
  if (fields.empty()) throw std::invalid_argument("there is nothing to sum");
  std::vector<SumTerm> terms;
  terms.reserve(fields.size());
  for (const auto& [store, slots, weights, shift] : fields) {
    terms.push_back({{store, row_map(slots)}, view(weights), shift});
  }
  return terms;
}

std::span<const bool> ignored_rows(const Ignored& ignored, const RowMap& rows) {
  if (!ignored) return {};
  if (view(*ignored).size() != rows.size) throw std::invalid_argument("the lengths differ");
  return view(*ignored);
}

template <auto kSums>
Store sum_groups(const TermFields& fields, const std::optional<Indices>& ids, std::size_t count,
                 const py::object& control) {
  const std::vector<SumTerm> terms = sum_terms(fields);
  const Groups groups{ids ? view(*ids) : std::span<const std::int64_t>(), count};
  return run(control, [&](Job& job) { return kSums(terms, groups, job); });
}

template <class KeyType>
Store flood_rows(const TermFields& fields, const Indices& offsets, const KeyType& key,
                 const py::object& control) {
  const std::vector<SumTerm> terms = fields.empty() ? std::vector<SumTerm>() : sum_terms(fields);
  const FloodedRows rows{terms, view(offsets)};
  return run(control, [&](Job& job) { return flood(rows, key, job); });
}

using MaskedFields = std::vector<std::tuple<const Store*, std::size_t, Array<std::uint8_t>, bool>>;

Store sum_masked(const MaskedFields& fields, const py::object& control) {
  std::vector<MaskedTerm> terms;
  terms.reserve(fields.size());
  for (const auto& [store, first, bits, negated] : fields) {
    terms.push_back({store, first, view(bits), negated});
  }
  return run(control, [&](Job& job) { return masked_sum(terms, job); });
}

std::optional<std::pair<Store, Indices>> add_terms(const TermFields& fields, const Ignored& ignored,
                                                   unsigned digit_bits, const py::object& control) {
  const std::vector<SumTerm> terms = sum_terms(fields);
  const auto skipped = ignored_rows(ignored, terms.front().selection.rows);
  Indices slots(static_cast<py::ssize_t>(terms.front().selection.rows.size));
  const auto out = writable_view(slots);
  std::optional<Store> store =
      run(control, [&](Job& job) { return add_lined_up(terms, skipped, digit_bits, out, job); });
  if (!store) return std::nullopt;
  return std::pair(*std::move(store), std::move(slots));
}

std::pair<Store, Indices> keep_own(const Store& store, const py::object& rows,
                                   const Ignored& ignored, const py::object& control) {
  const Selection selection{&store, row_map(rows)};
  const auto skipped = ignored_rows(ignored, selection.rows);
  Indices slots(static_cast<py::ssize_t>(selection.rows.size));
  const auto out = writable_view(slots);
  return {run(control, [&](Job& job) { return own_slots(selection, skipped, out, job); }), slots};
}

}  // namespace

RowMap row_map(py::handle slots) {
  if (PyRange_Check(slots.ptr())) {
    if (slots.attr("step").cast<int>() != 1) throw std::invalid_argument("slots must step by 1");
    return {nullptr, slots.attr("start").cast<std::int64_t>(), py::len(slots)};
  }
  if (!Indices::check_(slots)) throw py::type_error("slots must be a contiguous int64 array");
  const auto listed = view(py::reinterpret_borrow<Indices>(slots));
  return {listed.data(), 0, listed.size()};
}

void bind_sums(py::module_& module) {
  module.def("weighted_sums", sum_groups<weighted_sums>);
  module.def("masked_sum", sum_masked);
  module.def("can_factor", can_factor);
  module.def("factored_sums", sum_groups<factored_sums>);
  module.def("form_sizes", [](const Store& store) {
    const FormSizes sizes = form_sizes(store);
    return std::pair(sizes.factored, sizes.explicit_form);
  });
  module.def("explicit_form", [](const Store& store, const py::object& control) {
    return run(control, [&](Job& job) { return explicit_form(store, job); });
  });
  module.def("flood", flood_rows<bgv::EvaluationKey>);
  module.def("flood", flood_rows<Key>);
  module.def("add_lined_up", add_terms);
  module.def("parts_of_total", parts_of_total);
  module.def("own_slots", keep_own);
  module.def("holds_rows", [](const Store& store, const py::object& rows, const Ignored& ignored) {
    const RowMap map = row_map(rows);
    return holds_rows({&store, map}, ignored_rows(ignored, map));
  });
  module.def("contents_of", [](const Store& store) {
    const Contents contents = contents_of(store);
    return std::pair(contents.numbers, contents.partial_sums);
  });
}

}  // namespace hecache::bindings
