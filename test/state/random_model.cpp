#include "state/random_model.h"

namespace inlay::test {
namespace {

constexpr int64_t kRows = RandomModel::kFixedRows;

struct Kept {
  SymbolVar var;
  bool grows = false;
};

/// What operators may read. The `fixed` have `kRows` rows, and the `others` any number.
struct Scope {
  SymbolVarArray fixed;
  SymbolVarArray others;

  void add(const Kept& kept) { (kept.grows ? others : fixed).push_back(kept.var); }
};

class Builder {
 public:
  Builder(RandomModel& model, Graph& graph, uint32_t seed) : model_(model), graph_(graph), random_(seed) {
    model.row_axis = axis_ = static_cast<int>(below(3));
    // With the larger number a state has 64 KiB at least.
    model.columns = one_in(8) ? 4096 : 4;
    if (!one_in(3)) model.batch = 1 + below(2);
    uses_data_ = one_in(3);
    x_ = declare("x", shape(Dim::symbol("seq")));
    for (size_t i = 0; i < RandomModel::kFlags; ++i)
      flags_.push_back(declare("flag" + std::to_string(i), {}, dtype::Bool()));
    count_ = declare("count", {}, dtype::Int64());
    at_ = declare("at", {1}, dtype::Int64());
  }

  /// Each group of states has operators of its own, and some see those before them.
  void build() {
    const Scope given{{wrapped(row_sum(x_) + ramp())}, {x_}};
    Scope all = given;
    for (size_t groups = 1 + below(2); groups > 0; --groups) {
      std::vector<Kept> states;
      for (size_t count = 1 + below(3); count > 0; --count) states.push_back(add_state());
      const SymbolVarArray results = step(one_in(3) ? all : given, states, 0, true);
      for (size_t i = 0; i < states.size(); ++i) {
        model_.outputs.push_back(
            {model_.states[model_.states.size() - states.size() + i].output, results[i]});
        all.add(states[i]);
        all.add({results[i], states[i].grows});
      }
      add_output(results.back());
      all.fixed.push_back(results.back());
    }
    while (one_in(2)) add_output(one_in(2) ? pick(one_in(2) ? all.fixed : all.others) : read(all));
    add_output(opr::gather(row_sum(one_in(2) ? all.fixed.back() + row_sum(x_) : x_), at_, axis_));
  }

 private:
  size_t below(size_t limit) { return random_() % limit; }
  bool one_in(size_t count) { return below(count) == 0; }
  SymbolVar pick(const SymbolVarArray& vars) { return vars[below(vars.size())]; }

  Dims shape(const Dim& rows) const {
    return model_.shape<Dims, Dim>(model_.batch ? Dim(*model_.batch) : Dim::symbol("batch"), rows);
  }

  SymbolVar declare(const std::string& name, const Dims& extents, DType dtype = dtype::Float32()) {
    model_.inputs.push_back(
        {name, opr::Input::make(graph_, dtype, extents, name, opr::Input::Unbounded::kReplan)});
    return model_.inputs.back().var;
  }

  Kept add_state() {
    const std::string number = std::to_string(model_.states.size());
    const bool grows = one_in(2);
    model_.states.push_back({"past." + number, "present." + number, grows ? "length" + number : ""});
    return {declare("past." + number, shape(grows ? Dim::symbol("length" + number) : Dim(kRows))), grows};
  }

  void add_output(SymbolVar var) {
    model_.outputs.push_back({"y" + std::to_string(model_.outputs.size()), var});
  }

  SymbolVar number(int64_t value) const { return integer(graph_, value); }
  static SymbolVar wrapped(SymbolVar a) { return opr::mod(a, a.make_scalar_dt(7)); }
  SymbolVar row_sum(SymbolVar a) const { return opr::reduce_ax_sum(a, axis_); }
  SymbolVar join(const SymbolVarArray& parts) const { return opr::Concat::make(parts, axis_); }

  opr::AxisIndexer rows(SymbolVar begin, SymbolVar end, int64_t stride = 1) const {
    const auto given = [](SymbolVar var) { return var.node() ? std::optional(var) : std::nullopt; };
    return opr::AxisIndexer::make_interval(axis_, given(begin), given(end), number(stride));
  }
  SymbolVar slice(SymbolVar a, SymbolVar begin, SymbolVar end, int64_t stride = 1) const {
    return opr::Subtensor::make(a, {rows(begin, end, stride)});
  }

  /// The rows' numbers, to be broadcast.
  SymbolVar ramp() const {
    TensorShape extents{1, 1, 1};
    extents[axis_] = kRows;
    return opr::ImmutableTensor::make(graph_, tensor_of(extents, Floats{0, 1, 2, 3}));
  }

  SymbolVar product(SymbolVar a) {
    Floats weights(16);
    for (float& weight : weights) weight = static_cast<float>(below(3));
    const SymbolVar matrix = opr::ImmutableTensor::make(graph_, tensor_of({4, 4}, weights));
    if (model_.columns == 4 && one_in(2)) return opr::matmul(a, matrix);
    return opr::matmul(a.reshape({-1, 4}), matrix).reshape(a.symshape());
  }

  /// A value with `kRows` rows that is made from `a`, which has as many.
  SymbolVar change(SymbolVar a, const Scope& scope) {
    const SymbolVar b = pick(scope.fixed);
    switch (below(uses_data_ ? 15 : 12)) {
      case 0: return wrapped(a + b);
      case 1: return wrapped(a * a + 1);
      case 2: return wrapped(a + row_sum(pick(scope.others)));
      case 3: return opr::SetSubtensor::make(a, slice(b, number(2), number(3)), {rows(number(1), number(2))});
      case 4: {
        const SymbolVar row = slice(b, {}, number(1));
        return opr::scatter_elements(a, count_.broadcast(row.symshape()), row, axis_);
      }
      case 5: return wrapped(product(a));
      case 6: return wrapped(a.flatten() + b.flatten()).reshape(a.symshape());
      case 7: return slice(a, {}, {}, -1);
      case 8: return slice(join({a, one_in(2) ? x_ : slice(b, {}, number(1))}), number(-kRows), {});
      case 9: return wrapped(a + slice(a, {}, number(1)) + ramp());
      case 10: return slice(a, number(1), number(2)).broadcast(a.symshape());
      case 11:
        return opr::loop(count_, {}, {a}, [&](SymbolVar, const SymbolVarArray& carried) {
          return opr::Iteration{{wrapped(carried[0] + b + row_sum(scope.others.back()))}};
        })[0];
      case 12: return join({slice(a, count_, {}), slice(a, {}, count_)});
      case 13: return slice(join({a, b}), count_, count_ + kRows);
      default: return wrapped(a + opr::unsqueeze(opr::select(b, axis_, count_), number(axis_).reshape({1})));
    }
  }

  SymbolVar new_rows(const Scope& scope) {
    switch (below(uses_data_ ? 6 : 5)) {
      case 0: return slice(change(pick(scope.fixed), scope), {}, number(1));
      case 1: return wrapped(x_ + row_sum(pick(scope.others)));
      case 2: return slice(pick(scope.others), number(-1), {});
      case 5: return slice(pick(scope.fixed), {}, count_);
      default: return x_;
    }
  }

  SymbolVar extend(SymbolVar cache, const Scope& scope) {
    const SymbolVar added = new_rows(scope);
    switch (below(uses_data_ ? 12 : 10)) {
      case 0: return join({added, cache});
      case 1: return join({join({cache, added}), new_rows(scope)});
      case 2: return join({cache, added, x_});
      case 3: return wrapped(join({cache, added}) + 1);
      case 4: return join({wrapped(cache + 1), added});
      case 5: return slice(join({cache, added}), number(-5), {});
      case 10: return slice(join({cache, added}), count_, {});
      case 11: return slice(join({cache, added}), {}, count_ * 4);
      default: return join({cache, added});
    }
  }

  /// Views, and readers that need their input contiguous.
  SymbolVar read(const Scope& scope) {
    const SymbolVar a = pick(one_in(2) ? scope.fixed : scope.others);
    switch (below(uses_data_ ? 8 : 6)) {
      case 0: return opr::Dimshuffle::make(a, {2, 0, 1});
      case 1: return a.flatten();
      case 2: return slice(a, number(1), {}, 2) + 1;
      case 3:
        return opr::TopK::make(a.flatten(), opr::min(row_count(a.flatten()), number(2)), {.axis = 0}).values;
      case 4: return a.symshape();
      case 5: return opr::matmul(a.reshape({-1, 4}), ramp().reshape({4, 1}));
      case 6: return slice(a, count_, {});
      default: return opr::nonzero(is_less(a.make_scalar_dt(5), a));
    }
  }

  /// The states' next values, and then a value with `kRows` rows. Each cache is extended if `must_grow`.
  SymbolVarArray step(Scope scope, const std::vector<Kept>& states, size_t depth, bool must_grow) {
    if (depth < 2 && one_in(3)) {
      return opr::if_else(
          pick(flags_), [&] { return step(scope, states, depth + 1, must_grow); },
          [&] { return step(scope, states, depth + 1, false); });
    }
    Scope own;
    for (const Kept& state : states) own.add(state);
    for (const Kept& state : states) scope.add(state);
    SymbolVarArray results;
    for (const Kept& state : states) {
      SymbolVar next = state.var;
      if (state.grows && (must_grow || one_in(2))) {
        next = extend(next, scope);
      } else if (one_in(4)) {
        // Another state's old or new value.
        next = pick(state.grows ? own.others : own.fixed);
      } else if (!state.grows && model_.batch && one_in(16)) {
        next = ramp().broadcast(model_.shape<TensorShape>(*model_.batch, size_t{kRows}));
      } else if (!state.grows) {
        for (size_t count = below(4); count > 0; --count) scope.fixed.push_back(next = change(next, scope));
      }
      results.push_back(next);
      own.add({next, state.grows});
      scope.add({next, state.grows});
    }
    results.push_back(change(pick(scope.fixed), scope));
    return results;
  }

  RandomModel& model_;
  Graph& graph_;
  std::mt19937 random_;
  int axis_ = 0;
  /// Whether shapes may depend on data.
  bool uses_data_ = false;
  SymbolVar x_;
  SymbolVarArray flags_;
  SymbolVar count_;
  SymbolVar at_;
};

}  // namespace

RandomModel::RandomModel(Graph& graph, uint32_t seed) { Builder(*this, graph, seed).build(); }

}  // namespace inlay::test
