#include "runtime/random_graph.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "inlay/core/dim_analysis.h"
#include "inlay/inlay.h"
#include "support/graphs.h"

namespace inlay::test {
namespace {

constexpr int64_t kMaxElements = 2000;

int64_t most_elements(SymbolVar var) {
  DimValues largest;
  for (const char* symbol : {"n", "m"}) largest.set(symbol, RandomGraph::kMaxDim);
  return product(var.type().shape).evaluate(largest);
}

// An operator as a user writes one: it takes only contiguous data, and runs in place.
class Halve final : public CustomOperator {
 public:
  std::string_view name() const override { return "halve"; }
  VarTypes infer(InferContext& context) const override { return {context.input(0)}; }
  Forwarding forwarding(std::span<const VarType>, std::span<const VarType>) const override {
    return {.overwrites = {{}}};
  }
  void execute(KernelContext& context) const override {
    const float* const from = context.input(0).ptr<float>();
    std::transform(from, from + context.input(0).shape().total_nr_elems(), context.output(0).ptr<float>(),
                   [](float value) { return value / 2; });
  }
};

}  // namespace

RandomGraph::RandomGraph(uint32_t seed, const Settings& settings)
    : settings_(settings), random_(seed), placing_(~seed), graph_(ComputingGraph::make()) {
  graph_->options() = settings.options;
  graph_->options().threads = 1;
  const Dims extents = {Dim::symbol("n"), Dim::symbol("m"), 1, 2, 3, 4};
  for (size_t i = 0; i < 3; ++i) {
    Dims shape(1 + pick(3));
    for (Dim& extent : shape) extent = extents[pick(extents.size())];
    if (i < 2) shape[pick(shape.size())] = extents[i];
    const CompNode place = settings.comp_nodes[placing_() % settings.comp_nodes.size()];
    inputs_.push_back(
        opr::Input::make(*graph_, dtype::Float32(), shape, place, opr::Input::Unbounded::kReplan));
    vars_.push_back(pick(2) == 0 ? inputs_.back() : opr::Copy::make(inputs_.back()));
  }
  for (size_t count = 5 + pick(25); count > 0; --count) {
    const SymbolVar from = scatter_over_queues(pick_var());
    const size_t kind = pick(10);
    const SymbolVar made = kind < 4 ? make_view(from) : kind < 8 ? make_operator(from) : make_join(from);
    if (most_elements(made) <= kMaxElements && made.rank() <= 4) vars_.push_back(made);
  }
  outputs_.push_back(vars_.back());
  for (size_t count = 1 + pick(4); count > 0; --count) outputs_.push_back(vars_[pick(vars_.size())]);
  compile();
}

// Mostly a recent one, so that there are long chains as well as several readers.
SymbolVar RandomGraph::pick_var() { return vars_[vars_.size() - 1 - pick(pick(3) == 0 ? vars_.size() : 3)]; }

SymbolVar RandomGraph::scatter_over_queues(SymbolVar var) {
  const std::vector<CompNode>& places = settings_.comp_nodes;
  if (settings_.sleeps && placing_() % 4 == 0)
    var = opr::Sleep::make(var, static_cast<double>(placing_() % 1000) * 1e-6);
  return places.size() > 1 && placing_() % 3 == 0 ? opr::Copy::make(var, places[placing_() % places.size()])
                                                  : var;
}

SymbolVar RandomGraph::beside(SymbolVar var, SymbolVar other) {
  const CompNode place = var.node()->comp_node();
  return other.node()->comp_node() == place ? other : opr::Copy::make(other, place);
}

// A var that broadcasts to `var`; as often as not, one that overlaps it.
SymbolVar RandomGraph::partner_of(SymbolVar var) {
  const int axis = pick_axis(var);
  switch (pick(6)) {
    case 0: return var;
    case 1: return interval(var, axis, -1, -1000, -1);
    case 2: return interval(var, axis, 0, 1);
    default: break;
  }
  SymbolVarArray alike;
  std::ranges::copy_if(vars_, std::back_inserter(alike),
                       [&](SymbolVar other) { return other.type().shape == var.type().shape; });
  return alike.empty() ? var : beside(var, alike[pick(alike.size())]);
}

SymbolVar RandomGraph::make_slice(SymbolVar var) {
  const int axis = pick_axis(var);
  const int begin = static_cast<int>(pick(3));
  const int end = pick(2) == 0 ? 1000 : -1;
  const int step = 1 + static_cast<int>(pick(4) / 3);
  return pick(4) == 0 ? interval(var, axis, -1 - begin, -1000, -step)
                      : interval(var, axis, begin / 2, end, step);
}

SymbolVar RandomGraph::make_view(SymbolVar var) {
  Dims shape = var.type().shape;
  std::vector<int> order(var.rank());
  std::iota(order.begin(), order.end(), 0);
  switch (pick(6)) {
    case 0: std::swap(order[pick(order.size())], order.back()); return opr::Dimshuffle::make(var, order);
    case 1: return var.flatten();
    case 2:
      std::swap(shape[pick(shape.size())], shape.back());
      return var.reshape(opr::integers(*graph_, shape));
    case 3:
      shape.insert(shape.begin(), 1 + pick(2));
      return opr::Broadcast::make(var, opr::integers(*graph_, shape));
    default: return make_slice(var);
  }
}

// It makes its neighbours channels-last, and takes in the maths before and after it.
SymbolVar RandomGraph::make_convolution(SymbolVar var) {
  const Dims& shape = var.type().shape;
  if (shape.size() != 3 || !shape[1].is_constant() || shape[1].value() > 16) return var - 1;
  const auto channels = static_cast<size_t>(shape[1].value());
  const auto constant = [&](const TensorShape& extents) {
    return opr::ImmutableTensor::make(*graph_, *random_tensor(extents, static_cast<uint32_t>(pick(100))));
  };
  const SymbolVar data = pick(2) == 0 ? var : opr::relu(var * constant({channels, 1}));
  const int64_t reach = static_cast<int64_t>(pick(2));
  const SymbolVar filter = constant({channels, channels, static_cast<size_t>(2 * reach + 1)});
  return opr::conv(data, filter, {}, {.window = {.pads_begin = {reach}, .pads_end = {reach}}});
}

SymbolVar RandomGraph::make_operator(SymbolVar var) {
  switch (pick(11)) {
    case 9:
    case 10: return make_convolution(var);
    case 0: return opr::tanh(var);
    case 1: return var * 0.75F + 0.25F;
    case 2: return var * partner_of(var);
    case 3: return inlay::apply(std::make_shared<Halve>(), {var})[0];
    case 4: return opr::Reduce::make(var, opr::Reduce::Mode::SUM, pick_axis(var));
    case 5: return opr::softmax(var, pick_axis(var));
    case 6: {
      const int axis = pick_axis(var);
      const SymbolVar value = interval(partner_of(var), axis, -1, 1000);
      return opr::SetSubtensor::make(var, value,
                                     {opr::AxisIndexer::make_interval(axis, None, None, var.make_scalar(2))});
    }
    default: return var + partner_of(var);
  }
}

SymbolVar RandomGraph::make_join(SymbolVar var) {
  const int axis = pick_axis(var);
  SymbolVarArray parts = {var};
  for (size_t count = 1 + pick(2); count > 0; --count) {
    SymbolVar part = pick(2) == 0 ? opr::tanh(partner_of(var)) : partner_of(var);
    if (part.type().shape != var.type().shape) part = var * 2;
    parts.insert(parts.begin() + static_cast<ptrdiff_t>(pick(parts.size() + 1)), part);
  }
  return opr::Concat::make(parts, axis);
}

void RandomGraph::compile() {
  ComputingGraph::OutputSpec callbacks;
  CallerBuffers buffers;
  fetched_.resize(outputs_.size());
  for (size_t i = 0; i < outputs_.size(); ++i) {
    is_bound_.push_back(settings_.uses_callers_buffers && placing_() % 2 == 0);
    if (is_bound_[i]) {
      buffers.outputs.push_back(outputs_[i]);
    } else {
      callbacks.emplace_back(outputs_[i], [this, i](DeviceTensorND& value) { fetched_[i].copy_from(value); });
    }
  }
  for (const SymbolVar input : inputs_) {
    // Its shape is read, so that both symbols always have values.
    callbacks.emplace_back(input.symshape(), nullptr);
    if (settings_.uses_callers_buffers && placing_() % 2 == 0) buffers.given_up_inputs.push_back(input);
  }
  func_ = graph_->compile(callbacks, buffers);
}

void RandomGraph::start(size_t n, size_t m, uint32_t variant) {
  DimValues dims;
  dims.set("n", static_cast<int64_t>(n));
  dims.set("m", static_cast<int64_t>(m));
  for (const SymbolVar input : inputs_) {
    func_->bind_input(input,
                      random_tensor(evaluate_shape(input.type().shape, dims), variant++)->comp_node({}));
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (is_bound_[i])
      func_->bind_output(outputs_[i], HostTensorND({}, evaluate_shape(outputs_[i].type().shape, dims)));
  }
  func_->execute();
}

RandomGraph::Results RandomGraph::finish() {
  func_->wait();
  Results results;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const HostTensorND output = is_bound_[i] ? func_->output(outputs_[i]) : fetched_[i];
    std::vector<uint32_t>& bits =
        results.emplace_back(output.shape().extents().begin(), output.shape().extents().end());
    for (const float value : values_of(output)) bits.push_back(std::bit_cast<uint32_t>(value));
  }
  return results;
}

}  // namespace inlay::test
