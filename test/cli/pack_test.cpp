#include <gtest/gtest.h>

#include <csignal>
#include <sstream>

#include "inlay/mem/buffers_csv.h"
#include "mem/pack/instances.h"
#include "run_inlay.h"
#include "terminal.h"

namespace inlay::test {
namespace {

using Names = std::vector<std::string>;

class PackCommand : public testing::Test {
 protected:
  std::string write_hard_file() const {
    std::ostringstream text;
    mem::write_buffers_csv(text, hard_buffers());
    return folder_.write("hard.csv", text.str());
  }

  /// The output read again has every buffer pinned.
  void expect_valid_output(size_t count, int64_t height) const {
    const std::vector<mem::Buffer> placed = mem::read_buffers_csv(output_);
    ASSERT_EQ(placed.size(), count);
    std::vector<int64_t> offsets;
    for (const mem::Buffer& buffer : placed) offsets.push_back(buffer.offset.value());
    EXPECT_EQ(mem::validate(placed, offsets, height), std::nullopt);
  }

  const ScratchFolder folder_;
  const std::string input_ =
      folder_.write("in.csv", "id,lower,upper,size\na,0,2,512\nb,1,3,1024\nc,2,4,512\n");
  const std::string output_ = folder_.path("out.csv");
};

TEST_F(PackCommand, WritesThePlacementAndReportsItAsJson) {
  const CommandResult result = run_inlay({"pack", input_, "--output", output_, "--json"});
  EXPECT_EQ(result.status, 0);
  EXPECT_EQ(result.err, "");
  const auto json = result.json();
  EXPECT_EQ(json["status"], "optimal");
  EXPECT_EQ(json["height"], 1536);
  EXPECT_EQ(json["lower_bound"], 1536);
  EXPECT_TRUE(json["seconds"].is_number());
  expect_valid_output(3, 1536);
  EXPECT_EQ(folder_.list(), (Names{"in.csv", "out.csv"}));
}

TEST_F(PackCommand, TakesMiniMallocsFlags) {
  const CommandResult result = run_inlay(
      {"pack", "--input=" + input_, "--output=" + output_, "--capacity=4096", "--timeout=1m30s", "--validate",
       "--minimize_capacity", "--print_solution", "--canonical_only", "--nosection_inference",
       "--dynamic_ordering=false", "--hatless_pruning=true", "--preordering_heuristics=WAT,TAW"});
  EXPECT_EQ(result.status, 0) << result.err;
  EXPECT_EQ(result.out, folder_.read("out.csv"));
  EXPECT_TRUE(mentions(result.err, "PASS"));
  expect_valid_output(3, 1536);
  EXPECT_EQ(run_inlay({"pack", input_, "--validate=false", "--noprint_solution"}).err, "");
}

TEST_F(PackCommand, ReadsSizesWithUnits) {
  for (const char* size : {"1536", "1.5KiB", "1.536kB", "1536 B", "2GB"}) {
    EXPECT_EQ(run_inlay({"pack", input_, "--capacity", size}).status, 0) << size;
  }
  for (const char* size : {"1535", "1.5kB", "0"}) {
    EXPECT_EQ(run_inlay({"pack", input_, "--capacity", size}).status, 1) << size;
  }
}

TEST_F(PackCommand, NamesTheStepAndBuffersThatCannotFit) {
  folder_.write("out.csv", "before");
  const CommandResult result =
      run_inlay({"pack", input_, "--capacity", "1KiB", "--output", output_, "--json"});
  EXPECT_EQ(result.status, 1);
  EXPECT_EQ(result.json()["status"], "infeasible");
  EXPECT_TRUE(mentions(result.err, "cannot fit: at time step 1"));
  EXPECT_TRUE(mentions(result.err, "'b' (1024), 'a' (512)"));
  EXPECT_EQ(folder_.read("out.csv"), "before");
}

TEST_F(PackCommand, TellsRunningOutOfTimeApart) {
  const CommandResult result = run_inlay({"pack", write_hard_file(), "--capacity", std::to_string(kHardBound),
                                          "--timeout", "20ms", "--output", output_, "--json"});
  EXPECT_EQ(result.status, 1);
  EXPECT_EQ(result.json()["status"], "timeout");
  EXPECT_TRUE(mentions(result.err, "ran out of time"));
  EXPECT_EQ(folder_.list(), (Names{"hard.csv", "in.csv"}));
}

TEST_F(PackCommand, ShowsProgressOnATerminalAndWritesTheBestSoFarOnInterrupt) {
  const Terminal terminal;
  if (!terminal.exists()) GTEST_SKIP() << "there are no pseudo-terminals";
  const InlayProcess process({"pack", write_hard_file(), "--timeout", "5m", "--output", output_, "--json"},
                             terminal.path());
  const std::string shown = terminal.read_until("above the lower bound");
  process.send_signal(SIGINT);
  const CommandResult result = process.wait();
  EXPECT_TRUE(mentions(shown, " s: height "));
  EXPECT_EQ(result.status, 0);
  EXPECT_EQ(result.json()["status"], "feasible");
  EXPECT_LT(result.json()["seconds"], 200);
  expect_valid_output(hard_buffers().size(), result.json()["height"]);
}

TEST_F(PackCommand, RefusesBadUsageAndBadInputWithTheCause) {
  const std::string bad = folder_.write("bad.csv", "id,lower,upper,size\n\ncaf\xe9,0,2,-8\n");
  const std::pair<Names, std::string> cases[] = {
      {{bad}, "bad.csv: row 3: "},
      {{folder_.path("none.csv")}, "none.csv: cannot read it: No such file"},
      {{folder_.path("")}, "Is a directory"},
      {{}, "required"},
      {{input_, "--frobnicate"}, "--frobnicate"},
      {{input_, "--capacity", "12 parsecs"}, "--capacity: '12 parsecs' is not a size"},
      {{input_, "--capacity=-1"}, "is not a size"},
      {{input_, "--capacity", "9223372036854775808"}, "63 bits"},
      {{input_, "--timeout", "soon"}, "--timeout: 'soon' is not a time"},
      {{input_, "--threads", "0"}, "threads"},
      {{input_, "--output", folder_.path("no/out.csv")}, "cannot write"},
      {{input_, "--output", folder_.path("")}, "Is a directory"},
      {{input_, "--output", "/dev/full"}, "No space left"},
  };
  for (auto [arguments, cause] : cases) {
    arguments.insert(arguments.begin(), {"pack", "--json"});
    const CommandResult result = run_inlay(arguments);
    EXPECT_EQ(result.status, 2) << cause;
    EXPECT_TRUE(mentions(result.err, cause));
    EXPECT_TRUE(mentions(result.json()["error"], cause));
  }
}

TEST_F(PackCommand, WritesThroughALinkAndKeepsPermissions) {
  namespace fs = std::filesystem;
  const std::string target = folder_.write("target.csv", "before");
  fs::permissions(target, fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink("target.csv", output_);
  EXPECT_EQ(run_inlay({"pack", input_, "--output", output_}).status, 0);
  EXPECT_TRUE(fs::is_symlink(output_));
  EXPECT_EQ(fs::status(target).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  expect_valid_output(3, 1536);
}

TEST_F(PackCommand, DrawsAPlacementAlsoIfItDoesNotFit) {
  const std::string page = folder_.path("page.html");
  EXPECT_EQ(run_inlay({"pack", input_, "--capacity", "1KiB", "--html", page}).status, 1);
  EXPECT_NE(folder_.read("page.html").find("exceeded by 512 B"), std::string::npos);
}

TEST_F(PackCommand, KeepsIdsInFilesAndEscapesThemOnATerminal) {
  const std::string odd = folder_.write("odd.csv", "id,lower,upper,size\n\"a;=b\",0,1,8\n=c\x1b[2Jd,1,2,8\n");
  const Terminal terminal;
  if (!terminal.exists()) GTEST_SKIP() << "there are no pseudo-terminals";
  const InlayProcess process({"pack", odd, "--output", output_, "--print_solution"}, "", terminal.path());
  EXPECT_TRUE(mentions(terminal.read_until("2Jd"), R"(=c\x1b[2Jd)"));
  EXPECT_EQ(process.wait().status, 0);
  EXPECT_EQ(folder_.read("out.csv"), "id,lower,upper,size,offset\n\"a;=b\",0,1,8,0\n=c\x1b[2Jd,1,2,8,0\n");
}

TEST(Command, ShowsHelpWithExamplesAndTheVersion) {
  EXPECT_TRUE(mentions(run_inlay({"--help"}).out, "Examples:\n  inlay plan"));
  for (const std::string command : {"plan", "compile", "run", "pack"}) {
    EXPECT_TRUE(mentions(run_inlay({command, "--help"}).out, "Examples:\n  inlay " + command));
  }
  EXPECT_TRUE(mentions(run_inlay({"--version"}).out, "inlay "));
}

TEST(Command, SuggestsWhatWasMeant) {
  const std::pair<Names, std::string> cases[] = {
      {{}, "no command was given"},
      {{"pakc", "in.csv", "--json"}, "no command 'pakc'; did you mean 'pack'?"},
      {{"quantize"}, "there are 'compile', 'devices', 'ops', 'pack', 'plan', 'run'"},
      {{"help"}, "did you mean '--help'?"},
      {{"--verison"}, "did you mean '--version'?"},
      {{"m.onnx"}, "as in: inlay plan m.onnx"},
      {{"--lean", "plan", "m.onnx"}, "--lean goes after the command"},
      {{"plan", "--bugdet", "1MiB", "m.onnx"}, "plan has no flag --bugdet; did you mean '--budget'?"},
      {{"plan", "m.onnx", "-lean"}, "did you mean '--lean'?"},
      {{"plan", "m.onnx", "--no_reuse"}, "did you mean '--no-reuse'?"},
      {{"pack", "--inptu=in.csv"}, "did you mean '--input'?"},
      {{"run", "m.onnx", "--sweep"}, "--sweep is a flag of plan, not of run"},
      {{"ops", "--lean"}, "--lean is a flag of compile, plan and run, not of ops"},
      {{"run", "m.onnx", "--quantize"}, "inlay run --help lists its flags"},
      {{"run", "m.onnx", "x=x.npy"}, "as in: --input x=x.npy"},
      {{"ops", "Conv"}, "no use for 'Conv'"},
  };
  for (const auto& [arguments, advice] : cases) {
    const CommandResult result = run_inlay(arguments);
    EXPECT_EQ(result.status, 2) << advice;
    EXPECT_TRUE(mentions(result.err, advice));
  }
}

}  // namespace
}  // namespace inlay::test
