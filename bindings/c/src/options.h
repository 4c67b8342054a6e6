#pragma once

#include "inlay/exec/session.h"
#include "inlay/inlay_c.h"
#include "inlay/plan/options.h"

struct inlay_options {
  inlay::GraphOptions graph;
  bool check_weights = false;

  /// Opens an ONNX file or a saved plan with these options.
  inlay::Session open(const char* path) const;
};
