#include <memory>
#include <string>
#include <vector>

#include "bindings/bindings.hpp"
#include "hecache/threshold/answer.hpp"
#include "hecache/threshold/opening.hpp"
#include "hecache/threshold/party.hpp"

namespace hecache::bindings {

void bind_threshold(py::module_& module) {
  using threshold::Party;
  using threshold::Share;
  using Buffers = std::vector<py::buffer>;
  using Names = std::vector<std::string>;

  py::classh<threshold::Group>(module, "Group")
      .def(py::init<std::shared_ptr<const bgv::Scheme>, Names, std::size_t>())
      .def_property_readonly("names", &threshold::Group::names)
      .def_property_readonly("threshold", &threshold::Group::threshold)
      .def_property_readonly("scheme", &threshold::Group::scheme);

  // These keep the GIL, since a party serves one thread at a time.
  py::classh<Party>(module, "Party")
      .def(py::init([](const threshold::Group& group, const std::string& name) {
        return std::make_shared<Party>(group, group.number_of(name));
      }))
      .def_property_readonly("group", &Party::group)
      .def_property_readonly("name", &Party::name)
      .def("hello", [](const Party& party) { return python_bytes(party.hello()); })
      .def("offer",
           [](Party& party, const Buffers& all) {
             return python_bytes(party.offer(ByteViews(all).bytes));
           })
      .def("finish",
           [](Party& party, const Buffers& all) { return party.finish(ByteViews(all).bytes); });

  py::classh<Share>(module, "Share")
      .def_property_readonly("group", &Share::group)
      .def_property_readonly("name", &Share::name)
      .def_property_readonly(
          "public_key",
          [](const Share& share) -> std::shared_ptr<const Key> { return share.public_key(); })
      .def("find_single_rows",
           [](const Share& share, const Store& store) {
             Array<bool> rows(static_cast<py::ssize_t>(store.size()));
             const auto out = writable_view(rows);
             {
               const WithoutGil released;
               threshold::find_single_rows(*share.public_key(), store, out);
             }
             return rows;
           })
      .def("decrypt_part",
           [](const Share& share, const std::vector<Store>& stores, const py::buffer& layout,
              const Names& among, const py::object& control) {
             const ByteView source(layout);
             return python_bytes(run(control, [&](Job& job) {
               return threshold::decrypt_part(share, stores, source.bytes(), among, job);
             }));
           });

  module.def("combine_parts",
             [](std::vector<Store> stores, const py::buffer& layout, const Buffers& all) {
               const ByteView source(layout);
               const ByteViews parts(all);
               const WithoutGil released;
               return threshold::combine(std::move(stores), source.bytes(), parts.bytes);
             });
}

}  // namespace hecache::bindings
