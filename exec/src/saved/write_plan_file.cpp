#include <algorithm>
#include <iostream>

#include "header.h"
#include "inlay/core/atomic_file.h"
#include "inlay/core/elements.h"
#include "inlay/core/fail.h"
#include "inlay/core/float_mode.h"
#include "inlay/core/for_each_piece.h"
#include "inlay/exec/control.h"
#include "inlay/exec/loop.h"
#include "plan_file.h"

namespace inlay::exec {
namespace {

uint64_t alignment_of(size_t bytes) {
  constexpr uint64_t kPage = 4096;
  constexpr uint64_t kCacheLine = 64;
  return bytes >= kPage ? kPage : kCacheLine;
}

class FileWriter {
 public:
  explicit FileWriter(std::iostream& file) : file_(file) {}

  WeightPlace add(const Weight& weight, const WeightSource& source) {
    const size_t bytes = weight.held_layout().span().dist_byte();
    const uint64_t begin = end_;
    const uint64_t offset = (begin + alignment_of(bytes) - 1) / alignment_of(bytes) * alignment_of(bytes);
    end_ = offset + bytes;
    write(begin, std::string(offset - begin, '\0').data(), offset - begin);
    if (weight.packing && !source.ready) {
      pack(source.elements, *weight.packing, reader_, [&](int64_t first, std::span<const float> elements) {
        write(offset + static_cast<uint64_t>(first) * sizeof(float), elements.data(), elements.size_bytes());
      });
    } else if (bytes > 0) {
      write_in_order(offset, source.ready ? source.ready : source.elements);
    }
    reader_.release_unused();
    // Packed pieces come in no order, so the checksum is taken from the file.
    return {offset, checksum_of(begin, end_, [&](uint64_t first, std::span<char> piece) {
              file_.seekg(static_cast<std::streamoff>(first)).read(piece.data(), std::ssize(piece));
            })};
  }

  void finish(std::span<const uint8_t> schedule) {
    PlanHeader header{.file_bytes = end_ + schedule.size(),
                      .schedule_offset = end_,
                      .schedule_checksum = checksum_of(schedule)};
    header.header_checksum = header.own_checksum();
    write(end_, schedule.data(), schedule.size());
    write(0, &header, sizeof(header));
  }

 private:
  void write(uint64_t offset, const void* data, size_t bytes) {
    if (file_.tellp() != static_cast<std::streamoff>(offset))
      file_.seekp(static_cast<std::streamoff>(offset));
    file_.write(static_cast<const char*>(data), static_cast<std::streamsize>(bytes));
  }

  void write_in_order(uint64_t offset, const ConstantPtr& constant) {
    for_each_piece(whole_box(constant->layout()), PieceOrder::kRowMajor, [&](const Box& box) {
      const HostTensorND piece = reader_.read(constant, box);
      const HostTensorND dense(CompNode(), piece.shape(), piece.dtype());
      copy_elements(dense, piece);
      const size_t bytes = dense.layout().span().dist_byte();
      write(offset, dense.raw_ptr(), bytes);
      offset += bytes;
    });
  }

  std::iostream& file_;
  uint64_t end_ = sizeof(PlanHeader);
  PieceReader reader_;
};

/// Gives each input's port the shape that the plan takes, and refuses inputs that a file could not get.
void settle_inputs(PlanContents& contents) {
  for (size_t place = 0; place < contents.signature.inputs.size(); ++place) {
    const Signature::Input& input = contents.signature.inputs[place];
    if (contents.plan.schedule.inputs[place].on_device)
      fail<Unsupported>("a saved plan cannot hold the shared tensor '{}'; make it a constant", input.name);
    bool is_named = std::ranges::count(contents.signature.states, place, &Signature::State::input) > 0;
    for (size_t port = 0; port < contents.ports.inputs.size(); ++port) {
      if (contents.ports.input_places[port] != place) continue;
      contents.ports.inputs[port].shape = input.declared_shape.value();
      is_named = true;
    }
    for (size_t port = 0; port < contents.ports.states.size(); ++port) {
      if (contents.signature.states[port].input != place) continue;
      contents.ports.states[port].shape = input.declared_shape.value();
      is_named = true;
    }
    if (!is_named)
      fail("the input '{}' needs a name in compile_session before the plan is saved", input.name);
  }
  for (size_t port = 0; port < contents.ports.outputs.size(); ++port) {
    const Schedule& schedule = contents.plan.schedule;
    contents.ports.outputs[port].shape =
        schedule.values[schedule.outputs[contents.ports.output_places[port]]].type.shape;
  }
}

void collect_operators(const Schedule& schedule, std::vector<OperatorPtr>& operators) {
  for (const Step& step : schedule.steps) {
    operators.push_back(step.op);
    if (const auto* op = as<LoopOp>(step.op))
      std::ranges::transform(op->loop().stages, std::back_inserter(operators), &Stage::op);
    for (const Body& body : bodies_of(step)) {
      if (body.schedule) collect_operators(*body.schedule, operators);
    }
  }
}

/// Reads the schedule back as a load would, so that no file is written that would not open.
void rehearse(const PlanContents& contents, const CpuBackend& cpu) {
  const Schedule& schedule = contents.plan.schedule;
  std::vector<OperatorPtr> operators;
  collect_operators(schedule, operators);
  std::vector<WeightPlace> places(schedule.weights.size());
  const std::vector<uint8_t> bytes = encode_plan(contents, places);
  try {
    Plan plan = decode_plan(bytes, operators, places).plan;
    plan.sources = contents.plan.sources;
    check_structure(plan);
    check_types(plan);
    check_memory(plan, cpu);
  } catch (const Error& error) {
    fail<InternalError>("the saved plan would not load: {}", error.what());
  }
}

}  // namespace

void write_plan_file(const std::filesystem::path& path, PlanContents contents, const CpuBackend& cpu) {
  // The weights serve later callers too, whose mode may be another.
  const ScopedFloatMode mode(FloatMode::standard());
  settle_inputs(contents);
  rehearse(contents, cpu);
  write_seekable_file_atomically(path, [&](std::iostream& file) {
    FileWriter writer(file);
    std::vector<WeightPlace> places;
    for (size_t id = 0; id < contents.plan.sources.size() && file; ++id)
      places.push_back(writer.add(contents.plan.schedule.weights[id], contents.plan.sources[id]));
    if (file) writer.finish(encode_plan(contents, places));
  });
}

}  // namespace inlay::exec
