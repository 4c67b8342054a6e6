#include <algorithm>

#include "inlay/core/fail.h"
#include "inlay/core/known_view.h"
#include "inlay/opr/attention_op.h"
#include "inlay/opr/bit_cast_op.h"
#include "inlay/opr/cache_write_op.h"
#include "inlay/opr/col2im_op.h"
#include "inlay/opr/concat_op.h"
#include "inlay/opr/control_op.h"
#include "inlay/opr/conv_op.h"
#include "inlay/opr/determinant_op.h"
#include "inlay/opr/expect_shape_op.h"
#include "inlay/opr/fourier_ops.h"
#include "inlay/opr/gather_ops.h"
#include "inlay/opr/indexing_ops.h"
#include "inlay/opr/lrn_op.h"
#include "inlay/opr/matmul_op.h"
#include "inlay/opr/normalization_ops.h"
#include "inlay/opr/pad_op.h"
#include "inlay/opr/pool_op.h"
#include "inlay/opr/random_ops.h"
#include "inlay/opr/range_op.h"
#include "inlay/opr/ranking_ops.h"
#include "inlay/opr/recurrence_op.h"
#include "inlay/opr/reduce_op.h"
#include "inlay/opr/resize_op.h"
#include "inlay/opr/sampling_ops.h"
#include "inlay/opr/shape_guard_ops.h"
#include "inlay/opr/skew_op.h"
#include "inlay/opr/suppression_op.h"
#include "inlay/opr/unique_op.h"
#include "inlay/opr/utility_ops.h"
#include "operator_kind.h"

namespace inlay::opr {
namespace {

constexpr std::string_view kExternCall = "extern_call";

OperatorKinds list_kinds() {
  using Kind = OperatorKind;
  OperatorKinds kinds = {
      Kind::of<AddAxisOp>("add_axis"),
      Kind::of<AllocStorageOp>("alloc_storage"),
      Kind::of<ArgBestOp>("arg_best", ArgBestOp::Param()),
      Kind::of<AttentionOp>("attention", AttentionOp::Param()),
      Kind::of<BitCastOp>("bit_cast", DType()),
      Kind::of<CacheWriteOp>("write_cache"),
      Kind::of<Col2ImOp>("col2im", WindowAxes()),
      Kind::of<ConcatOp>("concat", 0, false),
      Kind::of<ConvOp>("conv", ConvOp::Param()),
      Kind::of<CopyOp>("copy", CopyOp::Param()),
      Kind::of<CumsumOp>("cumsum", Cumsum::Param()),
      Kind::of<DeformSampleOp>("deform_sample", DeformSampleOp::Param()),
      Kind::of<DeterminantOp>("determinant"),
      Kind::of<DftOp>("dft", DftOp::Param()),
      Kind::of<DimValuesOp>("dim_values", VarType()),
      Kind::of<ElementwiseOp>("elementwise", Formula()),
      Kind::of<ExactExtentOp>("exact_extent"),
      Kind::of<ExpectShapeOp>("expect_shape", std::string()),
      Kind::of<ExpectSqueezedOp>("expect_squeezed"),
      Kind::of<ExtremesOp>("extremes"),
      Kind::of<GatherOp>("gather", Picking()),
      Kind::of<GridSampleOp>("grid_sample", GridSampleOp::Param()),
      Kind::of<KnownViewOp>("view", KnownViewOp::Param()),
      Kind::of<LrnOp>("lrn", LRN::Param()),
      Kind::of<MarkDynamicOp>("mark_dynamic"),
      Kind::of<MatMulOp>("matmul"),
      Kind::of<MomentsOp>("moments", 0),
      Kind::of<NonZeroOp>("nonzero"),
      Kind::of<NormalizeOp>("normalize", NormalizeOp::Param()),
      Kind::of<PadOp>("pad", Padding::Mode::CONSTANT),
      Kind::of<PaddedNonZeroOp>("padded_nonzero"),
      Kind::of<PickClassOp>("pick_class"),
      Kind::of<PoolOp>("pool", PoolOp::Param()),
      Kind::of<PrefixOp>("prefix", 0),
      Kind::of<RandomOp>("random", RandomOp::Param()),
      Kind::of<RangeOp>("range"),
      Kind::of<RecurrenceOp>("recurrence", RecurrenceOp::Param()),
      Kind::of<ReduceOp>("reduce", Reduce::Param()),
      Kind::of<ResizeOp>("resize", Resize::Param(), false),
      Kind::of<RoiPoolOp>("roi_pool", RoiPoolOp::Param()),
      Kind::of<ScatterOp>("scatter", Picking(), ScatterMode::kReplace),
      Kind::of<SetSubtensorOp>("set_subtensor", std::vector<IndexerForm>()),
      Kind::of<SkewOp>("skew", SkewOp::Param()),
      Kind::of<SleepOp>("sleep", 0),
      Kind::of<SoftmaxOp>("softmax", 0, false),
      Kind::of<SortRowsOp>("sort_rows"),
      Kind::of<StftOp>("stft", false),
      Kind::of<SuppressionOp>("non_max_suppression", SuppressionOp::Param()),
      Kind::of<TopKOp>("top_k", 0, true),
  };
  for (const auto list :
       {indexing_kinds, rearrange_kinds, reduce_to_shape_kinds, reshape_kinds, split_kinds, storage_kinds})
    std::ranges::move(list(), std::back_inserter(kinds));
  return kinds;
}

const OperatorKinds& all_kinds() {
  static const OperatorKinds kKinds = list_kinds();
  return kKinds;
}

}  // namespace

std::optional<SavedOperator> save_operator(const Operator& op) {
  if (std::optional<Attributes> call = save_extern_call(op))
    return SavedOperator{std::string(kExternCall), *std::move(call)};
  const auto* const builtin = dynamic_cast<const BuiltinOperator*>(&op);
  if (is_injected_callback(op)) fail<Unsupported>("a saved plan cannot hold a CallbackInjector");
  if (!builtin) return std::nullopt;
  const auto kind = std::ranges::find(all_kinds(), std::type_index(typeid(op)), &OperatorKind::type);
  if (kind == all_kinds().end() || !builtin->can_be_saved())
    fail<Unsupported>("a saved plan cannot hold the operator {}", op.name());
  return SavedOperator{std::string(kind->name), builtin->attributes()};
}

OperatorPtr restore_operator(const SavedOperator& saved) {
  if (saved.kind == kExternCall) return restore_extern_call(saved.attributes);
  const auto kind = std::ranges::find(all_kinds(), saved.kind, &OperatorKind::name);
  if (kind == all_kinds().end()) fail<Unsupported>("inlay lacks the operator '{}'", saved.kind);
  return kind->restore(saved.attributes);
}

}  // namespace inlay::opr
