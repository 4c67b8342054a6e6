#include "inlay/rewrite/specialise_body.h"

#include <algorithm>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/fail.h"

namespace inlay::rewrite {
namespace {

class Specialiser {
 public:
  Specialiser(const opr::Body& body, const ShapeChoice& outer, size_t& symbol_count)
      : inherited_symbols_(body.call.symbols),
        symbol_count_(symbol_count),
        result_{{.arguments = body.call.arguments}, *body.program, {.symbols = outer.symbols}} {}

  SpecialisedBody run(std::span<const Argument> arguments, const FoldBody& fold) && {
    // A symbol's input may be gone from a body that was folded before.
    for (const BodySymbol& symbol : inherited_symbols_) {
      const Dim extent =
          symbol.axis ? arguments[symbol.argument].type.shape.at(*symbol.axis) : Dim::unknown();
      result_.shapes.symbols[symbol.name] = extent.is_unknown() ? symbol.dim() : extent;
      if (extent.is_unknown()) result_.call.symbols.push_back(symbol);
    }
    std::vector<size_t>& places = result_.call.arguments;
    for (size_t input = 0; input < places.size();) {
      const VarType type = type_for(input, arguments[places[input]]);
      if (type.has_known_value()) {
        result_.program.fix_input(input, type);
        places.erase(places.begin() + static_cast<ptrdiff_t>(input));
      } else {
        result_.shapes.inputs.push_back(type.shape);
        ++input;
      }
    }
    result_.program.symbol_count = symbol_count_;
    result_.program = fold(std::move(result_.program), result_.shapes);
    symbol_count_ = result_.program.symbol_count;
    return std::move(result_);
  }

 private:
  VarType type_for(size_t input, const Argument& argument) {
    const Value& parameter = result_.program.values[result_.program.inputs[input].value];
    VarType type = argument.type;
    if (type.rank() != parameter.type.rank()) {
      fail("a body was built for rank {}, but '{}' now has the shape {}", parameter.type.rank(),
           parameter.name, to_string(type.shape));
    }
    const size_t place = result_.call.arguments[input];
    if (argument.most_value) type.values = {define({"", place, std::nullopt, *argument.most_value})};
    for (size_t axis = 0; axis < type.rank(); ++axis) {
      if (!type.shape[axis].is_unknown()) continue;
      const int64_t most = argument.most_shape.empty() ? INT64_MAX : argument.most_shape[axis].value();
      type.shape[axis] = define({"", place, axis, most});
    }
    return type;
  }

  Dim define(BodySymbol symbol) {
    for (const BodySymbol& known : result_.call.symbols) {
      if (known.argument == symbol.argument && known.axis == symbol.axis) return known.dim();
    }
    do {
      symbol.name = fmt::format("#{}", ++symbol_count_);
    } while (result_.shapes.symbols.contains(symbol.name));
    result_.call.symbols.push_back(symbol);
    return result_.shapes.symbols[symbol.name] = symbol.dim();
  }

  /// Those that the body got when it was last specialised.
  const std::vector<BodySymbol>& inherited_symbols_;
  size_t& symbol_count_;
  SpecialisedBody result_;
};

}  // namespace

Value SpecialisedBody::result(ValueId id) const {
  const Value& inside = program.values[id];
  Value seen{.type = {inside.type.dtype, inside.type.shape}, .most_shape = inside.most_shape};
  for (Dim& extent : seen.type.shape) {
    std::set<std::string> names;
    collect_symbols(extent, names);
    if (std::ranges::any_of(call.symbols, [&](const BodySymbol& own) { return names.contains(own.name); }))
      extent = Dim::unknown();
  }
  if (!inside.type.has_known_shape()) return seen;
  for (const Dim& extent : inside.type.shape) {
    const std::optional<int64_t> most = upper_bound({&extent, 1});
    if (!most) return {.type = seen.type};
    seen.most_shape.emplace_back(*most);
  }
  return seen;
}

SpecialisedBody specialise_body(const opr::Body& body, std::span<const Argument> arguments,
                                const ShapeChoice& outer, size_t& symbol_count, const FoldBody& fold) {
  return Specialiser(body, outer, symbol_count).run(arguments, fold);
}

}  // namespace inlay::rewrite
