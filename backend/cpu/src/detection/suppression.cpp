// Non-maximum suppression. A class's candidates form a heap, so that only those up to the last kept box are
// put in order.

#include <algorithm>
#include <cmath>
#include <limits>

#include "families.h"
#include "inlay/core/fail.h"
#include "inlay/opr/suppression_op.h"

namespace inlay::cpu {
namespace {

struct Candidate {
  float score;
  int32_t box;

  bool operator<(const Candidate& other) const {
    return score < other.score || (score == other.score && box > other.box);
  }
};

struct Box {
  float low[2];
  float high[2];
  float area;
};

Box load_box(const float* numbers, ptrdiff_t step, bool centred) {
  Box box;
  for (int axis = 0; axis < 2; ++axis) {
    const float first = numbers[axis * step];
    const float second = numbers[(axis + 2) * step];
    box.low[axis] = centred ? first - second / 2 : std::min(first, second);
    box.high[axis] = centred ? first + second / 2 : std::max(first, second);
  }
  box.area = (box.high[0] - box.low[0]) * (box.high[1] - box.low[1]);
  return box;
}

/// Some kept boxes, with an array for each member so that a candidate meets them all in vectors. Unused
/// entries are empty boxes, which overlap nothing.
struct BoxGroup {
  static constexpr int64_t kSize = 16;

  void set(int64_t index, const Box& box) {
    for (int axis = 0; axis < 2; ++axis) {
      low[axis][index] = box.low[axis];
      high[axis][index] = box.high[axis];
    }
    area[index] = box.area;
  }

  bool suppresses(const Box& box, float most_overlap) const {
    int count = 0;
    // Unrolled first, the loop would not be vectorised.
#pragma GCC unroll 1
    for (int64_t i = 0; i < kSize; ++i) {
      const auto shared = [&](int axis) {
        const float end = high[axis][i] < box.high[axis] ? high[axis][i] : box.high[axis];
        return end - (low[axis][i] > box.low[axis] ? low[axis][i] : box.low[axis]);
      };
      const float height = shared(0);
      const float width = shared(1);
      const float both = height * width;
      count += int{height > 0} & int{width > 0} & int{both / (area[i] + box.area - both) > most_overlap};
    }
    return count > 0;
  }

  float low[2][kSize] = {};
  float high[2][kSize] = {};
  float area[kSize] = {};
};

class SuppressionKernel final : public Kernel {
 public:
  SuppressionKernel(const opr::SuppressionOp& op, const KernelRequest& request)
      : centred_(op.param().centred),
        boxes_(request.inputs[1].shape[2]),
        slots_(request.outputs[0].shape[2]) {}

  Dim workspace_bytes() const override {
    return boxes_ * sizeof(Candidate) + ceil_div(slots_, BoxGroup::kSize) * sizeof(BoxGroup);
  }

  void run(KernelContext& context) const override {
    const float most_overlap = *context.input(3).ptr<float>();
    if (!(most_overlap >= 0 && most_overlap <= 1))
      fail("non_max_suppression: the IoU threshold must be between 0 and 1, not {}", most_overlap);
    const TensorLayout& kept = context.output(0).layout();
    for (int64_t image = 0; image < kept.extent(0); ++image) {
      for (int64_t label = 0; label < kept.extent(1); ++label) choose(context, image, label, most_overlap);
    }
  }

 private:
  static Candidate* list_candidates(const KernelContext& context, int64_t image, int64_t label,
                                    Candidate* end) {
    const TensorLayout& layout = context.input(1).layout();
    const float* const scores =
        context.input(1).ptr<float>() + image * layout.stride[0] + label * layout.stride[1];
    const bool takes_all = context.inputs.size() < 5;
    const float threshold = takes_all ? 0 : *context.input(4).ptr<float>();
    for (int64_t box = 0; box < layout.extent(2); ++box) {
      const float score = scores[box * layout.stride[2]];
      if (takes_all || score > threshold)
        *end++ = {std::isnan(score) ? -std::numeric_limits<float>::infinity() : score,
                  static_cast<int32_t>(box)};
    }
    return end;
  }

  void choose(const KernelContext& context, int64_t image, int64_t label, float most_overlap) const {
    const TensorLayout& boxes = context.input(0).layout();
    const TensorLayout& output = context.output(0).layout();
    const float* const numbers = context.input(0).ptr<float>() + image * boxes.stride[0];
    int32_t* const slots =
        context.output(0).ptr<int32_t>() + image * output.stride[0] + label * output.stride[1];
    const int64_t limit = std::min(*context.input(2).ptr<int64_t>(), output.extent(2));
    auto* const heap = reinterpret_cast<Candidate*>(context.workspace.data());
    auto* const groups = reinterpret_cast<BoxGroup*>(heap + boxes.extent(1));

    Candidate* end = list_candidates(context, image, label, heap);
    std::make_heap(heap, end);
    int64_t count = 0;
    BoxGroup* groups_end = groups;
    while (count < limit && end != heap) {
      std::pop_heap(heap, end--);
      const Box box = load_box(numbers + end->box * boxes.stride[1], boxes.stride[2], centred_);
      if (std::any_of(groups, groups_end,
                      [&](const BoxGroup& group) { return group.suppresses(box, most_overlap); }))
        continue;
      if (count % BoxGroup::kSize == 0) *groups_end++ = {};
      groups_end[-1].set(count % BoxGroup::kSize, box);
      slots[count++ * output.stride[2]] = end->box;
    }
    for (; count < output.extent(2); ++count) slots[count * output.stride[2]] = -1;
  }

  bool centred_;
  Dim boxes_;
  Dim slots_;
};

}  // namespace

std::unique_ptr<Kernel> make_suppression_kernel(const KernelRequest& request) {
  const auto* op = as<opr::SuppressionOp>(request.op);
  return op ? std::make_unique<SuppressionKernel>(*op, request) : nullptr;
}

}  // namespace inlay::cpu
