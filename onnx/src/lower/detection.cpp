// Operators that sample images at computed positions, and that choose among boxes.

#include "inlay/opr/elemwise.h"
#include "inlay/opr/sampling_ops.h"
#include "inlay/opr/suppression_op.h"
#include "inlay/opr/views.h"
#include "lower/lowering.h"
#include "lower/window_attributes.h"

namespace inlay::onnx {
namespace {

using RoiMode = opr::RoiPoolOp::Mode;

Results affine_grid(NodeView& node) {
  return opr::affine_grid(node.input(0), node.input(1), node.get("align_corners", false));
}

Results grid_sample(NodeView& node) {
  using enum opr::GridSampleOp::Mode;
  using enum opr::GridSampleOp::Outside;
  // Opset 20 renamed the modes, and converters leave the old names in place.
  const opr::GridSampleOp::Param param{
      .mode = node.choose<opr::GridSampleOp::Mode>("mode", {{"linear", kLinear},
                                                            {"bilinear", kLinear},
                                                            {"nearest", kNearest},
                                                            {"cubic", kCubic},
                                                            {"bicubic", kCubic}}),
      .outside = node.choose<opr::GridSampleOp::Outside>(
          "padding_mode", {{"zeros", kZeros}, {"border", kBorder}, {"reflection", kReflection}}),
      .align_corners = node.get("align_corners", false)};
  return opr::grid_sample(node.input(0), node.input(1), param, node.config());
}

Results deform_conv(NodeView& node) {
  node.expect_same_dtype({0, 1, 2, 3, 4});
  const opr::DeformConvParam param{.taps = node.get<Integers>("kernel_shape", {}),
                                   .conv = conv_param(node),
                                   .offset_groups = node.get<int64_t>("offset_group", 1)};
  return opr::deform_conv(node.input(0), node.input(1), node.input(2), node.optional_input(3),
                          node.optional_input(4), param, node.config());
}

Results roi_align(NodeView& node) {
  node.expect_same_dtype({0, 1});
  const opr::RoiPoolOp::Param param{
      .mode = node.choose<RoiMode>("mode", {{"avg", RoiMode::kAverage}, {"max", RoiMode::kMaxOfTerms}}),
      .height = node.get<int64_t>("output_height", 1),
      .width = node.get<int64_t>("output_width", 1),
      .samples = node.get<int64_t>("sampling_ratio", 0),
      .scale = node.get("spatial_scale", 1.0F),
      .half_pixel =
          node.opset() >= 16 && node.choose<bool>("coordinate_transformation_mode",
                                                  {{"half_pixel", true}, {"output_half_pixel", false}})};
  return opr::roi_pool(node.input(0), node.input(1), node.input(2), param, node.config());
}

Results max_roi_pool(NodeView& node) {
  node.expect_same_dtype({0, 1});
  const auto bins = node.require<Integers>("pooled_shape");
  if (bins.size() != 2) NodeView::reject("pooled_shape", "must have two entries");
  // A row is the image's index and then the corners.
  const SymbolVar rows = node.input(1);
  const SymbolVar one = node.vector_of({1});
  const SymbolVar corners = opr::slice(rows, one, node.vector_of({INT32_MAX}), one);
  const SymbolVar images = opr::TypeCvt::make(opr::select(rows, 1, node.vector_of({0})), dtype::Int64());
  const opr::RoiPoolOp::Param param{.mode = RoiMode::kMaxOfPixels,
                                    .height = bins[0],
                                    .width = bins[1],
                                    .scale = node.get("spatial_scale", 1.0F)};
  return opr::roi_pool(node.input(0), corners, images, param, node.config());
}

Results non_max_suppression(NodeView& node) {
  const int format = node.get("center_point_box", 0);
  if (format != 0 && format != 1) NodeView::reject("center_point_box", "must be 0 or 1");
  const auto limit = [&](size_t index) {
    const SymbolVar given = node.optional_input(index);
    return given.node() && is_empty(given) ? SymbolVar() : given;
  };
  return opr::non_max_suppression(node.input(0), node.input(1), {limit(2), limit(3), limit(4)}, format == 1,
                                  node.config());
}

constexpr Lowering kLowerings[] = {
    {"AffineGrid", 20, affine_grid},
    {"DeformConv", 19, deform_conv},
    {"GridSample", 16, grid_sample},
    {"MaxRoiPool", 1, max_roi_pool},
    {"NonMaxSuppression", 10, non_max_suppression},
    {"RoiAlign", 10, roi_align},
};

}  // namespace

std::span<const Lowering> detection_lowerings() { return kLowerings; }

}  // namespace inlay::onnx
