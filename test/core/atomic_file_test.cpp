#include <csignal>

#include "inlay/core/atomic_file.h"

#include <gtest/gtest.h>

#include "inlay/core/error.h"
#include "support/scratch_folder.h"

namespace inlay::test {
namespace {

TEST(AtomicFile, ReplacesAFileOnlyOnceItIsWhole) {
  const ScratchFolder folder;
  const std::string path = folder.write("file", "old");
  const auto fail_halfway = [](std::ostream& out) {
    out << "half" << std::flush;
    throw Unsupported("the rest");
  };
  EXPECT_THROW(write_file_atomically(path, fail_halfway), Unsupported);
  check_writable(folder.path("other"));
  EXPECT_EQ(folder.read("file"), "old");

  write_file_atomically(path, [&](std::ostream& out) {
    out << "new" << std::flush;
    EXPECT_EQ(folder.read("file"), "old");
  });
  EXPECT_EQ(folder.read("file"), "new");
  EXPECT_EQ(folder.list(), std::vector<std::string>{"file"});
}

TEST(AtomicFile, LeavesNothingBehindWhenASignalEndsTheProcess) {
  const ScratchFolder folder;
  for (const int signal : {SIGINT, SIGTERM}) {
    const auto write = [&](std::ostream& out) {
      out << "half" << std::flush;
      std::signal(signal, SIG_DFL);
      std::raise(signal);
      throw Unsupported("the rest");
    };
    EXPECT_EXIT(write_file_atomically(folder.path("file"), write), testing::KilledBySignal(signal), "");
    EXPECT_EQ(folder.list(), std::vector<std::string>());
  }
}

}  // namespace
}  // namespace inlay::test
