#include <openssl/crypto.h>

#include <exception>
#include <new>

#include "adapters/openfhe/scheme.hpp"
#include "bindings/bindings.hpp"
#include "hecache/base/errors.hpp"
#include "hecache/bigint/version.hpp"
#include "hecache/kernels/kernels.hpp"

namespace hecache::bindings {
namespace {

void raise(const char* name, const std::exception& error) {
  py::set_error(py::module_::import("hecache.errors").attr(name), error.what());
}

void raise_out_of_memory() {
  PyErr_Clear();
  const py::object error = py::module_::import("hecache.errors").attr("_OutOfMemoryError")();
  py::set_error(py::type::handle_of(error), error);
}

void translate(std::exception_ptr error) {  // NOLINT(performance-unnecessary-value-param)
  // When Python cannot allocate an object, pybind11 would raise RuntimeError in place of that.
  if (PyErr_Occurred() != nullptr && PyErr_ExceptionMatches(PyExc_MemoryError) != 0) {
    raise_out_of_memory();
    return;
  }
  try {
    if (error) std::rethrow_exception(error);
  } catch (const WrongKeyError& problem) {
    raise("WrongKeyError", problem);
  } catch (const CorruptDataError& problem) {
    raise("CorruptDataError", problem);
  } catch (const CapacityError& problem) {
    raise("CapacityError", problem);
  } catch (const Error& problem) {
    raise("Error", problem);
  } catch (const std::bad_alloc&) {
    raise_out_of_memory();
  }
}

py::dict build_info() {
  py::dict info;
  info["isa"] = kernels::active_set();
  info["available_isas"] = kernels::available_sets();
  info["compiler"] = __VERSION__;
  info["openssl"] = OpenSSL_version(OPENSSL_VERSION_STRING);
  info["gmp"] = bigint_version();
  return info;
}

}  // namespace

}  // namespace hecache::bindings

PYBIND11_MODULE(_core, module) {
  using namespace hecache::bindings;
  pybind11::register_local_exception_translator(translate);
  module.attr("__version__") = HECACHE_VERSION;
  module.def("build_info", build_info);
  bind_keys(module);
  bind_bgv(module);
  bind_ckks(module);
  bind_paillier(module);
  bind_fahe(module);
  hecache::foreign::guard_forks_and_exit();
  module.def("openfhe_backend_keygen", hecache::foreign::keygen);
  bind_caches(module);
  bind_silca(module);
  bind_rache(module);
  bind_smuche(module);
  bind_columns(module);
  bind_evaluation(module);
  bind_sql_order(module);
  bind_threshold(module);
  bind_wire(module);
  bind_openfhe(module);
  bind_paillier_paper(module);
  bind_phe(module);
  bind_sql(module);
  bind_strings(module);
}
