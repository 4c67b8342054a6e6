#include "inlay/core/inference.h"

#include <algorithm>
#include <bit>

#include "checked_math.h"
#include "inlay/core/builtin_operator.h"
#include "inlay/core/dim_analysis.h"
#include "inlay/core/fail.h"
#include "inlay/core/region.h"

namespace inlay {
namespace {

std::string describe(const Operator& op, std::span<const VarType> inputs, std::string_view node_name) {
  constexpr size_t kMostShown = 6;
  std::string text(op.name());
  if (!node_name.empty()) text += fmt::format(" '{}'", node_name);
  for (size_t i = 0; i < std::min(inputs.size(), kMostShown); ++i) {
    text += (i == 0 ? " of " : " and ") + inputs[i].to_string();
  }
  return inputs.size() > kMostShown ? text + " and more" : text;
}

void check_output(InferContext& context, const VarType& output) {
  if (output.rank() > TensorShape::MAX_NDIM) {
    fail("the result's rank {} is above the limit of {}", output.rank(), TensorShape::MAX_NDIM);
  }
  if (!std::has_single_bit(output.alignment))
    fail("the result's alignment must be a power of two, not {}", output.alignment);
  for (const Dim& extent : output.shape) context.require_at_least(extent, 0, "an extent of the result");
  if (!all_constant(output.shape)) return;
  // Throws on overflow, also for an empty tensor, whose other extents kernels multiply.
  auto bytes = static_cast<int64_t>(output.dtype.size());
  for (const Dim& extent : output.shape) bytes = checked_mul(bytes, std::max<int64_t>(extent.value(), 1));
}

void check_axis_view(InferContext& context, const AxisView& view, const VarType& output) {
  const VarType& input = context.input(0);
  if (view.axes.size() != input.rank()) fail("its view has {} axes, not {}", view.axes.size(), input.rank());
  for (size_t axis = 0; axis < input.rank(); ++axis) {
    const auto& [output_axis, start, step] = view.axes[axis];
    if (output_axis && *output_axis >= output.rank())
      fail("its view names the missing axis {}", *output_axis);
    const Dim count = output_axis ? output.shape[*output_axis] : 1;
    if (count == 0 || (start == 0 && step == 1 && count == input.shape[axis])) continue;
    // An axis without elements may start anywhere.
    const Dim is_read = min(count, 1);
    for (const Dim& index : {start, start + step * (count - 1)}) {
      context.require_at_least(is_read * index, 0, "an index");
      context.require_at_least(is_read * input.shape[axis], is_read * (index + 1), "the indexed extent");
    }
  }
}

void check_view(InferContext& context, const View& view, const VarTypes& outputs) {
  if (outputs.size() != 1) fail("an operator that offers a view must have one output");
  const VarType& input = context.input(0);
  const VarType& output = outputs[0];
  if (const auto* bytes = std::get_if<BytesView>(&view)) {
    const Dim width = output.dtype.size();
    context.require_at_least(bytes->offset, 0, "the offset");
    context.require_equal(floor_div(bytes->offset, width) * width, bytes->offset,
                          "the offset and a multiple of the element size");
    context.require_at_least(product(input.shape) * input.dtype.size(),
                             bytes->offset + product(output.shape) * width, "the storage's size in bytes");
    return;
  }
  expect_same_dtype(input, output);
  if (const auto* selection = std::get_if<AxisView>(&view))
    return check_axis_view(context, *selection, output);
  context.require_equal(product(input.shape), product(output.shape), "the element counts");
}

std::optional<Dims> values_through_view(const VarType& input, const View& view, const VarType& output) {
  if (!input.values || !all_constant(output.shape) || std::holds_alternative<BytesView>(view)) return {};
  const int64_t count = product(output.shape).value();
  if (count > static_cast<int64_t>(VarType::kMaxValues)) return {};
  const std::optional<Region> region = apply_view(Region::dense(input), view, output);
  if (!region || !region->offset.is_constant() || !all_constant(region->strides)) return {};
  Dims values;
  for (int64_t element = 0; element < count; ++element) {
    int64_t position = region->offset.value() / static_cast<int64_t>(input.dtype.size());
    int64_t rest = element;
    for (size_t axis = output.rank(); axis-- > 0; rest /= output.shape[axis].value()) {
      position += rest % output.shape[axis].value() * region->strides[axis].value();
    }
    values.push_back(input.values->at(static_cast<size_t>(position)));
  }
  return values;
}

// Later passes rely on `values` having one entry for each element.
void drop_unusable_values(VarType& type) {
  if (!type.values) return;
  const bool usable = !type.dtype.is_float() && all_constant(type.shape) &&
                      type.values->size() <= VarType::kMaxValues &&
                      product(type.shape) == type.values->size();
  if (!usable) type.values.reset();
}

// A kernel's integers wrap and dims do not, so a value that may not fit its dtype is left to the kernel.
void drop_values_that_may_wrap(InferContext& context, VarType& type) {
  if (!type.values) return;
  for (Dim& value : *type.values) {
    if (!is_short(value) || !can_hold(type.dtype, value)) value = Dim::unknown();
    if (type.dtype != dtype::Int32() || value.is_constant() || value.is_unknown()) continue;
    // Only symbols without a bound leave these two for the run to check.
    const auto [least, most] = integer_limits(type.dtype);
    context.require_at_least(value, least, "an int32");
    context.require_at_least(most, value, "the largest int32");
  }
}

bool has_unknown(const View& view) {
  if (const auto* bytes = std::get_if<BytesView>(&view)) return bytes->offset.is_unknown();
  const auto* selection = std::get_if<AxisView>(&view);
  return selection && std::ranges::any_of(selection->axes, [](const AxisView::Axis& axis) {
           return axis.start.is_unknown() || axis.step.is_unknown();
         });
}

// A check or a view that holds an unknown needs the operator to be inferred again during the run. If the
// unknown comes from an expression that outgrew its limit, only an unknown extent brings that about.
void leave_to_the_run(const Operator& op, std::span<const VarType> inputs, VarTypes& outputs) {
  bool has_symbols = false;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const VarType& input = inputs[i];
    if (!input.has_known_shape() || (op.input_use(i) == InputUse::kHostValue && !input.has_known_value()))
      return;
    has_symbols = has_symbols || !all_constant(input.shape) || (input.values && !all_constant(*input.values));
  }
  if (!has_symbols || !std::ranges::all_of(outputs, &VarType::has_known_shape)) return;
  for (VarType& output : outputs) {
    std::ranges::fill(output.shape, Dim::unknown());
    output.values.reset();
  }
}

Inferred infer_and_check(const Operator& op, std::span<const VarType> inputs) {
  InferContext context(inputs);
  VarTypes outputs = op.infer(context);
  const bool may_state_values = op.traits().pure || op.traits().outputs_on_host;
  const bool is_builtin = dynamic_cast<const BuiltinOperator*>(&op) != nullptr;
  for (VarType& output : outputs) {
    shorten(output.shape);
    check_output(context, output);
    // An operator that returns an input's type as it is does not mean to say that the data is the same.
    const auto shares_data = [&](const VarType& input) {
      if (output.constant && input.constant == output.constant) return true;
      if (!output.values) return false;
      // As text, since an unknown equals nothing.
      return !may_state_values ||
             (!is_builtin && input.values && to_string(*input.values) == to_string(*output.values));
    };
    if (std::ranges::any_of(inputs, shares_data)) output = {output.dtype, output.shape};
  }
  const std::optional<View> view = op.forwarding(inputs, outputs).view;
  if (view) {
    check_view(context, *view, outputs);
    if (!is_builtin || !outputs[0].values)
      outputs[0].values = values_through_view(inputs[0], *view, outputs[0]);
  }
  // Shapes and the user's own expressions have no kernel to fall back on.
  const bool computes_values = is_builtin && !inputs.empty() && !op.traits().outputs_on_host;
  for (VarType& output : outputs) {
    drop_unusable_values(output);
    if (computes_values) drop_values_that_may_wrap(context, output);
  }
  std::vector<Requirement> requirements = context.requirements();
  const auto is_unknown = [](const Requirement& r) { return r.left.is_unknown() || r.right.is_unknown(); };
  if (std::erase_if(requirements, is_unknown) > 0 || (view && has_unknown(*view)))
    leave_to_the_run(op, inputs, outputs);
  return {std::move(outputs), std::move(requirements)};
}

std::string symbol_values(const Requirement& requirement, const DimValues& values) {
  std::set<std::string> symbols;
  collect_symbols(requirement.left, symbols);
  collect_symbols(requirement.right, symbols);
  std::string text;
  for (const std::string& symbol : symbols) {
    text += fmt::format("{}{} = {}", text.empty() ? " when " : ", ", symbol, *values.find(symbol));
  }
  return text;
}

}  // namespace

Inferred infer_outputs(const Operator& op, std::span<const VarType> inputs, std::string_view node_name) {
  try {
    Inferred inferred = infer_and_check(op, inputs);
    for (Requirement& requirement : inferred.requirements) {
      requirement.what = fmt::format("{} '{}': {}", op.name(), node_name, requirement.what);
    }
    return inferred;
  } catch (const InvalidArgument& error) {
    fail("{}: {}", describe(op, inputs, node_name), error.what());
  } catch (const Unsupported& error) {
    fail<Unsupported>("{}: {}", describe(op, inputs, node_name), error.what());
  }
}

void check_requirement(const Requirement& requirement, const DimValues& values) {
  const int64_t left = requirement.left.evaluate(values);
  const int64_t right = requirement.right.evaluate(values);
  if (left == right) return;
  if (requirement.relation == Requirement::Relation::kAtLeast) {
    if (left > right) return;
    fail("{} must be at least {}, but is {}{}", requirement.what, right, left,
         symbol_values(requirement, values));
  }
  const bool broadcasts = requirement.relation == Requirement::Relation::kBroadcastable;
  if (broadcasts && (left == 1 || right == 1)) return;
  fail("{} must be equal{}, but are {} and {}{}", requirement.what, broadcasts ? " or 1" : "", left, right,
       symbol_values(requirement, values));
}

void expect_input_count(const InferContext& context, size_t least, size_t most) {
  const size_t count = context.inputs().size();
  if (count < least) fail("it needs at least {} inputs, not {}", least, count);
  if (count > most) fail("it takes at most {} inputs, not {}", most, count);
}

void expect_same_dtype(const VarType& a, const VarType& b) {
  if (a.dtype != b.dtype) fail("the dtypes {} and {} must be the same", a.dtype.name(), b.dtype.name());
}

size_t normalize_axis(int64_t axis, size_t rank) {
  const auto limit = static_cast<int64_t>(rank);
  if (axis < -limit || axis >= limit) fail("there is no axis {} at rank {}", axis, rank);
  return static_cast<size_t>(axis < 0 ? axis + limit : axis);
}

Dims integer_operand(const VarType& operand, std::string_view what) {
  if (!operand.dtype.is_integer() || operand.dtype == dtype::Uint64() || operand.rank() > 1) {
    fail("{} must be an integer scalar or vector, not {}", what, operand.to_string());
  }
  if (operand.values) return *operand.values;
  const Dim count = product(operand.shape);
  if (!count.is_constant()) fail<Unsupported>("the length of {} must be known beforehand", what);
  if (count.value() > static_cast<int64_t>(VarType::kMaxValues)) {
    fail("{} has {} entries, above the limit of {}", what, count.value(), VarType::kMaxValues);
  }
  return Dims(static_cast<size_t>(count.value()), Dim::unknown());
}

std::optional<std::vector<size_t>> axes_operand(const VarType& operand, size_t rank) {
  const Dims values = integer_operand(operand, "the axes");
  if (values.size() > rank) fail("{} axes were given at rank {}", values.size(), rank);
  if (!all_constant(values)) return std::nullopt;
  std::vector<size_t> axes;
  for (const Dim& value : values) {
    const size_t axis = normalize_axis(value.value(), rank);
    if (std::ranges::count(axes, axis) > 0) fail("axis {} is given twice", axis);
    axes.push_back(axis);
  }
  return axes;
}

}  // namespace inlay
