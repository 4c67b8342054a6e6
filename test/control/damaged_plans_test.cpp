// Saved plans with bodies, damaged on purpose and at random.

#include <future>

#include "control/control_graph.h"
#include "inlay/cpu/backend.h"
#include "inlay/exec/control.h"
#include "inlay/exec/verify.h"
#include "saved/plan_file.h"
#include "support/plan_bytes.h"
#include "support/test_scale.h"

namespace inlay::test {
namespace {

/// Also a seed of the fuzzer. Tests run in the project's root.
constexpr const char* kSample = "test/exec/data/bodies.inlay";

class DamagedBodies : public ControlGraph {
 protected:
  /// A loop with a branch, weights and a stack, and then a bounded data-dependent shape.
  DamagedBodies() {
    const SymbolVar x = declare("x", {2, 4});
    const SymbolVar last = declare_count("last");
    const SymbolVar matrix = opr::ImmutableTensor::make(*graph, tensor_of({4, 4}, Floats(16, 1)));
    const SymbolVarArray results =
        opr::loop(number(4), {}, {x}, [&](SymbolVar i, const SymbolVarArray& carried) {
          const SymbolVar next = choose(
              is_less(i, last), [&] { return opr::matmul(opr::matmul(carried[0], matrix), matrix); },
              [&] { return carried[0] - 1; });
          return opr::Iteration{{next}, {opr::reduce_ax_sum(next, 0)}, is_less(i, last)};
        });
    const SymbolVar stack = results[1].flatten();
    const SymbolVar kept = opr::compress(stack, is_less(stack.make_scalar_dt(0), stack), 0);
    compile(results[0] + opr::reduce_ax_sum(kept, 0)).save(file);
    bytes = folder.read("plan.inlay");
  }

  static Feed feed() {
    return {{"x", tensor_of({2, 4}, Floats{1, 0, 0, 0, 0, 0, 0, -1})}, {"last", count(1)}};
  }

  using Damage = std::function<void(exec::ControlOp::Form&, exec::Control&, exec::Schedule& body)>;

  /// Expects the verifier to refuse the plan once the first step of this kind is damaged.
  void expect_refused(ControlKind kind, const Damage& damage, const std::string& fault) const {
    std::vector<exec::WeightPlace> places;
    const std::span<const uint8_t> schedule = bytes_from(bytes, header_of(bytes).schedule_offset);
    const std::vector<uint8_t> aligned(schedule.begin(), schedule.end());
    exec::Plan plan = exec::decode_plan(aligned, {}, places).plan;
    plan.sources.resize(plan.schedule.weights.size());
    exec::verify_plan(plan, cpu::backend());
    const auto step = std::ranges::find_if(plan.schedule.steps, [&](const exec::Step& candidate) {
      const auto* const op = as<exec::ControlOp>(candidate.op);
      return op && op->form().kind == kind;
    });
    ASSERT_NE(step, plan.schedule.steps.end());
    exec::ControlOp::Form form = as<exec::ControlOp>(step->op)->form();
    exec::Control control = as<exec::ControlOp>(step->op)->control();
    const auto body = std::make_shared<exec::Schedule>(*control.bodies[0].schedule);
    control.bodies[0].schedule = body;
    damage(form, control, *body);
    step->op = std::make_shared<const exec::ControlOp>(form, control);
    expect_error<InternalError>([&] { exec::verify_plan(plan, cpu::backend()); }, {fault});
  }

  /// A mutation may make a loop endless.
  static void run_briefly(Session& session) {
    auto result = std::async(std::launch::async, [&] { run_on(session, feed()); });
    while (result.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) session.cancel();
    result.get();
  }

  std::string bytes;
};

TEST_F(DamagedBodies, HaveASoundOriginalThatAnEarlierBuildSavedToo) {
  for (const char* path : {file.c_str(), kSample}) {
    Session session = Session::load(path);
    EXPECT_EQ(run(session, feed()), (Floats{3, 3, 3, 3, -5, -5, -5, -5}));
  }
}

TEST_F(DamagedBodies, AreRefusedByTheVerifier) {
  const std::vector<std::pair<Damage, std::string>> cases = {
      {[](auto&, auto& control, auto&) { control.bodies.push_back(control.bodies[0]); }, "number of bodies"},
      {[](auto&, auto& control, auto&) { control.bodies[0].schedule = nullptr; }, "body that is missing"},
      {[](auto&, auto& control, auto&) { control.scratch_bytes += 64; }, "too little scratch"},
      {[](auto&, auto& control, auto&) { control.spare_bytes[0] += 1; }, "too little scratch"},
      {[](auto&, auto& control, auto&) { control.spare_bytes[0] += 64; }, "no room for its body's arena"},
      {[](auto&, auto& control, auto&) { control.bodies[0].call.arguments.pop_back(); }, "number of inputs"},
      {[](auto&, auto& control, auto&) { std::ranges::fill(control.bodies[0].call.arguments, 1); },
       "wrong input"},
      {[](auto&, auto& control, auto&) { control.bodies[0].weights[0].input = 2; }, "lacks a weight"},
      {[](auto& form, auto&, auto&) { form.uses[kTripCount] = InputUse::kShape; }, "no trip count"},
      {[](auto&, auto&, auto& body) { body.outputs.pop_back(); }, "number of results"},
      {[](auto&, auto&, auto& body) { std::swap(body.outputs[0], body.outputs[1]); }, "of another type"},
      {[](auto&, auto&, auto& body) { body.steps.back().comp_node = CompNode::load("cpu1"); },
       "runs elsewhere"},
      {[](auto&, auto&, auto& body) { std::ranges::reverse(body.steps); }, "before it is made"},
  };
  for (const auto& [damage, fault] : cases) {
    SCOPED_TRACE(fault);
    expect_refused(ControlKind::kWhile, damage, fault);
  }
  expect_refused(
      ControlKind::kRest, [](auto&, auto& control, auto&) { control.bodies[0].call.symbols[0].axis = 6; },
      "symbol without a value");
}

TEST_F(DamagedBodies, AreRefusedOrRunButNeverCrash) {
  const size_t begin = header_of(bytes).schedule_offset;
  size_t runs = 0;
  for (uint32_t seed = 0; seed < scaled_count(1000); ++seed) {
    std::mt19937 random(seed);
    std::string mutated = bytes;
    // Most fields are small numbers at multiples of 4.
    char& byte =
        mutated[begin + random() % (bytes.size() - begin) / 4 * 4 + (seed % 4 == 0 ? random() % 4 : 0)];
    byte = static_cast<char>(seed % 3 == 0   ? random() % 8
                             : seed % 3 == 1 ? byte ^ (1 << random() % 8)
                                             : byte - 1);
    std::filesystem::remove(file);
    try {
      Session session = Session::load(folder.write("plan.inlay", resealed(mutated)), {.threads = 1});
      session.schedule_text();
      if (session.summary().process.bytes.value_or(0) > (64 << 20)) continue;
      run_briefly(session);
      ++runs;
    } catch (const InternalError& error) {
      ADD_FAILURE() << "seed " << seed << ": " << error.what();
    } catch (const Error&) {
      continue;
    }
  }
  EXPECT_GT(runs, 50);
}

}  // namespace
}  // namespace inlay::test
