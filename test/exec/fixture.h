#pragma once

#include <gtest/gtest.h>

#include "inlay/opr/blas.h"
#include "inlay/opr/concat.h"
#include "inlay/opr/convolution.h"
#include "saved/plan_file.h"
#include "support/graphs.h"
#include "support/plan_bytes.h"
#include "support/scratch_folder.h"
#include "support/sessions.h"

namespace inlay::test {

/// Whole numbers from -3 to 3, whose sums are exact in any order. data/version1.inlay holds some of them.
inline HostTensorND whole_numbers(const TensorShape& shape, uint32_t seed) {
  std::minstd_rand random(seed);
  Floats values(shape.total_nr_elems());
  for (float& value : values) value = static_cast<float>(random() % 7) - 3;
  return tensor_of(shape, values);
}

/// The weights of the sample network, which takes "x" of (2, rows, 12) and gives "y" of (1, 5, rows, 7).
struct Sample {
  static constexpr size_t kMostRows = 48;
  static HostTensorND image(size_t rows) { return whole_numbers({2, rows, 12}, 4); }

  HostTensorND widen = whole_numbers({16, 2, 3, 3}, 1);
  HostTensorND narrow = whole_numbers({3, 16, 3, 3}, 2);
  HostTensorND matrix = whole_numbers({10, 7}, 3);
};

class SavedPlan : public testing::Test {
 protected:
  SymbolVar declare(const Dims& shape, DType dtype = dtype::Float32()) {
    return opr::Input::make(*graph, dtype, shape);
  }
  SymbolVar constant(const HostTensorND& value) { return opr::ImmutableTensor::make(*graph, value); }
  SymbolVar weights(const TensorShape& shape, uint32_t seed = 1) {
    return constant(*random_tensor(shape, seed));
  }

  /// Under the graph's present options.
  Session compile_sample(const Dim& rows) {
    const Sample sample;
    const opr::ConvParam padded{.window = {.pads_begin = {1, 1}, .pads_end = {1, 1}}};
    graph->options().enable_winograd = false;
    const SymbolVar x = declare({2, rows, 12});
    const SymbolVar image = opr::unsqueeze(x, opr::integers(*graph, {0}));
    const SymbolVar wide = opr::relu(opr::conv(image, constant(sample.widen), {}, padded));
    const SymbolVar joined =
        opr::Concat::make({opr::conv(wide, constant(sample.narrow), {}, padded), image}, 1);
    const SymbolVar y = opr::matmul(interval(joined, 3, 1, 11), constant(sample.matrix));
    return graph->compile_session({{"x", x}}, {{"y", y}});
  }

  Session compile_bounded_sample() {
    graph->options().max_dims["rows"] = Sample::kMostRows;
    return compile_sample(Dim::symbol("rows"));
  }

  /// Bounded, and under the least budget that it can meet.
  Session compile_tiled_sample() {
    graph->options().sweep = true;
    const size_t least = compile_bounded_sample().summary().sweep.back().arena_bytes;
    graph->options().sweep = false;
    graph->options().memory_budget = least;
    return compile_bounded_sample();
  }

  static Session load(const std::string& path) {
    return Session::load(path, {.threads = 1, .check_weights = true});
  }

  Session save_and_load(Session& session) {
    session.save(file);
    return load(file);
  }

  std::string saved_bytes(Session& session) const {
    session.save(folder.path("bytes"));
    return folder.read("bytes");
  }

  /// The plan in a file's bytes, without its weights.
  static exec::PlanContents decode(const std::string& bytes, std::vector<exec::WeightPlace>& places) {
    // A copy, since the schedule may lie at any offset.
    const std::span<const uint8_t> schedule = bytes_from(bytes, header_of(bytes).schedule_offset);
    return exec::decode_plan(std::vector(schedule.begin(), schedule.end()), {}, places);
  }

  std::shared_ptr<ComputingGraph> graph = make_graph();
  ScratchFolder folder;
  std::string file = folder.path("plan.inlay");
};

}  // namespace inlay::test
