#pragma once

#include <nanobind/nanobind.h>

namespace inlay::python {

void define_sessions(nanobind::module_& module);
void define_packer(nanobind::module_& module);

}  // namespace inlay::python
