#pragma once

#include <gtest/gtest.h>

#include "inlay/core/stored_constant.h"
#include "inlay/inlay.h"
#include "support/scratch_folder.h"
#include "support/sessions.h"

namespace inlay::test {

inline size_t occurrences(const std::string& text, const std::string& part) {
  size_t count = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

/// The size in the refusal that `open` must throw.
template <class Open>
size_t needed_by(const Open& open) {
  try {
    open();
  } catch (const NotEnoughMemory& error) {
    return error.needed_bytes();
  }
  ADD_FAILURE() << "nothing was refused";
  return 0;
}

/// A graph with the input "x" and the output "y", whose weights lie in files.
class Streaming : public testing::Test {
 protected:
  Streaming() {
    graph->options().threads = 1;
    graph->options().poison_dead_memory = true;
  }

  SymbolVar declare(const Dims& shape, DType dtype = dtype::Float32()) {
    return x = opr::Input::make(*graph, dtype, shape);
  }

  SymbolVar stored(const HostTensorND& value) {
    const std::string path =
        folder.write("weight" + std::to_string(files++),
                     {reinterpret_cast<const char*>(value.raw_ptr()), value.layout().span().dist_byte()});
    const auto source = std::make_shared<const TensorFile>(
        path,
        [this, path] {
          if (reads_to_fail > 0 && --reads_to_fail == 0) throw InvalidArgument("the disk has failed");
          return std::make_shared<const File>(path);
        },
        /*stays_open=*/false);
    return opr::ImmutableTensor::make(*graph, StoredTensor{source, 0, value.layout()}.to_constant());
  }
  SymbolVar weights(const TensorShape& shape) { return stored(*random_tensor(shape, files + 2)); }

  Session compile(SymbolVar y, std::optional<size_t> limit = std::nullopt) {
    graph->options().memory_limit = limit;
    return graph->compile_session({{"x", x}}, {{"y", y}});
  }
  size_t least_for(SymbolVar y) {
    return needed_by([&] { compile(y, 1); });
  }

  Session load(std::optional<size_t> limit = std::nullopt, int threads = 1) const {
    return Session::load(file, {.threads = threads, .memory_limit = limit});
  }

  /// From the graph and from its saved plan, under several limits. Each least plan must have `transfer` in
  /// its text.
  void expect_same_bits_under_limits(SymbolVar y, const HostTensorND& input, const std::string& transfer) {
    Session resident = compile(y);
    resident.save(file);
    for (const int threads : {1, 2}) {
      graph->options().threads = threads;
      for (const bool is_saved : {false, true}) {
        const auto open = [&](size_t limit) { return is_saved ? load(limit, threads) : compile(y, limit); };
        const size_t least = needed_by([&] { open(1); });
        for (const size_t spare : {0, 100 << 10, 700 << 10}) {
          SCOPED_TRACE(testing::Message()
                       << threads << " threads, saved " << is_saved << ", spare " << spare);
          Session limited = open(least + spare);
          EXPECT_LE(limited.summary().process.bytes.value(), least + spare);
          if (spare == 0) {
            EXPECT_GT(occurrences(limited.schedule_text(), transfer), 0) << limited.schedule_text();
          }
          for (int run = 0; run < 2; ++run) expect_same_bits(resident, limited, {{"x", input}});
        }
      }
    }
  }

  std::shared_ptr<ComputingGraph> graph = ComputingGraph::make();
  SymbolVar x;
  ScratchFolder folder;
  std::string file = folder.path("plan.inlay");
  uint32_t files = 0;
  /// If positive, the read of a weight that has this number from now on fails.
  std::atomic<int> reads_to_fail = 0;
};

}  // namespace inlay::test
