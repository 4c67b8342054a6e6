// inlay._core, on which the package's Python files are built. _core.pyi describes it.

#include "module.h"

#include <nanobind/stl/string_view.h>

#include "inlay/core/cancelled.h"
#include "inlay/core/error.h"
#include "inlay/core/quantities.h"
#include "interpreter.h"
#include "runner.h"
#include "text.h"

namespace inlay::python {
namespace {

namespace nb = nanobind;

template <class... Details>
void raise_as(const char* type, const Error& error, const Details&... details) {
  const nb::object raised =
      nb::module_::import_("inlay._errors").attr(type)(to_str(error.what()), details...);
  PyErr_SetObject(raised.type().ptr(), raised.ptr());
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const InvalidArgument& error) {
    raise_as("InvalidArgument", error);
  } catch (const Unsupported& error) {
    raise_as("Unsupported", error);
  } catch (const NotEnoughMemory& error) {
    raise_as("NotEnoughMemory", error, error.needed_bytes());
  } catch (const Cancelled& error) {
    raise_as("Cancelled", error);
  } catch (const Error& error) {
    raise_as("InternalError", error);
  }
}

}  // namespace
}  // namespace inlay::python

NB_MODULE(_core, module) {
  using namespace inlay::python;
  // A daemon thread keeps its session to the end.
  nanobind::set_leak_warnings(false);
  nanobind::register_exception_translator(translate);
  watch_forks();
  Py_AtExit([] {
    Termination::of_process().set(true);
    await_daemon_threads();
  });
  module.attr("version") = INLAY_VERSION;
  module.def("parse_size", inlay::parse_size);
  define_sessions(module);
  define_packer(module);
}
