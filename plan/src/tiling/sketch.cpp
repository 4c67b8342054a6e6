#include "sketch.h"

#include <algorithm>
#include <numeric>

namespace inlay::plan {
namespace {

using Cut = Sketch::Cut;
constexpr size_t kNone = Sketch::kNone;

void link_tensors(Sketch& sketch) {
  for (ValueId id = 0; id < sketch.tensors.size(); ++id) {
    Sketch::Tensor& tensor = sketch.tensors[id];
    tensor = {tensor.bytes, tensor.arena_bytes, tensor.is_kept, kNone, {}, id};
  }
  for (size_t index = 0; index < sketch.steps.size(); ++index) {
    const Sketch::Step& step = sketch.steps[index];
    for (const ValueId id : step.reads) {
      sketch.tensors[id].readers.push_back(index);
      size_t& last_use = sketch.tensors[sketch.tensors[id].root].last_use;
      last_use = std::max(last_use, index);
    }
    for (const ValueId id : sketch.program.nodes[index].outputs) {
      Sketch::Tensor& tensor = sketch.tensors[id];
      tensor.maker = tensor.last_use = index;
      if (step.is_view) tensor.root = sketch.tensors[step.reads[0]].root;
      if (tensor.is_kept) sketch.tensors[tensor.root].last_use = sketch.steps.size();
    }
  }
}

// The bytes of a step's result that are its inputs' already, as parts of a concat or in place.
size_t shared_bytes(const Sketch& sketch, size_t index) {
  const Node& node = sketch.program.nodes[index];
  const Forwarding& forwarding = sketch.steps[index].forwarding;
  size_t shared = 0;
  for (size_t input = 0; forwarding.concat_axis && input < node.inputs.size(); ++input)
    shared += sketch.tensors[node.inputs[input]].arena_bytes;
  for (const MayOverwrite& offer : forwarding.overwrites) {
    const Sketch::Tensor& input = sketch.tensors[node.inputs[offer.input]];
    const Sketch::Tensor& root = sketch.tensors[input.root];
    if (root.last_use == index && input.bytes == sketch.tensors[node.outputs[offer.output]].bytes)
      shared = std::max(shared, std::min(root.arena_bytes, input.bytes));
  }
  return shared;
}

void count_held_bytes(Sketch& sketch) {
  std::vector<size_t> freed_after(sketch.steps.size() + 1);
  sketch.held_before = {0};
  sketch.held_during.clear();
  for (size_t index = 0; index < sketch.steps.size(); ++index) {
    size_t made = 0;
    for (const ValueId id : sketch.program.nodes[index].outputs) {
      made += sketch.tensors[id].arena_bytes;
      freed_after[sketch.tensors[id].last_use] += sketch.tensors[id].arena_bytes;
    }
    const size_t held = sketch.held_before.back() + made;
    sketch.held_during.push_back(held - std::min(made, shared_bytes(sketch, index)) +
                                 sketch.steps[index].scratch_bytes);
    sketch.held_before.push_back(held - freed_after[index]);
  }
}

bool is_along(const Cut& cut, const InputWindow& window) {
  const size_t* const axis = std::get_if<size_t>(&cut.split.along);
  return axis && *axis == window.axis;
}

// Grows a track from one cut, along windows in both directions.
class TrackFinder {
 public:
  TrackFinder(Sketch& sketch, size_t step, Cut& seed) : sketch_(sketch), track_(sketch.tracks.size()) {
    join(step, seed, seed.alignment, 1);
    for (size_t next = 0; next < members_.size(); ++next) {
      const auto [index, cut] = members_[next];
      follow_inputs(index, *cut);
      follow_readers(index, *cut);
    }
  }

  std::vector<size_t> steps() const {
    std::vector<size_t> steps;
    for (const auto& [index, cut] : members_) steps.push_back(index);
    std::ranges::sort(steps);
    return steps;
  }

 private:
  static constexpr int64_t kLargestUnit = 1 << 16;

  // The cut's unit is the fraction, and all units are scaled until it is a multiple of the cut's alignment.
  void join(size_t step, Cut& cut, int64_t numerator, int64_t denominator) {
    if (cut.track != kNone || sketch_.cut_on(step, track_)) return;
    const int64_t scale = denominator * cut.alignment / std::gcd(numerator, denominator * cut.alignment);
    if (!members_.empty()) {
      const Node& node = sketch_.program.nodes[step];
      const Node& seed = sketch_.program.nodes[members_[0].first];
      if (node.comp_node != seed.comp_node || node.priority != seed.priority) return;
      if (scale > kLargestUnit / largest_unit_ || numerator * scale / denominator > kLargestUnit) return;
    }
    for (size_t member = 0; scale > 1 && member < members_.size(); ++member)
      members_[member].second->unit *= scale;
    cut.track = track_;
    cut.unit = numerator * scale / denominator;
    largest_unit_ = std::max(largest_unit_ * scale, cut.unit);
    members_.emplace_back(step, &cut);
  }

  void follow_inputs(size_t step, const Cut& cut) {
    const Node& node = sketch_.program.nodes[step];
    for (size_t input = 0; input < node.inputs.size(); ++input) {
      const std::optional<InputWindow>& window = cut.split.windows[input];
      const size_t maker = sketch_.tensors[node.inputs[input]].maker;
      if (!window || maker == kNone) continue;
      for (Cut& other : sketch_.steps[maker].cuts) {
        if (is_along(other, *window)) join(maker, other, cut.unit * window->step, window->divisor);
      }
    }
  }

  void follow_readers(size_t step, const Cut& cut) {
    const ValueId output = sketch_.program.nodes[step].outputs[0];
    for (const size_t reader : sketch_.tensors[output].readers) {
      const Node& node = sketch_.program.nodes[reader];
      for (Cut& other : sketch_.steps[reader].cuts) {
        for (size_t input = 0; input < node.inputs.size(); ++input) {
          const std::optional<InputWindow>& window = other.split.windows[input];
          if (node.inputs[input] == output && window && is_along(cut, *window))
            join(reader, other, cut.unit * window->divisor, window->step);
        }
      }
    }
  }

  Sketch& sketch_;
  size_t track_;
  std::vector<std::pair<size_t, Cut*>> members_;
  int64_t largest_unit_ = 1;
};

void find_tracks(Sketch& sketch) {
  sketch.tracks.clear();
  for (Sketch::Step& step : sketch.steps) {
    for (Cut& cut : step.cuts) cut.track = kNone;
  }
  for (size_t index = 0; index < sketch.steps.size(); ++index) {
    for (Cut& cut : sketch.steps[index].cuts) {
      if (cut.track == kNone) sketch.tracks.push_back(TrackFinder(sketch, index, cut).steps());
    }
  }
}

}  // namespace

const Cut* Sketch::cut_on(size_t step, size_t track) const {
  const auto cut = std::ranges::find(steps[step].cuts, track, &Cut::track);
  return cut == steps[step].cuts.end() ? nullptr : &*cut;
}

bool Sketch::streams(size_t step, ValueId id, size_t track) const {
  const Cut* const cut = cut_on(step, track);
  const Cut* const made = tensors[id].maker == kNone ? nullptr : cut_on(tensors[id].maker, track);
  // A kernel may take a constant from its recipe rather than from its maker.
  if (!cut || !made || program.values[id].type.constant) return false;
  const Node& node = program.nodes[step];
  for (size_t input = 0; input < node.inputs.size(); ++input) {
    if (node.inputs[input] != id || node.op->input_use(input) != InputUse::kDeviceValue) continue;
    const std::optional<InputWindow>& window = cut->split.windows[input];
    if (!window || !is_along(*made, *window) || made->unit * window->divisor != cut->unit * window->step)
      return false;
  }
  return true;
}

void Sketch::update() {
  link_tensors(*this);
  count_held_bytes(*this);
  find_tracks(*this);
}

}  // namespace inlay::plan
