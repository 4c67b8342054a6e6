#pragma once

// What a fragment of C++ in the manual may use without declaring it.

#include <inlay/inlay.h>

#include <cstdio>

using namespace inlay;

extern std::shared_ptr<ComputingGraph> graph;
extern onnx::Model model;
extern SymbolVar x, y;
extern std::unique_ptr<AsyncExecutable> func, executable, encoder, decoder;
