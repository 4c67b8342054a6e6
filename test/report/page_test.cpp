#include "inlay/report/page.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "inlay/core/error.h"
#include "support/scratch_folder.h"

namespace inlay::report {
namespace {

using Kind = PlanSummary::Var::Kind;

template <class... Contents>
std::string page_of(const Contents&... contents) {
  std::ostringstream out;
  write_html(out, contents...);
  return out.str();
}

PlanSummary two_arenas() {
  const CompNode cpu = CompNode::default_cpu();
  const PlanSummary::Var large{
      "large", "float32 (8, 64)", 1, "not over 'small': their layouts differ", Kind::kOwn, {2}};
  const PlanSummary::Var late{"late", "float32 (8, 64)", 2, "", Kind::kInPlace, {3, 7}};
  PlanSummary::Arena first{.comp_node = cpu, .bytes = 4096, .lower_bound_bytes = 3072, .peak_step = 1};
  first.chunks = {{{{"small", "float32 (256)", 0}}, 2048, 1024, 0, 2},
                  {{large, late}, 0, 2048, 1, 8},
                  {{{"window", "", 3, "", Kind::kRows}}, 3712, 384, 3, 4}};
  PlanSummary::Arena second{
      .comp_node = CompNode::load("cpu1"), .bytes = 256, .lower_bound_bytes = 256, .peak_step = 4};
  second.chunks = {{{{"far", "float32 (64)", 4}}, 0, 256, 4, 5}};
  PlanSummary plan{
      .arenas = {first, second},
      .steps = {{"a", "exp"}, {"b", "conv"}, {"c", "relu"}, {.op = "loop", .body = {"first", "second"}}},
      .dynamic_tensors = {{{"found", "int64 (1, ?)"}, "its shape depends on data"}},
      .arena_bytes = 4352,
      .lower_bound_bytes = 3328,
      .trade_off = {4352, 1.25, 1, 0}};
  plan.steps.resize(8, {"rest", "exp"});
  plan.sweep = {{1 << 20}, plan.trade_off};
  return plan;
}

TEST(Page, ShowsStateOnlyIfThereIsSome) {
  PlanSummary plan = two_arenas();
  EXPECT_EQ(page_of(plan).find(R"("label":"State")"), std::string::npos);
  plan.state_bytes = 3072;
  EXPECT_NE(page_of(plan).find(R"("label":"State")"), std::string::npos);
  EXPECT_NE(page_of(plan).find(R"("label":"state","bytes":3072)"), std::string::npos);
}

TEST(Page, NamesNoOtherResource) {
  const std::string page = page_of(two_arenas());
  for (const char* reference : {"://", "src=", "url(", "@import"}) {
    EXPECT_EQ(page.find(reference), std::string::npos) << reference;
  }
}

TEST(Page, NeedsAnOffsetForEachBuffer) {
  EXPECT_THROW(page_of(std::vector<mem::Buffer>(1), mem::Placement()), InvalidArgument);
}

class SlowPageInChromium : public testing::Test {
 protected:
  void SetUp() override {
    if (std::system("command -v chromium >/dev/null") != 0) GTEST_SKIP() << "chromium is not on the PATH";
  }

  /// Opens the page, and calls that function of page_checks.js in it.
  void expect_passes(const std::string& check, const std::string& page) const {
    std::ostringstream checks;
    checks << std::ifstream("test/report/page_checks.js").rdbuf();
    folder_.write("page.html", fmt::format("{}<script>{}runChecks({})</script>", page, checks.str(), check));
    // Chromium's sandbox does not start for root, as in most containers. The rest keeps it to this folder.
    const std::string command = fmt::format(
        "cd '{}' && HOME=$PWD DBUS_SESSION_BUS_ADDRESS=disabled: DBUS_SYSTEM_BUS_ADDRESS=disabled: "
        "chromium --headless --no-sandbox --disable-gpu --user-data-dir=profile --no-proxy-server "
        "--disable-background-networking --host-resolver-rules='MAP * ~NOTFOUND' --window-size=1280,1000 "
        "--dump-dom \"file://$PWD/page.html\" >verdict 2>log",
        folder_.path(""));
    ASSERT_EQ(std::system(command.c_str()), 0) << folder_.read("log");
    const std::string verdict = folder_.read("verdict");
    EXPECT_NE(verdict.find(">passed "), std::string::npos) << verdict.substr(0, 5000);
  }

  const test::ScratchFolder folder_;
};

TEST_F(SlowPageInChromium, ShowsAPlanAndAnswersTheUser) {
  expect_passes("checkPlan", page_of(two_arenas(), "model", std::vector<std::string>{"--lean would help."}));
}

TEST_F(SlowPageInChromium, KeepsNamesText) {
  const std::string name = "</script><!--<img src=x onerror=alert(1)>&amp;{{data}}\x1b\xff\xe2\x80\xae\u00e9";
  const PlanSummary::Var var{name, name, 0, name};
  const PlanSummary plan{.arenas = {{CompNode::default_cpu(), 64, 64, 64, 0, {{{var}, 0, 64, 0, 1}}}},
                         .steps = {{.name = name, .op = name, .body = {name}}},
                         .dynamic_tensors = {{var, name}}};
  expect_passes("checkNames", page_of(plan, name, std::vector{name}));
}

TEST_F(SlowPageInChromium, ShowsGapsACapacityAndTimestamps) {
  constexpr int64_t kStart = 1'700'000'000'000'000'000;
  const std::vector<mem::Buffer> buffers = {
      {.id = "gappy",
       .lower = kStart,
       .upper = kStart + 4,
       .size = 512,
       .gaps = {{kStart + 2, kStart + 3, 0, 128}, {kStart + 1, kStart + 2}}},
      {.id = "top", .lower = kStart + 3, .upper = kStart + 5, .size = 256}};
  const mem::Placement placement{{0, 512}, 768, 768, mem::PackStatus::kInfeasible};
  expect_passes("checkPlacement", page_of(buffers, placement, "trace", 512));
}

TEST_F(SlowPageInChromium, FindsOneOfManyBuffers) {
  std::vector<mem::Buffer> buffers;
  mem::Placement placement{.height = 64'000, .lower_bound = 64'000};
  for (int64_t i = 0; i < 60'000; ++i) {
    buffers.push_back({.id = fmt::format("b{}", i), .lower = i, .upper = i + 1000, .size = 64});
    placement.offsets.push_back(i % 1000 * 64);
  }
  expect_passes("checkManyBuffers", page_of(buffers, placement));
}

TEST_F(SlowPageInChromium, ShowsAnEmptyArena) {
  expect_passes("checkEmpty", page_of(PlanSummary{.arenas = {{.comp_node = CompNode::default_cpu()}}}));
}

}  // namespace
}  // namespace inlay::report
