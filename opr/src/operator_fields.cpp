// The fields of the operators that back ends know. Their names are part of the saved plan's format.

#include "inlay/opr/accumulate_op.h"
#include "inlay/opr/attention_op.h"
#include "inlay/opr/col2im_op.h"
#include "inlay/opr/concat_op.h"
#include "inlay/opr/conv_op.h"
#include "inlay/opr/gather_ops.h"
#include "inlay/opr/indexing_ops.h"
#include "inlay/opr/lrn_op.h"
#include "inlay/opr/matmul_op.h"
#include "inlay/opr/normalization_ops.h"
#include "inlay/opr/pad_op.h"
#include "inlay/opr/pool_op.h"
#include "inlay/opr/ranking_ops.h"
#include "inlay/opr/reduce_op.h"
#include "inlay/opr/resize_op.h"
#include "inlay/opr/utility_ops.h"

namespace inlay::opr {
namespace {

void visit_window_axis(Fields& fields, WindowAxis& axis) {
  fields("stride", axis.stride);
  fields("dilation", axis.dilation);
  fields("pad_begin", axis.pad_begin);
  fields("pad_end", axis.pad_end);
  fields.choice("padding", axis.padding, {"explicit", "same_upper", "same_lower"});
}

void visit_picking(Fields& fields, Picking& picking) {
  fields.choice("form", picking.form, {"slices", "elements", "tuples"});
  fields("first_axis", picking.first_axis);
}

}  // namespace

void visit_indexers(Fields& fields, std::vector<IndexerForm>& forms) {
  fields.list("indexers", forms, [](Fields& indexer, IndexerForm& form) {
    indexer("axis", form.axis);
    indexer("has_index", form.has_index);
    indexer("has_begin", form.has_begin);
    indexer("has_end", form.has_end);
    indexer("has_step", form.has_step);
  });
}

void AccumulateOp::visit_fields(Fields& fields) {
  fields.choice("how", how_, {"sum", "mean", "max", "min", "product", "moments"});
}

void ArgBestOp::visit_fields(Fields& fields) {
  fields("axis", param_.axis);
  fields("largest", param_.largest);
  fields("last_of_equals", param_.last_of_equals);
  fields("allows_empty_axis", param_.allows_empty_axis);
}

void AttentionOp::visit_fields(Fields& fields) {
  fields("shape", param_.shape);
  fields("order", param_.order);
  fields("scale", param_.scale);
  fields.list("score_terms", param_.score_terms, [](Fields& own, ScoreTerm& term) {
    own.choice("mode", term.mode, mode_names());
    own("if_true", term.if_true);
    own("if_false", term.if_false);
    own("fill", term.fill);
  });
  fields("zeroes_nan", param_.zeroes_nan);
  fields("has_blanks", param_.has_blanks);
  fields("dtype", param_.dtype);
}

void Col2ImOp::visit_fields(Fields& fields) { fields.list("axes", axes_, visit_window_axis); }

void ConcatOp::visit_fields(Fields& fields) {
  fields("axis", axis_);
  fields("has_target", has_target_);
}

void ConvOp::visit_own_fields(Fields& fields) {
  fields.list("axes", param_.axes, visit_window_axis);
  fields("groups", param_.groups);
  fields("has_bias", param_.has_bias);
  fields("transposed", param_.transposed);
  fields("output_padding", param_.output_padding);
  fields("output_shape", param_.output_shape);
  fields("sums_directly", param_.sums_directly);
}

void CumsumOp::visit_fields(Fields& fields) {
  fields("exclusive", param_.exclusive);
  fields("reverse", param_.reverse);
  fields("multiplies", multiplies_);
}

void ElementwiseOp::visit_fields(Fields& fields) { Formula::visit_fields(fields, formula_); }

void GatherOp::visit_fields(Fields& fields) { visit_picking(fields, picking_); }

void LrnOp::visit_fields(Fields& fields) {
  fields("size", param_.size);
  fields("alpha", param_.alpha);
  fields("beta", param_.beta);
  fields("bias", param_.bias);
}

void MatMulOp::visit_own_fields(Fields& fields) { fields("may_quantize_data", may_quantize_data_); }

void MomentsOp::visit_fields(Fields& fields) { fields("axis", axis_); }

void NormalizeOp::visit_fields(Fields& fields) {
  fields("axis", param_.axis);
  fields("epsilon", param_.epsilon);
  fields("centers", param_.centers);
}

void PadOp::visit_fields(Fields& fields) {
  fields.choice("mode", mode_, {"constant", "reflect", "edge", "wrap"});
}

void PoolOp::visit_fields(Fields& fields) {
  fields.choice("kind", param_.kind, {"max", "average", "average_with_pads"});
  fields.choice("indices", param_.indices, {"none", "row_major", "column_major"});
  fields("taps", param_.taps);
  fields.list("axes", param_.axes, visit_window_axis);
  fields("ceil_mode", param_.ceil_mode);
  fields.optional("quantization", param_.quantization, [](Fields& own, Quantization& quantization) {
    own("input_zero", quantization.input_zero);
    own("scale", quantization.scale);
    own("output_zero", quantization.output_zero);
    own("dtype", quantization.dtype);
  });
}

void ProductOp::visit_fields(Fields& fields) {
  visit_own_fields(fields);
  fields.choice("sums", sums_, {"as_factors", "float32", "int32"});
  fields.optional("prologue", prologue_, [](Fields& own, Prologue& prologue) {
    Formula::visit_fields(own, prologue.formula);
    own("data_input", prologue.data_input);
    own("operand_count", prologue.operand_count);
  });
  fields.optional("epilogue", epilogue_, Formula::visit_fields);
}

void ReduceOp::visit_fields(Fields& fields) {
  fields.choice("mode", param_.mode, {"sum", "mean", "max", "min", "product"});
  fields("keep_dims", param_.keep_dims);
  fields("as_float32", as_float32_);
}

void ResizeOp::visit_fields(Fields& fields) {
  fields.choice("mode", param_.mode, {"nearest", "linear", "cubic"});
  fields.choice("coordinates", param_.coordinates,
                {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
                 "tf_half_pixel_for_nearest", "tf_crop_and_resize"});
  fields.choice("rounding", param_.rounding,
                {"half_down", "half_up", "floor", "ceil", "floor_unless_shrinking"});
  fields.choice("aspect", param_.aspect, {"stretch", "not_larger", "not_smaller"});
  fields("axes", param_.axes);
  fields("antialias", param_.antialias);
  fields("exclude_outside", param_.exclude_outside);
  fields("cubic_coefficient", param_.cubic_coefficient);
  fields("extrapolation_value", param_.extrapolation_value);
  fields("has_sizes", has_sizes_);
}

void ScatterOp::visit_fields(Fields& fields) {
  visit_picking(fields, picking_);
  fields.choice("mode", mode_, {"replace", "add", "multiply", "max", "min"});
}

void SetSubtensorOp::visit_fields(Fields& fields) { visit_indexers(fields, forms_); }

void SleepOp::visit_fields(Fields& fields) { fields("seconds", seconds_); }

void SoftmaxOp::visit_fields(Fields& fields) {
  fields("axis", axis_);
  fields("is_log", is_log_);
}

void TopKOp::visit_fields(Fields& fields) {
  fields("axis", axis_);
  fields("largest", largest_);
}

}  // namespace inlay::opr
