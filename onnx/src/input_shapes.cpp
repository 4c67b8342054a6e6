#include "input_shapes.h"

#include <set>

#include "inlay/core/fail.h"
#include "inlay/tensor_io/text_cursor.h"

namespace inlay::onnx {
namespace {

using Names = std::set<std::string, std::less<>>;

constexpr std::string_view kPunctuation = " +-*/(),";

/// Reads integer arithmetic as Python writes it. Whatever it does not understand is unknown, and so is then
/// the result.
class ExpressionParser {
 public:
  ExpressionParser(std::string_view text, const Names& symbols) : text_(text), symbols_(symbols) {}

  Dim parse() {
    const Dim value = sum();
    return text_.at_end() ? value : Dim::unknown();
  }

 private:
  Dim sum() {
    Dim value = term();
    while (true) {
      if (text_.take("+")) {
        value = value + term();
      } else if (text_.take("-")) {
        value = value - term();
      } else {
        return value;
      }
    }
  }

  Dim term() {
    Dim value = factor();
    while (true) {
      if (text_.take("*")) {
        value = value * factor();
      } else if (text_.take("//")) {
        value = floor_div(value, factor());
      } else {
        return value;
      }
    }
  }

  Dim factor() {
    if (text_.take("(")) {
      const Dim inner = sum();
      return text_.take(")") ? inner : Dim::unknown();
    }
    if (const std::optional<int64_t> number = text_.take_integer()) return *number;
    const std::string_view name = text_.take_until(kPunctuation);
    return symbols_.contains(name) ? Dim::symbol(std::string(name)) : Dim::unknown();
  }

  TextCursor text_;
  const Names& symbols_;
};

// Exporters give one of these to every open dim, whether or not they are equal.
bool is_placeholder(const std::string& name) {
  return name.empty() || name == "?" || name == "*" || name == "-1" || name == "None";
}

Names plain_names(std::span<const Declaration> inputs) {
  Names names;
  for (const Declaration& input : inputs) {
    if (!input.shape) continue;
    for (const Declaration::Extent& extent : *input.shape) {
      const auto* name = std::get_if<std::string>(&extent);
      if (name && !is_placeholder(*name) && name->find_first_of(kPunctuation) == std::string::npos) {
        names.insert(*name);
      }
    }
  }
  return names;
}

Dim named_dim(const std::string& name, const Names& symbols) {
  // This bounds the parser's recursion, and the terms that a product of sums expands to.
  constexpr size_t kLongestExpression = 100;
  // Hugging Face's exporter calls a decoder's mask so, although it grows by as many tokens as are given.
  if (name == "past_sequence_length + 1" && symbols.contains("sequence_length")) {
    const Dim total = ExpressionParser("past_sequence_length + sequence_length", symbols).parse();
    return total.is_unknown() ? Dim::symbol(name) : total;
  }
  const Dim value =
      name.size() > kLongestExpression ? Dim::unknown() : ExpressionParser(name, symbols).parse();
  return value.is_unknown() || value.is_constant() ? Dim::symbol(name) : value;
}

}  // namespace

std::vector<Dims> input_shapes(std::span<const Declaration> inputs) {
  const Names symbols = plain_names(inputs);
  std::vector<Dims> shapes;
  for (const Declaration& input : inputs) {
    Dims& shape = shapes.emplace_back();
    if (!input.shape) continue;
    for (const Declaration::Extent& extent : *input.shape) {
      if (const auto* name = std::get_if<std::string>(&extent)) {
        shape.push_back(is_placeholder(*name) ? Dim::symbol(fmt::format("{}[{}]", input.name, shape.size()))
                                              : named_dim(*name, symbols));
      } else {
        shape.emplace_back(std::get<int64_t>(extent));
      }
    }
  }
  return shapes;
}

}  // namespace inlay::onnx
