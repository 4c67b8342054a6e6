// A kernel reads only the rows of a matrix in their encoding. So a table is turned into a matrix with the
// indexed axis first. Where that fails, its codes and parameters are gathered each by themselves, and then
// decoded.

#include "encoded_gathers.h"

#include <algorithm>

#include "encoded_folds.h"
#include "inlay/core/elements.h"
#include "inlay/core/fail.h"
#include "inlay/opr/gather_ops.h"

namespace inlay::rewrite {
namespace {

using opr::Picking;

/// The half that the table's scaled elements were rounded to before they were cast to its dtype, if any.
std::optional<DType> rounding_of(const ConstantPtr& table) {
  for (ConstantPtr step = table;;) {
    const PieceRecipe* const recipe = PieceRecipe::of(*step);
    const std::optional<Encoding> encoding = stated_encoding(*step);
    if (!encoding || encoding->has_only_codes()) return std::nullopt;
    const DType dtype = step->layout().dtype;
    if (is_half(dtype) && dtype != table->layout().dtype) return dtype;
    // Views and casts have one source.
    if (recipe->sources().size() != 1) return std::nullopt;
    step = recipe->sources()[0];
  }
}

class EncodedGather {
 public:
  EncodedGather(QuantizedEditor& editor, const Node& gather, ConstantPtr table, Encoding encoding)
      : editor_(editor),
        gather_(gather),
        picking_(as<opr::GatherOp>(gather.op)->picking()),
        table_(std::move(table)),
        encoding_(std::move(encoding)),
        shape_(editor.shape(gather.outputs[0])) {}

  bool run() const {
    std::optional<ValueId> result = look_up_rows();
    if (!result) result = gather_parts();
    if (!result) return false;
    if (const std::optional<DType> half = rounding_of(table_)) result = cast(*result, *half);
    editor_.replace_by_maker(gather_, cast(*result, table_->layout().dtype));
    return true;
  }

 private:
  ValueId cast(ValueId x, DType to) const {
    return editor_.dtype(x) == to ? x : editor_.add_cast(x, to, gather_);
  }

  /// The indexed axis, and then the others. Those along which parameters are shared come last, since a block
  /// must be a run within a row.
  Permutation axes_as_matrix() const {
    const auto sharing = [&](size_t axis) {
      if (axis == picking_.first_axis) return -1;
      int most = 2;
      for (size_t part = Encoding::kZeros; part < Encoding::kParts; ++part) {
        const Blocked& own = encoding_.parts[part];
        if (own.values && !own.is_uniform(axis)) most = std::min(most, own.block[axis] > 1 ? 1 : 0);
      }
      return most;
    };
    Permutation order = identity_order(table_->layout().ndim);
    std::ranges::stable_sort(order, {}, sharing);
    return order;
  }

  std::optional<ValueId> look_up_rows() const {
    const size_t indexed = picking_.first_axis;
    Dims index_shape = editor_.shape(gather_.inputs[1]);
    if (picking_.form == Picking::Form::kTuples && indexed == 0 && index_shape.back() == 1) {
      index_shape.pop_back();
    } else if (picking_.form != Picking::Form::kSlices) {
      return std::nullopt;
    }
    const TensorLayout& layout = table_->layout();
    if (layout.ndim < 2) return std::nullopt;
    const Permutation order = axes_as_matrix();
    const size_t length = layout.total_nr_elems() / layout[indexed];
    ConstantPtr matrix = editor_.transposed_constant(table_, order);
    if (layout.ndim > 2) {
      matrix = editor_.cache().get<Constant>(fmt::format("rows {}", matrix->id()),
                                             [&] { return reshaped(matrix, {layout[indexed], length}); });
    }
    Dims shape = index_shape;
    shape.push_back(length);
    // A table that is a stored matrix already keeps its value, which a product may share.
    const bool is_as_stored = matrix == table_ && as<ConstantSource>(editor_.maker(gather_.inputs[0]).op);
    const std::vector inputs{is_as_stored ? gather_.inputs[0] : editor_.add_constant(matrix, gather_),
                             editor_.reshaped(gather_.inputs[1], index_shape, gather_)};
    const auto op = std::make_shared<const opr::GatherOp>(Picking());
    const VarTypes outputs{{layout.dtype, shape}};
    const Program& program = editor_.program();
    if (!program.abilities(gather_).packing({op, program.types_of(inputs), outputs}, 0)) return std::nullopt;
    const ValueId rows = editor_.add(op, inputs, outputs[0], gather_);

    // The result has the axes of the indices in place of the indexed axis.
    shape = index_shape;
    Permutation back(shape_.size());
    for (size_t axis = 0; axis < index_shape.size(); ++axis) back[indexed + axis] = axis;
    for (const size_t axis : std::span(order).subspan(1)) {
      back[axis < indexed ? axis : axis + index_shape.size() - 1] = shape.size();
      shape.push_back(layout[axis]);
    }
    return editor_.transposed(editor_.reshaped(rows, shape, gather_), back, gather_);
  }

  /// As float32. Absent if the part has blocks, whose repeats are no view.
  std::optional<ValueId> gather_part(Encoding::Part part) const {
    const Blocked& own = encoding_[part];
    AxisView repeating;
    for (size_t axis = 0; axis < own.block.ndim; ++axis) {
      if (!own.is_uniform(axis) && own.block[axis] > 1) return std::nullopt;
      repeating.axes.push_back(own.is_uniform(axis) ? AxisView::Axis() : AxisView::Axis{axis});
    }
    ValueId values = editor_.add_constant(editor_.shared_part(*table_, encoding_, part), gather_);
    if (own.values->layout().total_nr_elems() == 1)
      return cast(editor_.reshaped(values, {}, gather_), dtype::Float32());
    if (const Dims whole = editor_.shape(gather_.inputs[0]); editor_.shape(values) != whole)
      values = editor_.add_view("broadcast", repeating, values, whole, gather_);
    const ValueId picked =
        editor_.add(gather_.op, {values, gather_.inputs[1]}, {editor_.dtype(values), shape_}, gather_);
    return editor_.has_kernel_for(picked) ? std::optional(cast(picked, dtype::Float32())) : std::nullopt;
  }

  std::optional<ValueId> gather_parts() const {
    std::optional<ValueId> result = gather_part(Encoding::kCodes);
    for (const auto& [part, mode] : {std::pair{Encoding::kZeros, opr::Mode::SUB},
                                     {Encoding::kScales, opr::Mode::MUL},
                                     {Encoding::kOffsets, opr::Mode::ADD}}) {
      if (!result || !encoding_.has(part)) continue;
      const std::optional<ValueId> parameter = gather_part(part);
      result =
          parameter ? std::optional(editor_.add_maths(mode, *result, *parameter, gather_)) : std::nullopt;
    }
    return result;
  }

  QuantizedEditor& editor_;
  const Node& gather_;
  Picking picking_;
  ConstantPtr table_;
  Encoding encoding_;
  /// Of the gather's result.
  Dims shape_;
};

}  // namespace

bool gather_from_encoding(QuantizedEditor& editor, const Node& gather) {
  const ValueId data = gather.inputs[0];
  if (!editor.is_constant_for(data, gather) || !is_computed_in_float32(editor.dtype(data))) return false;
  const ConstantPtr table = editor.program().values[data].type.constant;
  std::optional<Encoding> encoding = stated_encoding(*table);
  if (!encoding || !encoding->is_compact() || table->layout().total_nr_elems() < kLeastWorthEncoding)
    return false;
  // 8-bit codes with a single scale are gathered as they are, and can stay codes for the next operator.
  if (bits_of((*encoding)[Encoding::kCodes].type) == 8 && editor.codes_of(data, gather) &&
      editor.may_vanish(gather.outputs[0]))
    return false;
  return EncodedGather(editor, gather, table, *std::move(encoding)).run();
}

}  // namespace inlay::rewrite
