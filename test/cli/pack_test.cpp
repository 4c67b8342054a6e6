#include <fcntl.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>
#include <sstream>

#include "inlay/mem/buffers_csv.h"
#include "mem/pack/instances.h"
#include "run_inlay.h"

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
  const int terminal = posix_openpt(O_RDWR | O_NOCTTY);
  if (terminal < 0 || unlockpt(terminal) != 0) GTEST_SKIP() << "there are no pseudo-terminals";
  const InlayProcess process({"pack", write_hard_file(), "--timeout", "5m", "--output", output_, "--json"},
                             ptsname(terminal));
  std::string shown;
  for (char c = 0; !mentions(shown, "above the lower bound") && read(terminal, &c, 1) == 1;) shown += c;
  process.send_signal(SIGINT);
  const CommandResult result = process.wait();
  close(terminal);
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

TEST(Command, ShowsHelpAndVersion) {
  EXPECT_TRUE(mentions(run_inlay({"--help"}).out, "pack"));
  EXPECT_TRUE(mentions(run_inlay({"pack", "--help"}).out, "--capacity"));
  EXPECT_TRUE(mentions(run_inlay({"--version"}).out, "inlay "));
  EXPECT_EQ(run_inlay({}).status, 2);
  EXPECT_TRUE(mentions(run_inlay({"pakc"}).err, "pakc"));
}

}  // namespace
}  // namespace inlay::test
