#pragma once

#include <memory>

#include "weight_stream.h"

namespace inlay::exec {

/// For a plan whose weights stream to `comp_node`, which is an accelerator.
std::unique_ptr<WeightStream> make_device_stream(const Plan& plan, CompNode comp_node);

}  // namespace inlay::exec
