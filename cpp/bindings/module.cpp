#include <openssl/crypto.h>
#include <unistd.h>

#include <exception>
#include <functional>

#include "bindings/bindings.hpp"
#include "hecache/base/errors.hpp"
#include "hecache/bigint/version.hpp"
#include "hecache/kernels/kernels.hpp"

namespace hecache::bindings {
namespace {

void raise(const char* name, const std::exception& error) {
  py::set_error(py::module_::import("hecache.errors").attr(name), error.what());
}

void translate(std::exception_ptr error) {  // NOLINT(performance-unnecessary-value-param)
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

// Once the interpreter is exiting, Python ends a thread that asks for the GIL by unwinding it,
// which would abort the process. Such a thread waits here for the exit instead. This needs a frame
// of its own, which is not noexcept.
[[gnu::noinline]] void call_or_park(const std::function<void()>& python_call) {
  struct Parking {
    bool unwound = true;
    ~Parking() {
      while (unwound) pause();
    }
  } parking;
  python_call();
  parking.unwound = false;
}

}  // namespace

void WithoutGil::acquire() noexcept {
  call_or_park([this] { PyEval_RestoreThread(state_); });
}

void WithoutGil::report(py::handle progress, double fraction) {
  acquire();
  PyObject* result = nullptr;
  call_or_park([&] { result = PyObject_CallFunction(progress.ptr(), "d", fraction); });
  const auto failure =
      result != nullptr ? nullptr : std::make_exception_ptr(py::error_already_set());
  Py_XDECREF(result);
  state_ = PyEval_SaveThread();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace hecache::bindings

PYBIND11_MODULE(_core, module) {
  using namespace hecache::bindings;
  py::register_local_exception_translator(translate);
  module.attr("__version__") = HECACHE_VERSION;
  module.def("build_info", build_info);
  bind_keys(module);
  bind_bgv(module);
  bind_ckks(module);
  bind_paillier(module);
  bind_fahe(module);
  bind_foreign_calls(module);
  bind_foreign_openfhe(module);
  bind_caches(module);
  bind_silca(module);
  bind_rache(module);
  bind_smuche(module);
  bind_columns(module);
  bind_evaluation(module);
  bind_sql_order(module);
  bind_wire(module);
  bind_openfhe(module);
  bind_paillier_paper(module);
  bind_phe(module);
  bind_sql(module);
}
