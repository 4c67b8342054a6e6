// Any bytes as a saved plan: loaded, and run if that takes little. A refusal must be an `InvalidArgument` or
// an `Unsupported`, or a lack of room.
//
// The checksums are made right first, or hardly a mutation would reach the decoder.

#include <algorithm>
#include <future>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/elements.h"
#include "inlay/core/error.h"
#include "inlay/exec/session.h"
#include "support/plan_bytes.h"
#include "support/scratch_folder.h"

namespace inlay {
namespace {

constexpr size_t kMostBytes = 256 << 10;

bool is_small(const PlanSummary& plan) {
  // A loop may do much work in little memory.
  const auto is_quick = [](const PlanSummary::Step& step) {
    return !step.flops.is_constant() || step.flops.value() <= (16 << 20);
  };
  return plan.dynamic_tensors.empty() && std::ranges::all_of(plan.steps, is_quick) &&
         std::max({plan.arena_bytes, plan.weight_bytes, plan.io_bytes}) <= kMostBytes;
}

/// With each bounded dim at its bound over `divisor`.
void run(Session& session, int64_t divisor) {
  DimValues dims;
  for (const auto& [name, value] : session.fixed_dims()) dims.set(name, value);
  for (const auto& [name, most] : session.max_dims()) dims.set(name, most / divisor);
  for (const Session::Port& input : session.inputs()) {
    const TensorShape shape = evaluate_shape(input.shape, dims);
    // The plan's size leaves out the inputs that nothing reads.
    if (shape.total_nr_elems() > kMostBytes) return;
    session.bind_input(input.name,
                       make_real_tensor(std::vector<double>(shape.total_nr_elems(), 1), shape, input.dtype));
  }
  for (const Session::Port& output : session.outputs()) {
    const std::optional<TensorShape> shape = session.output_shape(output.name);
    if (!shape || shape->total_nr_elems() > kMostBytes) return;
  }
  // A loop may never end.
  auto result = std::async(std::launch::async, [&] { session.run(); });
  while (result.wait_for(std::chrono::milliseconds(200)) != std::future_status::ready) session.cancel();
  result.get();
}

void load_and_run(const std::string& path) {
  Session session = Session::load(path, {.threads = 1});
  session.schedule_text();
  if (!is_small(session.summary())) return;
  run(session, 1);
  if (!session.max_dims().empty()) run(session, 5);
}

}  // namespace
}  // namespace inlay

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const inlay::test::ScratchFolder kFolder;
  const std::string bytes(reinterpret_cast<const char*>(data), size);
  try {
    inlay::load_and_run(kFolder.write("plan.inlay", inlay::test::resealed(bytes)));
  } catch (const inlay::InvalidArgument&) {
  } catch (const inlay::Unsupported&) {
  } catch (const inlay::Cancelled&) {
  } catch (const inlay::NotEnoughMemory&) {
    // libFuzzer itself reports a large allocation, before it can fail.
  }
  return 0;
}
