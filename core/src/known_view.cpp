#include "inlay/core/known_view.h"

#include <array>

namespace inlay {

void KnownViewOp::visit_fields(Fields& fields) {
  fields("name", param_.name);
  size_t form = param_.view.index();
  fields.choice("form", form, {"axes", "reshape", "bytes"});
  if (fields.is_reading()) param_.view = std::array<View, 3>{AxisView(), ReshapeView(), BytesView()}[form];
  if (auto* const selection = std::get_if<AxisView>(&param_.view)) {
    fields.list("axes", selection->axes, [](Fields& own, AxisView::Axis& axis) {
      own("output_axis", axis.output_axis);
      own("start", axis.start);
      own("step", axis.step);
    });
  } else if (auto* const bytes = std::get_if<BytesView>(&param_.view)) {
    fields("offset", bytes->offset);
  }
  fields("dtype", param_.dtype);
  fields("shape", param_.shape);
}

}  // namespace inlay
