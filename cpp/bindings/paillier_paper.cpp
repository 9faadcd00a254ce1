#include <cstdint>
#include <stdexcept>
#include <vector>

#include "bindings/bindings.hpp"
#include "bindings/paillier_whole.hpp"
#include "hecache/columns/overflow_groups.hpp"

namespace hecache::bindings {
namespace {

// One number in each row.
using Rows = Array<std::uint8_t>;

Rows new_rows(py::ssize_t count, std::size_t width) {
  return Rows({count, static_cast<py::ssize_t>(width)});
}

py::tuple place_in_groups(const Array<std::uint64_t>& values, std::size_t slices,
                          std::uint64_t capacity) {
  Array<std::int64_t> places(values.size());
  const auto in = view(values);
  const auto out = writable_view(places);
  const std::vector<std::int64_t> starts = [&] {
    const WithoutGil released;
    return overflow::place(in, slices, capacity, out);
  }();
  return py::make_tuple(
      places, Array<std::int64_t>(static_cast<py::ssize_t>(starts.size()), starts.data()));
}

Rows encrypt_whole(const Scheme& scheme, const Rows& plaintexts, const py::object& control) {
  const auto& system = system_of(scheme);
  Rows ciphertexts = new_rows(plaintexts.shape(0), overflow::ciphertext_bytes(system));
  const auto width = static_cast<std::size_t>(plaintexts.shape(1));
  const auto in = std::as_bytes(view(plaintexts));
  const auto out = std::as_writable_bytes(writable_view(ciphertexts));
  run(control, [&](Job& job) { overflow::encrypt(system, in, width, out, job); });
  return ciphertexts;
}

Rows decrypt_whole(const SecretKey& key, const Rows& ciphertexts, std::size_t width,
                   const py::object& control) {
  const auto& trapdoor = trapdoor_of(key);
  Rows plaintexts = new_rows(ciphertexts.shape(0), width);
  const auto in = std::as_bytes(view(ciphertexts));
  const auto out = std::as_writable_bytes(writable_view(plaintexts));
  run(control, [&](Job& job) { overflow::decrypt(trapdoor, in, width, out, job); });
  return plaintexts;
}

Rows multiply_subsets(const Scheme& scheme, const Rows& blocks, const Array<std::int64_t>& members,
                      const Array<std::int64_t>& starts, const py::object& control) {
  const auto& system = system_of(scheme);
  Rows products = new_rows(starts.size() - 1, overflow::ciphertext_bytes(system));
  const auto in = std::as_bytes(view(blocks));
  const auto listed = view(members);
  const auto firsts = view(starts);
  const auto out = std::as_writable_bytes(writable_view(products));
  run(control, [&](Job& job) { overflow::multiply_subsets(system, in, listed, firsts, out, job); });
  return products;
}

}  // namespace

void bind_paillier_paper(py::module_& module) {
  module.def("whole_plaintext_bytes",
             [](const Scheme& scheme) { return overflow::plaintext_bytes(system_of(scheme)); });
  module.def("place_in_groups", place_in_groups);
  module.def("encrypt_whole", encrypt_whole);
  module.def("decrypt_whole", decrypt_whole);
  module.def("multiply_subsets", multiply_subsets);
}

}  // namespace hecache::bindings
