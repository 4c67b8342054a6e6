// A sequence whose tensors are known one by one, which costs nothing until a position depends on the run.

#include "inlay/core/fail.h"
#include "inlay/opr/concat.h"
#include "inlay/opr/io.h"
#include "inlay/opr/views.h"
#include "lower/compose.h"
#include "sequence.h"

namespace inlay::onnx {
namespace {

/// Each change copies the list, so a longer one is packed when it is changed.
constexpr size_t kMostCopiedTensors = 1024;

class List final : public Sequence {
 public:
  List(Graph& graph, DType dtype, SymbolVarArray tensors)
      : graph_(graph), dtype_(dtype), tensors_(std::move(tensors)) {
    for (const SymbolVar tensor : tensors_) {
      if (tensor.dtype() != dtype)
        fail("a sequence of {} cannot take {}", dtype.name(), tensor.type().to_string());
    }
  }

  SymbolVar length() const override { return opr::integers(graph_, {tensors_.size()}); }

  SymbolVar at(SymbolVar position) const override {
    const std::optional<ptrdiff_t> index = known_index(position, 0);
    return index ? tensors_.begin()[*index] : packed_sequence(packed())->at(position);
  }

  SequencePtr inserted(SymbolVar tensor, SymbolVar position) const override {
    const std::optional<ptrdiff_t> index = position.node() ? known_index(position, 1) : std::ssize(tensors_);
    if (!index || tensors_.size() > kMostCopiedTensors)
      return packed_sequence(packed())->inserted(tensor, position);
    SymbolVarArray tensors = tensors_;
    tensors.insert(tensors.begin() + *index, tensor);
    return list_sequence(graph_, dtype_, std::move(tensors));
  }

  SequencePtr erased(SymbolVar position) const override {
    const std::optional<ptrdiff_t> index =
        known_index(position.node() ? position : opr::integers(graph_, {-1}), 0);
    if (!index || tensors_.size() > kMostCopiedTensors) return packed_sequence(packed())->erased(position);
    SymbolVarArray tensors = tensors_;
    tensors.erase(tensors.begin() + *index);
    return list_sequence(graph_, dtype_, std::move(tensors));
  }

  SymbolVar joined(int axis, bool is_new_axis) const override {
    if (tensors_.empty()) fail("its sequence is empty");
    SymbolVarArray parts;
    for (const SymbolVar tensor : tensors_)
      parts.push_back(is_new_axis ? opr::unsqueeze(tensor, constants(tensor, {axis})) : tensor);
    return opr::Concat::make(parts, axis);
  }

  PackedSequence packed() const override {
    SymbolVarArray elements{opr::ImmutableTensor::make(graph_, HostTensorND({}, TensorShape{0}, dtype_))};
    SymbolVarArray offsets{opr::integers(graph_, {0})};
    SymbolVarArray extents{opr::integers(graph_, {})};
    for (const SymbolVar tensor : tensors_) {
      if (tensor.rank() != tensors_[0].rank()) refuse_mixed_ranks();
      const SymbolVar size = product_of(tensor.symshape(), 0, tensor.rank());
      elements.push_back(tensor.reshape(size));
      offsets.push_back(offsets.back() + size);
      extents.push_back(tensor.symshape());
    }
    return {opr::Concat::make(elements, 0), opr::Concat::make(offsets, 0), opr::Concat::make(extents, 0),
            tensors_.empty() ? std::nullopt : std::optional(tensors_[0].rank())};
  }

 private:
  /// The position, counted from the start, if it is a constant. It may lie `beyond` places after the last
  /// tensor.
  std::optional<ptrdiff_t> known_index(SymbolVar position, ptrdiff_t beyond) const {
    const std::optional<Dims>& values = position.type().values;
    if (!values || values->size() != 1 || !values->front().is_constant()) return std::nullopt;
    const int64_t index = values->front().value();
    const ptrdiff_t count = std::ssize(tensors_);
    if (index < -count || index >= count + beyond)
      fail("a sequence of {} tensors has no position {}", count, index);
    return index < 0 ? index + count : index;
  }

  Graph& graph_;
  DType dtype_;
  SymbolVarArray tensors_;
};

}  // namespace

SequencePtr list_sequence(Graph& graph, DType dtype, SymbolVarArray tensors) {
  return std::make_shared<const List>(graph, dtype, std::move(tensors));
}

}  // namespace inlay::onnx
