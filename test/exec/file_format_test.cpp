// Files that are damaged, or that another release wrote.

#include "exec/fixture.h"

namespace inlay::test {
namespace {

class PlanFile : public SavedPlan {
 protected:
  /// With one packed and one plain weight.
  std::string small_file() {
    const SymbolVar x = declare({2, 3});
    Session session =
        graph->compile_session({{"x", x}}, {{"y", opr::matmul(x, weights({3, 4})) + weights({4})}});
    return saved_bytes(session);
  }

  /// Any other exception fails the test.
  bool is_refused(const std::string& bytes) const {
    // Some file systems flush a file that is cut and written again.
    std::filesystem::remove(file);
    try {
      load(folder.write("plan.inlay", bytes));
      return false;
    } catch (const InvalidArgument&) {
      return true;
    } catch (const Unsupported&) {
      return true;
    }
  }
};

std::string flipped(std::string bytes, size_t place) {
  bytes[place] = static_cast<char>(bytes[place] ^ (1 << (place % 7)));
  return bytes;
}

TEST_F(PlanFile, IsRefusedWithAnyOtherLength) {
  const std::string bytes = small_file();
  ASSERT_FALSE(is_refused(bytes));
  for (size_t length = 0; length < bytes.size(); ++length)
    ASSERT_TRUE(is_refused(bytes.substr(0, length))) << "cut to " << length;
  EXPECT_TRUE(is_refused(bytes + '\0'));
  expect_error([&] { load(folder.write("half", bytes.substr(0, bytes.size() / 2))); }, {"half", "cut off"});
}

TEST_F(PlanFile, IsRefusedWithAnyByteChanged) {
  const std::string bytes = small_file();
  ASSERT_FALSE(is_refused(bytes));
  for (size_t place = 0; place < bytes.size(); ++place)
    ASSERT_TRUE(is_refused(flipped(bytes, place))) << "byte " << place;
}

TEST_F(PlanFile, HasItsScheduleCheckedBeyondTheChecksum) {
  const std::string bytes = small_file();
  const size_t begin = header_of(bytes).schedule_offset;
  ASSERT_TRUE(resealed(bytes) == bytes);
  size_t refused = 0;
  for (size_t place = begin; place < bytes.size(); ++place) {
    SCOPED_TRACE(place);
    EXPECT_NO_THROW(refused += is_refused(resealed(flipped(bytes, place))) ? 1 : 0);
  }
  // Names, figures and padding may be anything.
  EXPECT_GT(refused, (bytes.size() - begin) / 4);
}

TEST_F(PlanFile, HasItsWeightsCheckedOnlyOnRequest) {
  const std::string bytes = small_file();
  folder.write("plan.inlay", flipped(bytes, header_of(bytes).schedule_offset - 1));
  EXPECT_NO_THROW(Session::load(file));
  expect_error([&] { load(file); }, {"its weight", "damaged"});
}

TEST_F(PlanFile, FromANewerReleaseSaysSo) {
  std::string bytes = small_file();
  exec::PlanHeader header = header_of(bytes);
  ++header.version;
  set_header(bytes, header);
  expect_error<Unsupported>([&] { load(folder.write("newer", bytes)); },
                            {"it is from a newer release", "version " + std::to_string(header.version)});
}

/// What a convolution with 3 x 3 taps and a padding of 1 makes of planes with 12 columns.
Floats convolved(const Floats& planes, int rows, const HostTensorND& filter) {
  const auto outputs = static_cast<int>(filter.shape()[0]);
  const auto channels = static_cast<int>(filter.shape()[1]);
  Floats result;
  for (int i = 0; i < outputs * rows * 12; ++i) {
    const int output = i / 12 / rows;
    float sum = 0;
    for (int tap = 0; tap < channels * 9; ++tap) {
      const int row = i / 12 % rows + tap / 3 % 3 - 1;
      const int column = i % 12 + tap % 3 - 1;
      if (row >= 0 && row < rows && column >= 0 && column < 12)
        sum +=
            planes[(tap / 9 * rows + row) * 12 + column] * filter.ptr<float>()[output * channels * 9 + tap];
    }
    result.push_back(sum);
  }
  return result;
}

Floats sample_by_plain_loops(int rows) {
  const Sample sample;
  const Floats image = values_of(Sample::image(rows));
  Floats wide = convolved(image, rows, sample.widen);
  for (float& value : wide) value = std::max(value, 0.F);
  Floats joined = convolved(wide, rows, sample.narrow);
  joined.insert(joined.end(), image.begin(), image.end());
  Floats result(joined.size() / 12 * 7);
  for (size_t i = 0; i < result.size(); ++i) {
    for (size_t k = 0; k < 10; ++k)
      result[i] += joined[i / 7 * 12 + 1 + k] * sample.matrix.ptr<float>()[k * 7 + i % 7];
  }
  return result;
}

void expect_tiled_sample(Session session) {
  const std::string text = session.schedule_text();
  for (const char* part : {"packed as", "conv(", "matmul(", "concat(", "a view", "a line buffer"})
    EXPECT_NE(text.find(part), std::string::npos) << part << " is not in:\n" << text;
  EXPECT_EQ(session.max_dims().at("rows"), 48);
  for (const int rows : {1, 13, 48}) {
    run_on(session, {{"x", Sample::image(rows)}});
    EXPECT_EQ(values_of(session.output("y")), sample_by_plain_loops(rows)) << rows << " rows";
  }
}

// Tests run in the project's root.
constexpr const char* kVersion1 = "test/exec/data/version1.inlay";

TEST_F(PlanFile, OfVersion1StillRuns) { expect_tiled_sample(load(kVersion1)); }

// Users keep their files, so the test above must pass with the file as it is. A new version gets a new file.
TEST_F(PlanFile, DISABLED_WriteVersion1) {
  ASSERT_EQ(exec::PlanHeader::kVersion, 1U);
  std::filesystem::create_directories(std::filesystem::path(kVersion1).parent_path());
  compile_tiled_sample().save(kVersion1);
  EXPECT_LT(std::filesystem::file_size(kVersion1), 40U << 10);
  expect_tiled_sample(load(kVersion1));
}

}  // namespace
}  // namespace inlay::test
