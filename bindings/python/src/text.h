#pragma once

#include <nanobind/nanobind.h>

#include <string_view>

namespace inlay::python {

/// Names come from files, and may hold bytes that are no UTF-8.
inline nanobind::str to_str(std::string_view text) {
  PyObject* const decoded =
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "backslashreplace");
  if (!decoded) throw nanobind::python_error();
  return nanobind::steal<nanobind::str>(decoded);
}

}  // namespace inlay::python
