#include "inlay/opr/resize.h"

#include "inlay/core/elements.h"
#include "inlay/opr/io.h"
#include "lower/lowering.h"

namespace inlay::onnx {
namespace {

using opr::Resize;

// Upsample, and Resize of opset 10.
Results resize_by_scales(NodeView& node, SymbolVar scales) {
  using enum Resize::Mode;
  const Resize::Param param{.mode = node.choose<Resize::Mode>(
                                "mode", {{"nearest", NEAREST}, {"linear", LINEAR}, {"bilinear", LINEAR}}),
                            .coordinates = Resize::Coordinates::kAsymmetric,
                            .rounding = Resize::Rounding::kFloorUnlessShrinking};
  return Resize::make(node.input(0), {.scales = scales}, param, node.config());
}

Results upsample(NodeView& node) {
  if (node.opset() >= 9) return resize_by_scales(node, node.input(1));
  const auto scales = node.opset() >= 7 ? node.require<std::vector<float>>("scales")
                                        : std::vector<float>{1, 1, node.require<float>("height_scale"),
                                                             node.require<float>("width_scale")};
  const std::vector<double> reals(scales.begin(), scales.end());
  return resize_by_scales(node, opr::ImmutableTensor::make(
                                    node.graph(), make_real_tensor(reals, {reals.size()}, dtype::Float32())));
}

Resize::Coordinates coordinates(NodeView& node) {
  using enum Resize::Coordinates;
  return node.choose<Resize::Coordinates>("coordinate_transformation_mode",
                                          {{"half_pixel", kHalfPixel},
                                           {"half_pixel_symmetric", kHalfPixelSymmetric},
                                           {"pytorch_half_pixel", kPytorchHalfPixel},
                                           {"align_corners", kAlignCorners},
                                           {"asymmetric", kAsymmetric},
                                           {"tf_half_pixel_for_nn", kTfHalfPixelForNearest},
                                           {"tf_crop_and_resize", kTfCropAndResize}});
}

Results resize(NodeView& node) {
  if (node.opset() < 11) return resize_by_scales(node, node.input(1));
  using enum Resize::Mode;
  using enum Resize::Rounding;
  using enum Resize::Aspect;
  const Resize::Param param{
      .mode = node.choose<Resize::Mode>("mode", {{"nearest", NEAREST}, {"linear", LINEAR}, {"cubic", CUBIC}}),
      .coordinates = coordinates(node),
      .rounding = node.choose<Resize::Rounding>("nearest_mode", {{"round_prefer_floor", kHalfDown},
                                                                 {"round_prefer_ceil", kHalfUp},
                                                                 {"floor", kFloor},
                                                                 {"ceil", kCeil}}),
      .aspect = node.choose<Resize::Aspect>(
          "keep_aspect_ratio_policy",
          {{"stretch", kStretch}, {"not_larger", kNotLarger}, {"not_smaller", kNotSmaller}}),
      .axes = node.get<std::vector<int>>("axes", {}),
      .antialias = node.get("antialias", false),
      .exclude_outside = node.get("exclude_outside", false),
      .cubic_coefficient = node.get("cubic_coeff_a", -0.75F),
      .extrapolation_value = node.get("extrapolation_value", 0.0F)};
  const Resize::Target target{
      .scales = node.optional_input(2), .sizes = node.optional_input(3), .roi = node.optional_input(1)};
  return Resize::make(node.input(0), target, param, node.config());
}

constexpr Lowering kLowerings[] = {
    {"Resize", 10, resize},
    {"Upsample", 1, upsample, 9},
};

}  // namespace

std::span<const Lowering> resize_lowerings() { return kLowerings; }

}  // namespace inlay::onnx
