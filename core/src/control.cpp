#include "inlay/core/control.h"

#include <array>

#include "inlay/core/dim_analysis.h"

namespace inlay {

Dim BodySymbol::dim() const { return is_bounded() ? bounded_symbol(name, most) : Dim::symbol(name); }

std::string_view ControlOperator::name() const {
  constexpr std::array kNames{"if", "while", "rest"};
  return kNames.at(static_cast<size_t>(form_.kind));
}

}  // namespace inlay
