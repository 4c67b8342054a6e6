#include "inlay/rewrite/split_products.h"

#include <algorithm>

#include "inlay/opr/elementwise_op.h"
#include "inlay/rewrite/constant_parts.h"
#include "rearrangement.h"

namespace inlay::rewrite {
namespace {

// Each product reads all the rows again and pads its columns to whole panels, so many thin ones are slow.
constexpr int64_t kLeastColumns = 32;
constexpr size_t kMaxShares = 16;
// These bound the time that the pass itself takes.
constexpr int64_t kMaxColumns = 1 << 20;
constexpr size_t kMaxChain = 16;

/// A view of some columns of the product, in all its rows.
struct Share {
  const Node* view;
  Positions columns;
  /// What makes the view's result from a product of just these columns.
  Rearrangement rearrangement;
};

using Shares = std::vector<Share>;

std::vector<int64_t> list_positions(const Positions& positions) {
  std::vector<int64_t> listed{positions.first};
  for (const auto [count, step] : positions.loops) {
    const size_t so_far = listed.size();
    for (size_t i = 0; i < so_far * static_cast<size_t>(count - 1); ++i) listed.push_back(listed[i] + step);
  }
  return listed;
}

class ProductSplitter {
 public:
  ProductSplitter(Editor& editor, const Node& product, WeightCache& cache)
      : editor_(editor), product_(product), cache_(cache), steps_{&product} {}

  void run(const KernelTest& has_kernel) && {
    width_ = editor_.shape(product_.inputs[1]).back().value();
    if (width_ <= kLeastColumns || width_ > kMaxColumns) return;
    while (steps_.size() < kMaxChain && keeps_columns_apart(editor_.only_reader(result(), product_)))
      steps_.push_back(editor_.only_reader(result(), product_));

    const Shares shares = shares_among_readers(result(), dense_region(editor_, result()), 0);
    std::vector<ValueId> results;
    for (const Share& share : shares) {
      const std::optional<ValueId> computed = add_steps(share, has_kernel);
      if (!computed) return;
      const ValueId reshaped = editor_.reshaped(*computed, share.rearrangement.shape, *share.view);
      results.push_back(editor_.transposed(reshaped, share.rearrangement.order, *share.view));
    }
    for (size_t i = 0; i < shares.size(); ++i) editor_.replace_by_maker(*shares[i].view, results[i]);
  }

 private:
  ValueId result() const { return steps_.back()->outputs[0]; }

  Dims shape_with(int64_t columns) const {
    Dims shape = editor_.shape(result());
    shape.back() = columns;
    return shape;
  }

  // Like adding a bias.
  bool keeps_columns_apart(const Node* node) const {
    return node && as<opr::ElementwiseOp>(node->op) &&
           editor_.shape(node->outputs[0]) == shape_with(width_) &&
           std::ranges::all_of(node->inputs, [&](ValueId id) {
             const Dims shape = editor_.shape(id);
             const bool is_one_row = shape.empty() || product(shape) == shape.back();
             return id == result() || (editor_.is_constant_for(id, product_) && is_one_row);
           });
  }

  // Empty unless only views read the value, and they lead to disjoint shares.
  Shares shares_among_readers(ValueId id, const Region& region, size_t depth) const {
    if (depth == kMaxChain || !editor_.may_vanish(id)) return {};
    Shares shares;
    for (const size_t index : editor_.readers(id)) {
      const Node& view = editor_.program().nodes[index];
      const std::optional<Region> viewed =
          editor_.may_join(view, product_) ? region_after(editor_, region, view) : std::nullopt;
      if (!viewed) return {};
      Shares found = shares_among_readers(view.outputs[0], *viewed, depth + 1);
      if (found.empty()) found = as_share(view, *viewed);
      if (found.empty() || shares.size() + found.size() > kMaxShares) return {};
      shares.insert(shares.end(), found.begin(), found.end());
    }
    return are_disjoint(shares) ? shares : Shares();
  }

  // One share, or none. Each axis must step either over whole rows or within one.
  Shares as_share(const Node& view, Region region) const {
    if (!region.offset.is_constant()) return {};
    std::vector<size_t> row_axes;
    std::vector<size_t> column_axes;
    for (size_t axis = 0; axis < region.shape.size(); ++axis) {
      const Dim& stride = region.strides[axis];
      if (floor_div(stride, width_) * width_ == stride) {
        row_axes.push_back(axis);
      } else if (region.shape[axis] != 1) {
        if (!region.shape[axis].is_constant() || !stride.is_constant() || stride.value() < 0) return {};
        column_axes.push_back(axis);
      }
    }
    std::ranges::sort(column_axes, {}, [&](size_t axis) { return region.strides[axis].value(); });

    // From here on the strides are those in the share's own product.
    Positions columns{.first = region.offset.value() / static_cast<int64_t>(region.dtype.size())};
    int64_t last = columns.first;
    for (const size_t axis : column_axes) {
      const Positions::Loop loop{region.shape[axis].value(), region.strides[axis].value()};
      last += (loop.count - 1) * loop.step;
      region.strides[axis] = columns.count();
      columns.loops.insert(columns.loops.begin(), loop);
    }
    const int64_t count = columns.count();
    if (columns.first < 0 || last >= width_ || count < kLeastColumns || count >= width_) return {};
    if (columns.loops.size() >= TensorShape::MAX_NDIM) return {};
    for (const size_t axis : row_axes) region.strides[axis] = floor_div(region.strides[axis], width_) * count;
    const std::optional<Rearrangement> rearrangement = as_rearrangement(region, shape_with(count));
    return rearrangement ? Shares{{&view, columns, *rearrangement}} : Shares();
  }

  bool are_disjoint(const Shares& shares) const {
    std::vector<bool> taken(static_cast<size_t>(width_));
    for (const Share& share : shares) {
      for (const int64_t column : list_positions(share.columns)) {
        if (taken[static_cast<size_t>(column)]) return false;
        taken[static_cast<size_t>(column)] = true;
      }
    }
    return true;
  }

  ValueId add_columns(ValueId constant, const Share& share) {
    const VarType& type = editor_.program().values[constant].type;
    if (type.rank() == 0 || type.shape.back() == 1) return constant;
    return editor_.add_constant(part_of(type.constant, type.rank() - 1, share.columns, cache_), *share.view);
  }

  std::optional<ValueId> add_steps(const Share& share, const KernelTest& has_kernel) {
    ValueId whole = product_.inputs[0];
    ValueId part = whole;
    for (const Node* step : steps_) {
      std::vector<ValueId> inputs = step->inputs;
      for (ValueId& input : std::span(inputs).subspan(step == &product_ ? 1 : 0))
        input = step != &product_ && input == whole ? part : add_columns(input, share);
      whole = step->outputs[0];
      part = editor_.add(step->op, inputs, {editor_.dtype(whole), shape_with(share.columns.count())},
                         *share.view);
      if (!has_kernel(editor_.program(), editor_.maker(part))) return std::nullopt;
    }
    return part;
  }

  Editor& editor_;
  const Node& product_;
  WeightCache& cache_;
  /// The product, and the maths on each of its columns that follows.
  std::vector<const Node*> steps_;
  int64_t width_ = 0;
};

}  // namespace

Program split_products(Program program, const KernelTest& has_kernel, WeightCache& cache) {
  Editor editor(std::move(program));
  for (const Node& node : editor.program().nodes) {
    if (is_dense_layer(editor, node, node)) ProductSplitter(editor, node, cache).run(has_kernel);
  }
  return std::move(editor).finish();
}

}  // namespace inlay::rewrite
