#pragma once

// An operator's parameters as named plain values, by which operators are compared, printed and saved.

#include <concepts>
#include <initializer_list>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "inlay/core/dim.h"
#include "inlay/core/dtype.h"

namespace inlay {

/// It uses one of its members besides the name.
struct Attribute {
  std::string name;
  std::vector<int64_t> integers;
  std::vector<double> reals;
  Dims dims;
  std::string text;
  /// Those of a structure, or the unnamed structures of a list.
  std::vector<Attribute> fields;
};

using Attributes = std::vector<Attribute>;

/// As in "axis=1 pads=[0, 2]". Unequal attributes give unequal text.
std::string to_string(const Attributes& attributes);

/// Copies an object's fields to attributes, or back. One function that names the fields serves both ways.
/// Reading throws for an attribute of the wrong form or range, and leaves a field without one as it is.
class Fields {
 public:
  /// `describe(fields)` names the fields.
  template <class Describe>
  static Attributes write(const Describe& describe) {
    Fields fields(nullptr);
    describe(fields);
    return std::move(fields.written_);
  }

  /// Also throws `Unsupported` for an attribute that no field has, which a later release may have written.
  template <class Describe>
  static void read(const Attributes& attributes, const Describe& describe) {
    Fields fields(&attributes);
    describe(fields);
    fields.expect_all_read();
  }

  bool is_reading() const { return source_ != nullptr; }

  void operator()(std::string_view name, Dim& value);
  void operator()(std::string_view name, Dims& values);
  void operator()(std::string_view name, std::string& text);
  void operator()(std::string_view name, DType& dtype);
  void operator()(std::string_view name, double& value);
  void operator()(std::string_view name, float& value);

  template <std::integral T>
  void operator()(std::string_view name, T& value) {
    const int64_t given = integers(name, {static_cast<int64_t>(value)}, 1, 1, least<T>(), most<T>())[0];
    if (is_reading()) value = static_cast<T>(given);
  }

  template <std::integral T>
  void operator()(std::string_view name, std::vector<T>& values) {
    const std::vector<int64_t> given =
        integers(name, {values.begin(), values.end()}, 0, SIZE_MAX, least<T>(), most<T>());
    if (is_reading()) values.assign(given.begin(), given.end());
  }

  template <std::integral T>
  void operator()(std::string_view name, std::optional<T>& value) {
    const std::vector<int64_t> given =
        integers(name, std::vector<int64_t>(value ? 1 : 0, value.value_or(0)), 0, 1, least<T>(), most<T>());
    if (is_reading()) value = given.empty() ? std::nullopt : std::optional(static_cast<T>(given[0]));
  }

  /// An enumeration, by the names of its values from 0 on.
  template <class Enum>
  void choice(std::string_view name, Enum& value, std::span<const std::string_view> names) {
    const size_t given = choose(name, static_cast<size_t>(value), names);
    if (is_reading()) value = static_cast<Enum>(given);
  }
  template <class Enum>
  void choice(std::string_view name, Enum& value, std::initializer_list<std::string_view> names) {
    choice(name, value, std::span(names));
  }

  /// Structures, whose fields `describe(fields, item)` names.
  template <class T, class Describe>
  void list(std::string_view name, std::vector<T>& items, const Describe& describe) {
    if (!is_reading()) {
      Attributes& entries = add(name).fields;
      for (T& item : items)
        entries.push_back({.fields = write([&](Fields& fields) { describe(fields, item); })});
    } else if (const Attribute* const found = find(name)) {
      items.resize(found->fields.size());
      for (size_t i = 0; i < items.size(); ++i)
        read(found->fields[i].fields, [&](Fields& fields) { describe(fields, items[i]); });
    }
  }

  /// A list of at most one.
  template <class T, class Describe>
  void optional(std::string_view name, std::optional<T>& item, const Describe& describe) {
    std::vector<T> items;
    if (item) items.push_back(*item);
    list(name, items, describe);
    if (is_reading()) item = items.empty() ? std::nullopt : std::optional(items.front());
  }

 private:
  explicit Fields(const Attributes* source) : source_(source) {}

  template <class T>
  static constexpr int64_t least() {
    return std::numeric_limits<T>::min();
  }
  /// No axis or count is larger than an `int`.
  template <class T>
  static constexpr int64_t most() {
    return std::is_same_v<T, size_t> ? INT32_MAX : static_cast<int64_t>(std::numeric_limits<T>::max());
  }

  Attribute& add(std::string_view name);
  const Attribute* find(std::string_view name);
  std::vector<int64_t> integers(std::string_view name, std::vector<int64_t> present, size_t fewest,
                                size_t most_count, int64_t least, int64_t most);
  size_t choose(std::string_view name, size_t present, std::span<const std::string_view> names);
  void expect_all_read() const;

  const Attributes* source_;
  std::vector<const Attribute*> read_;
  Attributes written_;
};

}  // namespace inlay
