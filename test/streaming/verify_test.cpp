// Each test corrupts the transfers of a sound plan in one way, and the verifier must refuse them.

#include "inlay/exec/verify.h"

#include "inlay/cpu/backend.h"
#include "inlay/plan/extract.h"
#include "inlay/plan/make_plan.h"
#include "streaming/fixture.h"

namespace inlay::test {
namespace {

using exec::Access;

class Transfers : public Streaming {
 protected:
  Transfers() {
    SymbolVar y = declare({4, 1024});
    for (int i = 0; i < 2; ++i) y = opr::matmul(y, weights({1024, 1024})) + weights({1024});
    const auto make = [&](size_t limit) {
      graph->options().memory_limit = limit;
      return plan::make_plan(plan::extract_program(*graph, {.callbacks = {y.node()}}),
                             {.inputs = {x.type().shape}}, graph->options(), cpu::backend(), cache)
          .plan;
    };
    plan = make(needed_by([&] { make(1); }));
  }

  std::vector<exec::Transfer>& transfers() { return plan.residency.transfers; }
  exec::Transfer& first(Access access) {
    return *std::ranges::find(transfers(), access, &exec::Transfer::access);
  }
  void expect_refusal(const std::string& fault) {
    expect_error<InternalError>([&] { exec::verify_plan(plan, cpu::backend()); }, {fault});
  }

  WeightCache cache;
  exec::Plan plan;
};

TEST_F(Transfers, MustBringEveryWeight) {
  transfers().pop_back();
  expect_refusal("does not arrive");
}

TEST_F(Transfers, MustStartBeforeTheyAreRead) {
  transfers()[2].start = 3;
  expect_refusal("read before it arrives");
}

TEST_F(Transfers, MustNotReplaceASliceInUse) {
  transfers()[3].offset = transfers()[2].offset;
  transfers()[3].start = 2;
  expect_refusal("still in use");
}

TEST_F(Transfers, MustKeepAWeightForTheWholeStep) {
  transfers()[0].access = Access::kSlice;
  expect_refusal("cannot be sliced");
  transfers()[0].access = Access::kWhole;
  --transfers()[0].end;
  expect_refusal("given up while it is in use");
}

TEST_F(Transfers, MustLeaveNoGap) {
  first(Access::kSlice).slice.columns /= 2;
  expect_refusal("gap between its slices");
}

TEST_F(Transfers, MustFitTheirPlacesAndTheWindow) {
  first(Access::kSlice).bytes -= 4;
  expect_refusal("does not fit its place");
  first(Access::kSlice).bytes += plan.residency.process.window_bytes;
  expect_refusal("outside the window");
}

}  // namespace
}  // namespace inlay::test
