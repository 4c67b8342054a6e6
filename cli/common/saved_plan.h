#pragma once

#include <string>

#include "common/settings.h"
#include "inlay/exec/session.h"

namespace inlay::cli {

/// By its first bytes, or by its name, so that a damaged saved plan is not blamed as a damaged ONNX file.
bool is_meant_as_saved_plan(const std::string& path);

/// `reserved_bytes` is what the command needs beyond inlay-run.
Session load_saved_plan(const SessionSettings& settings, size_t reserved_bytes = 0,
                        bool check_weights = false);

/// Throws the error for a flag that would need another plan than the saved one.
[[noreturn]] void refuse_for_saved_plan(const std::string& flag, const std::string& path);

/// With a saved plan, --dim sizes made-up inputs. Throws for one that the plan does not serve, or that would
/// choose nothing because `has_own_inputs`.
void check_made_up_dims(const Session& session, const SessionSettings& settings, bool has_own_inputs);

}  // namespace inlay::cli
