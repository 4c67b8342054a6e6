// Schedules with state, damaged on purpose and at random.

#include "inlay/cpu/backend.h"
#include "inlay/exec/control.h"
#include "inlay/exec/verify.h"
#include "saved/plan_file.h"
#include "state/state_graph.h"
#include "support/plan_bytes.h"
#include "support/test_scale.h"

namespace inlay::test {
namespace {

using exec::Schedule;
using exec::Step;

/// The places of the states.
constexpr size_t kAppended = 0;
constexpr size_t kOverwritten = 1;
constexpr size_t kCopied = 2;
constexpr size_t kInBranches = 3;

class DamagedState : public StateGraph {
 protected:
  using Damage = std::function<void(Schedule&)>;

  void save(bool with_branches) {
    const SymbolVar x = declare_rows();
    const SymbolVar grown = keep("k", append(declare_cache("k", 8), x));
    const SymbolVar h = declare("past.h", {4, 4});
    const SymbolVar m = declare("past.m", {4, 4});
    give("y", opr::matmul(opr::reduce_ax_sum(grown, 1), h));
    keep("h", h + 1);
    keep("m", opr::matmul(m, m));
    const SymbolVar c = declare_flag("c");
    if (with_branches) {
      const SymbolVar cache = declare_cache("b", 8);
      keep("b", choose(c, [&] { return append(cache, x); }, [&] { return cache; }));
    }
    compile().save(file);
    bytes = folder.read("plan.inlay");
  }

  void expect_refused(const Damage& damage, const std::string& fault) const {
    std::vector<exec::WeightPlace> places;
    const std::span<const uint8_t> schedule = bytes_from(bytes, header_of(bytes).schedule_offset);
    const std::vector<uint8_t> aligned(schedule.begin(), schedule.end());
    exec::Plan plan = exec::decode_plan(aligned, {}, places).plan;
    plan.sources.resize(plan.schedule.weights.size());
    exec::verify_plan(plan, cpu::backend());
    damage(plan.schedule);
    SCOPED_TRACE(fault);
    expect_error<InternalError>([&] { exec::verify_plan(plan, cpu::backend()); }, {fault});
  }

  static exec::Value& next(Schedule& schedule, size_t state) {
    return schedule.values[schedule.states[state].next.value()];
  }
  static Chunk& home(Schedule& schedule, size_t state) {
    return schedule.chunks[schedule.values[schedule.states[state].value].chunk];
  }
  static Step& naming_step(Schedule& schedule, size_t state) {
    return *std::ranges::find_if(schedule.steps, [&](const Step& step) {
      return step.kind == Step::Kind::kState && step.index == state;
    });
  }
  static void rename_next(Schedule& schedule, size_t state, ValueId id) {
    schedule.states[state].next = naming_step(schedule, state).inputs[0] = id;
  }

  std::string bytes;
};

TEST_F(DamagedState, NeedsMemoryAndANextValueOfItsOwn) {
  save(false);
  for (const Damage& damage :
       std::vector<Damage>{[](Schedule& s) { *home(s, kAppended).size -= 4; },
                           [](Schedule& s) { s.states[kAppended].capacity[1] = 9; },
                           [](Schedule& s) { s.states[kCopied].value = s.states[kOverwritten].value; },
                           [](Schedule& s) { s.states[kCopied].index = kOverwritten; },
                           [](Schedule& s) { s.states.pop_back(); },
                           [](Schedule& s) { home(s, kCopied).storage = StorageClass::kPersistent; }})
    expect_refused(damage, "a state has no memory or no next value of its own");
  expect_refused([](Schedule& s) { naming_step(s, kCopied).index = 7; }, "next value of no state");
  expect_refused([](Schedule& s) { s.states[kCopied].next = s.states[kCopied].value; },
                 "not what its state takes");
  expect_refused([](Schedule& s) { s.states[kCopied].is_shared_tensor = true; },
                 "does not reach its shared tensor");
  expect_refused([](Schedule& s) { rename_next(s, kCopied, s.inputs[0].value); },
                 "another type than its state");
  expect_refused(
      [](Schedule& s) {
        next(s, kCopied).kept = false, s.chunks[next(s, kCopied).chunk].storage = StorageClass::kDynamic;
      },
      "gone before it becomes a state");
  expect_refused(
      [](Schedule& s) {
        s.states[kAppended].length = s.inputs[0].value;
        naming_step(s, kAppended).inputs.push_back(s.inputs[0].value);
      },
      "is no length");
}

TEST_F(DamagedState, MustContinueWhereItLies) {
  save(false);
  expect_refused([](Schedule& s) { next(s, kAppended).region.strides[0] = 16; },
                 "does not lie as its state does");
  expect_refused([](Schedule& s) { next(s, kOverwritten).sharing = Sharing::kAppend; },
                 "appended to something else");
  expect_refused([](Schedule& s) { next(s, kCopied).sharing = Sharing::kAppend; }, "appended to no state");
  expect_refused([](Schedule& s) { next(s, kAppended).sharing = Sharing::kOwn; },
                 "overwritten while it may still be read");
  expect_refused([](Schedule& s) { rename_next(s, kOverwritten, s.states[kOverwritten].value); },
                 "overwritten");
  expect_refused(
      [](Schedule& s) {
        rename_next(s, kCopied, s.states[kCopied].value),
            rename_next(s, kOverwritten, s.states[kCopied].value);
      },
      "does not continue it");
  expect_refused(
      [](Schedule& s) {
        next(s, kCopied).chunk = s.values[s.states[kCopied].value].chunk, next(s, kCopied).region.offset = 0;
      },
      "overwritten while it may still be read");
}

TEST_F(DamagedState, MustNotBeWrittenOverBeforeItsReader) {
  save(false);
  expect_refused(
      [](Schedule& s) {
        const auto making = [&](ValueId id) {
          return std::ranges::find(s.steps, std::vector{id}, &Step::outputs);
        };
        const auto writer = making(*s.states[kOverwritten].next);
        std::rotate(making(s.states[kOverwritten].value) + 1, writer, writer + 1);
      },
      "overwritten");
}

TEST_F(DamagedState, BelongsToBranchesOnlyIfItIsLeftToThem) {
  save(true);
  const auto in_a_branch = [](const Damage& damage) {
    return [=](Schedule& s) {
      Step& step =
          *std::ranges::find_if(s.steps, [](const Step& each) { return as<exec::ControlOp>(each.op); });
      exec::Control control = as<exec::ControlOp>(step.op)->control();
      const auto body = std::make_shared<Schedule>(*control.bodies[0].schedule);
      damage(*body);
      control.bodies[0].schedule = body;
      step.op = std::make_shared<const exec::ControlOp>(as<exec::ControlOp>(step.op)->form(), control);
    };
  };
  expect_refused(in_a_branch([](Schedule& body) { body.states.at(0).index = kAppended; }), "not left to it");
  expect_refused(in_a_branch([](Schedule& body) { body.states.at(0).index = kInBranches + 1; }),
                 "not left to it");
  expect_refused(in_a_branch([](Schedule& body) { body.states.at(0).capacity[1] = 9; }), "not left to it");
}

TEST_F(DamagedState, IsRefusedOrRunsButNeverCrashes) {
  save(true);
  const size_t begin = header_of(bytes).schedule_offset;
  size_t runs = 0;
  for (uint32_t seed = 0; seed < scaled_count(1000); ++seed) {
    if (getenv("TRACE")) fprintf(stderr, "at %u\n", seed);  // DEBUG
    std::mt19937 random(seed);
    std::string mutated = bytes;
    // Most fields are small numbers at multiples of 4.
    char& byte = mutated[begin + random() % (bytes.size() - begin) / 4 * 4];
    byte = static_cast<char>(seed % 2 == 0 ? random() % 8 : byte ^ (1 << random() % 8));
    std::filesystem::remove(file);
    try {
      Session session = Session::load(folder.write("plan.inlay", resealed(mutated)), {.threads = 1});
      session.schedule_text();
      if (session.summary().process.bytes.value_or(0) > (64 << 20)) continue;
      for (const size_t count : {3, 3, 2}) run_on(session, {{"x", rows(count, 1)}, {"c", flag(true)}});
      for (const Session::Port& port : session.states()) bits_of(session.fork().state(port.name));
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
