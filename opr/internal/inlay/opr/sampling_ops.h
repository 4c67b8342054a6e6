#pragma once

// Operators that read images (batch, channels, spatial...) at positions that a tensor holds. They compute in
// float32 or float64, and their builders convert other dtypes.

#include "inlay/opr/convolution.h"
#include "inlay/opr/operator_bases.h"
#include "inlay/opr/window_axis.h"

namespace inlay::opr {

/// Inputs: the images, and the grid (batch, positions..., coordinates). A position's coordinates go from -1
/// to 1 across the image, and begin with that of the last axis.
class GridSampleOp final : public BuiltinOperator {
 public:
  enum class Mode : uint8_t { kLinear, kNearest, kCubic };
  enum class Outside : uint8_t { kZeros, kBorder, kReflection };
  struct Param {
    Mode mode = Mode::kLinear;
    Outside outside = Outside::kZeros;
    /// Whether -1 and 1 are the centres of the outermost pixels, rather than their far edges.
    bool align_corners = false;
  };

  explicit GridSampleOp(const Param& param) : param_(param) {}
  const Param& param() const { return param_; }

  std::string_view name() const override { return "grid_sample"; }
  void visit_fields(Fields& fields) override;
  VarTypes infer(InferContext& context) const override;
  std::vector<Split> splits(std::span<const VarType> inputs, std::span<const VarType> outputs) const override;

 private:
  Param param_;
};

SymbolVar grid_sample(SymbolVar x, SymbolVar grid, const GridSampleOp::Param& param,
                      const OperatorNodeConfig& config = {});
/// The grid that the matrices `theta` make of the pixels of images of the shape `size`.
SymbolVar affine_grid(SymbolVar theta, SymbolVar size, bool align_corners);

/// Cuts regions of interest into bins, and pools each bin. Inputs: the images, the regions as rows of
/// (x1, y1, x2, y2), and each region's image as int64.
class RoiPoolOp final : public BuiltinOperator {
 public:
  enum class Mode : uint8_t {
    kAverage,      ///< Of bilinear samples.
    kMaxOfTerms,   ///< The greatest weighted neighbour of any bilinear sample, as in ONNX's RoiAlign.
    kMaxOfPixels,  ///< Of whole pixels, as in MaxRoiPool.
  };
  struct Param {
    Mode mode = Mode::kAverage;
    int64_t height = 1;
    int64_t width = 1;
    /// A bin's samples along each axis, or 0 for about one in each pixel.
    int64_t samples = 0;
    float scale = 1;
    /// Whether regions move by half a pixel. Otherwise they are at least a pixel wide.
    bool half_pixel = false;
  };

  explicit RoiPoolOp(const Param& param) : param_(param) {}
  const Param& param() const { return param_; }

  std::string_view name() const override { return "roi_pool"; }
  void visit_fields(Fields& fields) override;
  VarTypes infer(InferContext& context) const override;
  std::vector<Split> splits(std::span<const VarType> inputs, std::span<const VarType> outputs) const override;

  /// The most samples along one axis of a bin.
  static constexpr int64_t kMaxSamples = 1 << 15;

 private:
  Param param_;
};

SymbolVar roi_pool(SymbolVar x, SymbolVar regions, SymbolVar images, const RoiPoolOp::Param& param,
                   const OperatorNodeConfig& config = {});

/// What each window of a deformable convolution reads, as channels in the order (group, tap, channel of the
/// group). Inputs: the images; the offsets; for each spatial axis, the pixels at which its windows start, as
/// int64; and optionally the mask. With those starts a tile needs no word of where it lies, which an inner
/// loop could not give.
class DeformSampleOp final : public BuiltinOperator {
 public:
  struct Param {
    std::vector<int64_t> taps;
    std::vector<int64_t> dilations;
    int64_t groups = 1;
    int64_t offset_groups = 1;
  };

  static constexpr size_t kFirstStarts = 2;

  explicit DeformSampleOp(Param param) : param_(std::move(param)) {}
  const Param& param() const { return param_; }

  std::string_view name() const override { return "deform_sample"; }
  void visit_fields(Fields& fields) override;
  VarTypes infer(InferContext& context) const override;
  std::vector<Split> splits(std::span<const VarType> inputs, std::span<const VarType> outputs) const override;

 private:
  Param param_;
};

struct DeformConvParam {
  /// The filter's spatial extents. May be empty if those are constant.
  std::vector<int64_t> taps;
  ConvParam conv;
  int64_t offset_groups = 1;
};

/// `bias` and `mask` may be empty handles.
SymbolVar deform_conv(SymbolVar x, SymbolVar filter, SymbolVar offsets, SymbolVar bias, SymbolVar mask,
                      const DeformConvParam& param, const OperatorNodeConfig& config = {});

}  // namespace inlay::opr
