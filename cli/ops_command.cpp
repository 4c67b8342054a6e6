#include <fmt/format.h>

#include "commands.h"
#include "inlay/onnx/import.h"

namespace inlay::cli {

ExitStatus run(const OpsArguments& arguments) {
  for (const onnx::SupportedOperator& op : onnx::supported_operators()) {
    if (arguments.opsets) {
      fmt::print("{:<40}{:>3} to {}\n", op.name, op.first_opset, op.last_opset);
    } else {
      fmt::print("{}\n", op.name);
    }
  }
  return ExitStatus::kDone;
}

}  // namespace inlay::cli
