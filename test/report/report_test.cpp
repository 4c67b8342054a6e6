#include "inlay/report/report.h"

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "inlay/report/wording.h"

namespace inlay::report {
namespace {

PlanSummary::Chunk chunk(const std::string& name, size_t offset, size_t size, size_t first, size_t end) {
  return {{{name, "float32 (n)", first}}, offset, size, first, end};
}

/// At step 1 "small" is alive beside "large", which "late" overwrites afterwards.
PlanSummary three_chunks() {
  const CompNode cpu = CompNode::default_cpu();
  PlanSummary::Arena arena{.comp_node = cpu, .bytes = 2560, .alignment = 64, .lower_bound_bytes = 2176};
  arena.peak_step = 1;
  arena.chunks = {chunk("small", 2048, 100, 0, 2), chunk("large", 0, 2048, 1, 4),
                  chunk("last", 2496, 4, 3, 4)};
  arena.chunks[1].vars.push_back({"late", "float32 (n)", 2});
  return {.arenas = {arena},
          .steps = {{"a", "exp", cpu}, {"b", "conv", cpu}, {"c", "relu", cpu}, {"d", "dot", cpu}},
          .dynamic_tensors = {{{"found", "int64 (1, ?)"}, "its shape depends on data"}},
          .arena_bytes = 2560,
          .lower_bound_bytes = 2176,
          .no_reuse_bytes = 4096,
          .weight_bytes = 5'000'000,
          .io_bytes = 1,
          .estimate = {.unplanned = {5, 176}, .planned = {3, 112}, .unknown_count = 1},
          .plan_ms = 0.5,
          .process = {.code_bytes = 3 << 20,
                      .bookkeeping_bytes = 1024,
                      .arena_bytes = 2560,
                      .window_bytes = 8192,
                      .resident_weight_bytes = 512,
                      .streamed_weight_bytes = 4'999'488,
                      .relative_time = 1.25}};
}

PlanSummary with_chunks_named(const std::vector<std::string>& names) {
  PlanSummary plan = three_chunks();
  plan.arenas[0].chunks.clear();
  for (const std::string& name : names) plan.arenas[0].chunks.push_back(chunk(name, 0, 64, 1, 2));
  return plan;
}

std::string csv_of(const PlanSummary& plan) {
  std::ostringstream out;
  write_csv(out, plan);
  return out.str();
}

TEST(Report, TextShowsTheArenaThePeakAndTheTotals) {
  EXPECT_EQ(to_text(three_chunks()), R"(Arena on cpu0          2.50 KiB  (2,560 bytes)
  It is 384 B (15.00% of it) above the lower bound for this order of steps, 2.12 KiB.
  Alive at the peak, step 1 (conv: b):
       2.00 KiB  large: float32 (n)
          100 B  small: float32 (n)
Without reuse          4.00 KiB  (4,096 bytes)
Weights                4.77 MiB  (5,000,000 bytes)
Inputs and outputs          1 B  (1 byte)
Allocated during each run, outside the plan: 1 tensor
    found: int64 (1, ?); its shape depends on data
Whole process: no bound, as a tensor has none. Besides such tensors:
          512 B  resident weights
       8.00 KiB  window for weights
       2.50 KiB  arena
            1 B  inputs and outputs
       1.00 KiB  bookkeeping
       3.00 MiB  code
  4.77 MiB of weights stream, at an estimated 1.25 times the default plan's time.
Memory estimate:
  without planning: 5 allocations of 176 bytes
  with planning:    3 allocations of 112 bytes, or 63.6%
  of unknown size:  1 allocation
Planned 4 steps in 0.5 ms.
)");
}

TEST(Report, ThePeakNamesTheVarThatAChunkHoldsByThen) {
  PlanSummary plan = three_chunks();
  plan.arenas[0].peak_step = 2;
  EXPECT_NE(to_text(plan).find("2.00 KiB  late:"), std::string::npos);
}

TEST(Report, TextStaysShortForManyAndLongNames) {
  const std::string text = to_text(with_chunks_named(std::vector(1000, std::string(5000, 'x') + "end")));
  EXPECT_LT(text.size(), 2000U);
  EXPECT_NE(text.find("xend: float32"), std::string::npos);
  EXPECT_NE(text.find("and 992 more"), std::string::npos);
}

TEST(Report, AnEmptyPlanHasEveryForm) {
  const PlanSummary plan{.arenas = {{.comp_node = CompNode::default_cpu()}}};
  EXPECT_TRUE(to_text(plan).starts_with("Arena on cpu0               0 B  (0 bytes)\nWithout reuse"));
  EXPECT_TRUE(nlohmann::json::parse(to_json(plan))["estimate"]["percentage"].is_null());
  EXPECT_EQ(csv_of(plan), "id,lower,upper,size,offset\n");
}

TEST(Report, EstimatesAreNamedAndHaveNoRatioWithoutBytes) {
  const std::vector<NamedEstimate> estimates = {{"main", three_chunks().estimate},
                                                {"unbounded", {.unknown_count = 2}}};
  EXPECT_EQ(to_text(estimates), R"(Memory estimate for main:
  without planning: 5 allocations of 176 bytes
  with planning:    3 allocations of 112 bytes, or 63.6%
  of unknown size:  1 allocation
Memory estimate for unbounded:
  without planning: 0 allocations of 0 bytes
  with planning:    0 allocations of 0 bytes
  of unknown size:  2 allocations
)");
}

TEST(Report, StateIsAPartOfTheProcess) {
  PlanSummary plan = three_chunks();
  plan.state_bytes = 3072;
  plan.memory_sweep = {plan.process};
  EXPECT_NE(to_text(plan).find("\nState at capacity      3.00 KiB  (3,072 bytes)\n"), std::string::npos);
  EXPECT_NE(to_text(plan).find("  3.00 KiB  state\n"), std::string::npos);
  const nlohmann::json object = nlohmann::json::parse(to_json(plan));
  EXPECT_EQ(object["state_bytes"], 3072);
  EXPECT_EQ(object["memory_sweep"][0]["state_bytes"], 3072);
}

TEST(Report, JsonHasThePlansFigures) {
  nlohmann::json object = nlohmann::json::parse(to_json(three_chunks()));
  EXPECT_NEAR(object["estimate"]["percentage"].get<double>(), 63.6, 0.05);
  object["estimate"].erase("percentage");
  EXPECT_EQ(object, nlohmann::json::parse(R"json({
    "arena_bytes": 2560, "lower_bound_bytes": 2176, "no_reuse_bytes": 4096, "weight_bytes": 5000000,
    "io_bytes": 1, "dynamic_tensors": 1, "plan_ms": 0.5, "steps": 4,
    "process_bytes": null, "code_bytes": 3145728, "bookkeeping_bytes": 1024, "window_bytes": 8192,
    "resident_weight_bytes": 512, "streamed_weight_bytes": 4999488, "looked_up_weight_bytes": 0,
    "dynamic_bytes": 0, "state_bytes": 0, "starting_bytes": 0, "relative_time": 1.25,
    "arenas": [{"comp_node": "cpu0", "bytes": 2560, "lower_bound_bytes": 2176, "alignment": 64, "peak_step": 1,
                "alive_at_peak": [{"name": "large", "type": "float32 (n)", "bytes": 2048},
                                  {"name": "small", "type": "float32 (n)", "bytes": 100}]}],
    "dynamic": [{"name": "found", "type": "int64 (1, ?)", "reason": "its shape depends on data"}],
    "estimate": {"unplanned_count": 5, "unplanned_bytes": 176, "planned_count": 3, "planned_bytes": 112,
                 "unknown_count": 1}})json"));
}

TEST(Report, ShowsWhatABudgetTradesAndCouldTrade) {
  PlanSummary plan = three_chunks();
  plan.trade_off = {2560, 1.084, 2, 1};
  plan.sweep = {{1 << 20, 1, 0, 0}, plan.trade_off};
  const std::string text = to_text(plan);
  EXPECT_NE(text.find("2 loops and 1 recomputed operator, at an estimated 1.08 times"), std::string::npos);
  EXPECT_NE(text.find(R"(
          arena         bytes   time  loops  recomputed
       1.00 MiB       1048576   1.00      0           0
       2.50 KiB          2560   1.08      2           1  (this plan)
)"),
            std::string::npos)
      << text;
  const nlohmann::json object = nlohmann::json::parse(to_json(plan));
  EXPECT_EQ(object["trade_off"], nlohmann::json::parse(R"({"arena_bytes": 2560, "relative_time": 1.084,
                                                            "loops": 2, "recomputed": 1})"));
  EXPECT_EQ(object["sweep"][0]["arena_bytes"], 1 << 20);
  EXPECT_EQ(object["sweep"][1], object["trade_off"]);
}

TEST(Report, CsvLaysArenasEndToEnd) {
  PlanSummary plan = three_chunks();
  plan.arenas[0].bytes += 64;
  plan.arenas.push_back({.comp_node = CompNode::load("cpu1"), .bytes = 256, .alignment = 256});
  plan.arenas[1].chunks = {chunk("far", 0, 8, 2, 3), chunk("empty", 0, 0, 2, 3)};
  EXPECT_EQ(csv_of(plan), R"(id,lower,upper,size,alignment,offset
small,0,2,128,64,2048
large,1,4,2048,64,0
last,3,4,64,64,2496
far,2,3,256,256,2816
)");
}

TEST(Report, CsvClaimsNoAlignmentThatOnlyOneChunkHas) {
  PlanSummary plan = three_chunks();
  plan.arenas[0].alignment = 4096;
  EXPECT_EQ(csv_of(plan), csv_of(three_chunks()));
}

TEST(Report, CsvIdsAreUniqueAndNeverFormulas) {
  EXPECT_EQ(
      csv_of(with_chunks_named({"=1+1", " -2", "@a", "+b", "\t=c", "d;=e", "a-b", "x#2", "x", "x", "p,\"q"})),
      R"(id,lower,upper,size,alignment,offset
'=1+1,1,2,64,64,0
' -2,1,2,64,64,0
'@a,1,2,64,64,0
'+b,1,2,64,64,0
\x09=c,1,2,64,64,0
d\x3b=e,1,2,64,64,0
a-b,1,2,64,64,0
x#2,1,2,64,64,0
x,1,2,64,64,0
x#3,1,2,64,64,0
"p,""q",1,2,64,64,0
)");
}

TEST(Report, NoNameSteersTheTerminalOrBreaksJson) {
  const std::string name = "a\x1b[2J\xff";
  PlanSummary plan = with_chunks_named({name});
  plan.arenas[0].chunks[0].vars[0].type = name;
  plan.steps[1] = {name, name};
  plan.dynamic_tensors = {{{name, name}, name}};
  for (const std::string& form : {to_text(plan), to_json(plan), csv_of(plan), to_text(NamedEstimate{name})}) {
    EXPECT_EQ(form.find_first_of("\x1b\xff"), std::string::npos) << form;
  }
  EXPECT_EQ(nlohmann::json::parse(to_json(plan))["dynamic"][0]["name"], "a\x1b[2J\uFFFD");
}

TEST(Wording, PrintableKeepsTextAndEscapesTheRest) {
  EXPECT_EQ(printable("größe/层 \U0001F642"), "größe/层 \U0001F642");
  EXPECT_EQ(printable(std::string("\0\n\x7f", 3)), R"(\x00\x0a\x7f)");
  EXPECT_EQ(printable("\xc2\x9b"), R"(\xc2\x9b)") << "the one-character form of an escape sequence";
  EXPECT_EQ(printable("\xe2\x80\xae"), R"(\xe2\x80\xae)") << "right-to-left override";
  EXPECT_EQ(printable("\xc0\xaf"), R"(\xc0\xaf)") << "overlong";
  EXPECT_EQ(printable("\xed\xa0\x80"), R"(\xed\xa0\x80)") << "surrogate";
  EXPECT_EQ(printable("\xf4\x90\x80\x80"), R"(\xf4\x90\x80\x80)") << "past the last code point";
  EXPECT_EQ(printable("\xe5z\xe5\xb1"), R"(\xe5z\xe5\xb1)") << "cut off";
}

TEST(Wording, SizesHaveUnitsAndGroups) {
  EXPECT_EQ(rounded_bytes(1023), "1023 B");
  EXPECT_EQ(rounded_bytes(size_t{3} << 31), "6.00 GiB");
  EXPECT_EQ(rounded_bytes(SIZE_MAX), "16.00 EiB");
  EXPECT_EQ(exact_bytes(999), "999 bytes");
  EXPECT_EQ(exact_bytes(268'435'456), "268,435,456 bytes");
}

}  // namespace
}  // namespace inlay::report
