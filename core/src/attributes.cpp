#include "inlay/core/attributes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "inlay/core/fail.h"

namespace inlay {
namespace {

template <class Number>
void append_numbers(std::string& text, const std::vector<Number>& numbers) {
  if (numbers.size() == 1) {
    fmt::format_to(std::back_inserter(text), "{}", numbers[0]);
  } else if (!numbers.empty()) {
    fmt::format_to(std::back_inserter(text), "[{}]", fmt::join(numbers, ", "));
  }
}

[[noreturn]] void reject(std::string_view name) {
  fail("its attribute '{}' has a value that makes no sense", name);
}

}  // namespace

std::string to_string(const Attributes& attributes) {
  std::string text;
  for (const Attribute& attribute : attributes) {
    std::string value = attribute.text;
    append_numbers(value, attribute.integers);
    // The shortest text for a float is shorter than that for the same number as a double.
    const auto is_float = [](double real) { return static_cast<float>(real) == real; };
    if (std::ranges::all_of(attribute.reals, is_float)) {
      append_numbers(value, std::vector<float>(attribute.reals.begin(), attribute.reals.end()));
    } else {
      append_numbers(value, attribute.reals);
    }
    if (!attribute.dims.empty()) value += to_string(attribute.dims);
    if (!attribute.fields.empty() || attribute.name.empty()) value += "{" + to_string(attribute.fields) + "}";
    if (!value.empty())
      text += (text.empty() ? "" : " ") + (attribute.name.empty() ? value : attribute.name + "=" + value);
  }
  return text;
}

Attribute& Fields::add(std::string_view name) { return written_.emplace_back(Attribute{std::string(name)}); }

const Attribute* Fields::find(std::string_view name) {
  const auto found = std::ranges::find(*source_, name, &Attribute::name);
  return found == source_->end() ? nullptr : read_.emplace_back(&*found);
}

void Fields::expect_all_read() const {
  for (const Attribute& attribute : *source_) {
    if (std::ranges::count(read_, &attribute) == 0)
      fail<Unsupported>("inlay lacks its attribute '{}'", attribute.name);
  }
}

void Fields::operator()(std::string_view name, Dims& values) {
  if (!is_reading()) {
    add(name).dims = values;
  } else if (const Attribute* const found = find(name)) {
    values = found->dims;
  }
}

void Fields::operator()(std::string_view name, Dim& value) {
  Dims values{value};
  (*this)(name, values);
  if (values.size() != 1) reject(name);
  if (is_reading()) value = values[0];
}

void Fields::operator()(std::string_view name, std::string& text) {
  if (!is_reading()) {
    add(name).text = text;
  } else if (const Attribute* const found = find(name)) {
    text = found->text;
  }
}

void Fields::operator()(std::string_view name, DType& dtype) {
  static const std::vector<std::string_view> kNames = [] {
    std::vector<std::string_view> names;
    for (int i = 0; i <= static_cast<int>(DTypeEnum::BFloat16); ++i)
      names.emplace_back(DType(static_cast<DTypeEnum>(i)).name());
    return names;
  }();
  DTypeEnum value = dtype.enumv();
  choice(name, value, kNames);
  if (is_reading()) dtype = value;
}

void Fields::operator()(std::string_view name, double& value) {
  if (!is_reading()) {
    add(name).reals = {value};
  } else if (const Attribute* const found = find(name)) {
    if (found->reals.size() != 1) reject(name);
    value = found->reals[0];
  }
}

void Fields::operator()(std::string_view name, float& value) {
  double wide = value;
  (*this)(name, wide);
  if (std::isfinite(wide) && std::abs(wide) > std::numeric_limits<float>::max()) reject(name);
  if (is_reading()) value = static_cast<float>(wide);
}

std::vector<int64_t> Fields::integers(std::string_view name, std::vector<int64_t> present, size_t fewest,
                                      size_t most_count, int64_t least, int64_t most) {
  if (!is_reading()) return add(name).integers = std::move(present);
  const Attribute* const found = find(name);
  if (!found) return present;
  const auto is_outside = [&](int64_t value) { return value < least || value > most; };
  if (found->integers.size() < fewest || found->integers.size() > most_count ||
      std::ranges::any_of(found->integers, is_outside))
    reject(name);
  return found->integers;
}

size_t Fields::choose(std::string_view name, size_t present, std::span<const std::string_view> names) {
  std::string text(names[present]);
  (*this)(name, text);
  const auto found = std::ranges::find(names, text);
  if (found == names.end()) fail<Unsupported>("inlay lacks the {} '{}'", name, text);
  return static_cast<size_t>(found - names.begin());
}

}  // namespace inlay
