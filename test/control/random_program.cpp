#include "control/random_program.h"

#include <cmath>
#include <numeric>
#include <optional>

namespace inlay::test {
namespace {

/// Arithmetic takes remainders by this, so that it stays exact.
constexpr float kModulus = 7;
/// Counts lie below this.
constexpr int64_t kCountLimit = 5;
/// Operations that could multiply the rows in each iteration keep only so many.
constexpr int64_t kMostRows = 9;
constexpr int kMostDepth = 3;

/// What an iteration gives. The loop goes on while `stop` is below 3.
template <class Matrix, class Count>
struct Results {
  std::vector<Matrix> carried;
  std::vector<Matrix> scanned;
  std::optional<Count> stop;
};

/// The operations of a program in plain C++.
struct Interpreter {
  using Matrix = Floats;
  using Count = int64_t;
  using Matrices = std::vector<Matrix>;

  static Count count(int64_t value) { return value; }
  static Count count_rows(const Matrix& a) { return std::min(rows(a), kCountLimit - 1); }
  static Count count_from_data(const Matrix& a) {
    return static_cast<Count>(std::abs(std::accumulate(a.begin(), a.end(), 0.0f))) % kCountLimit;
  }

  static Matrix weights(const Floats& values) { return values; }
  static Matrix column_sums(const Matrix& a) {
    Matrix sums(kColumns);
    for (size_t i = 0; i < a.size(); ++i) sums[i % kColumns] += a[i];
    for (float& sum : sums) sum = std::fmod(sum, kModulus);
    return sums;
  }
  static Matrix add_row(Matrix a, const Matrix& row) {
    for (size_t i = 0; i < a.size(); ++i) a[i] = std::fmod(a[i] + row[i % kColumns], kModulus);
    return a;
  }
  static Matrix bend(Matrix a) {
    for (float& value : a) value = std::max(value - 1, 0.0f) - value + 2;
    return a;
  }
  static Matrix product(const Matrix& a, const Matrix& square) {
    Matrix result(a.size());
    for (size_t i = 0; i < a.size(); ++i) {
      const size_t column = i % kColumns;
      for (size_t k = 0; k < kColumns; ++k) result[i] += a[i - column + k] * square[k * kColumns + column];
      result[i] = std::fmod(result[i], kModulus);
    }
    return result;
  }
  static Matrix join(Matrix a, const Matrix& b) {
    a.insert(a.end(), b.begin(), b.end());
    return a;
  }
  static Matrix slice(const Matrix& a, Count begin, Count length) {
    const auto at = [&](Count row) { return a.begin() + std::min(row, rows(a)) * Count{kColumns}; };
    return {at(begin), at(begin + length)};
  }
  static Matrix look_up(const Matrix& table, Count row) { return slice(table, row, 1); }
  static Matrix reverse(const Matrix& a) {
    Matrix result;
    for (Count row = rows(a); row-- > 0;) result = join(result, look_up(a, row));
    return result;
  }
  static Matrix rows_that_start_positive(const Matrix& a) {
    Matrix result;
    for (Count row = 0; row < rows(a); ++row) {
      if (look_up(a, row)[0] > 0) result = join(result, look_up(a, row));
    }
    return result;
  }
  /// A row for each element above 3, with its position twice.
  static Matrix positions_of_large(const Matrix& a) {
    Matrix result;
    for (size_t i = 0; i < a.size(); ++i) {
      const size_t whole_rows = i / kColumns;
      const auto row = static_cast<float>(whole_rows);
      const auto column = static_cast<float>(i % kColumns);
      if (a[i] > 3) result.insert(result.end(), {row, column, row, column});
    }
    return result;
  }
  static Matrix largest_of_columns(const Matrix& a, Count k) {
    Matrix result = slice(a, 0, k);
    for (size_t column = 0; column < kColumns; ++column) {
      Floats sorted;
      for (size_t i = column; i < a.size(); i += kColumns) sorted.push_back(a[i]);
      std::ranges::sort(sorted, std::greater());
      for (size_t i = column; i < result.size(); i += kColumns) result[i] = sorted[i / kColumns];
    }
    return result;
  }
  static Matrix ramp(Count length) {
    Matrix result;
    for (Count row = 0; row < length; ++row) result.insert(result.end(), kColumns, static_cast<float>(row));
    return result;
  }

  static Matrices branch(Count choice, const std::function<Matrices(bool)>& body) { return body(choice < 2); }
  static Matrices loop(Count trips, std::optional<Count> stop, Matrices carried, size_t stack_count,
                       const std::function<Results<Matrix, Count>(Count, const Matrices&)>& body) {
    Matrices stacks(stack_count);
    for (Count iteration = 0; iteration < trips && stop.value_or(0) < 3; ++iteration) {
      const Results<Matrix, Count> next = body(iteration, carried);
      carried = next.carried;
      stop = next.stop;
      for (size_t i = 0; i < stack_count; ++i) stacks[i] = join(stacks[i], next.scanned[i]);
    }
    carried.insert(carried.end(), stacks.begin(), stacks.end());
    return carried;
  }

 private:
  static Count rows(const Matrix& a) { return static_cast<Count>(a.size() / kColumns); }
};

/// The same operations as a graph.
struct Builder {
  using Matrix = SymbolVar;
  using Count = SymbolVar;
  using Matrices = SymbolVarArray;

  Graph& graph;

  Count count(int64_t value) const { return integer(graph, value); }
  Count count_rows(Matrix a) const { return opr::min(row_count(a), count(kCountLimit - 1)); }
  Count count_from_data(Matrix a) const {
    const SymbolVar total = opr::abs(opr::reduce_ax_sum(a.flatten(), 0));
    return opr::mod(opr::TypeCvt::make(total, dtype::Int64()), count(kCountLimit)).reshape(TensorShape());
  }

  Matrix weights(const Floats& values) const {
    return opr::ImmutableTensor::make(graph, tensor_of({values.size() / kColumns, kColumns}, values));
  }
  static Matrix column_sums(Matrix a) { return wrapped(opr::reduce_ax_sum(a, 0)); }
  static Matrix add_row(Matrix a, Matrix row) { return wrapped(a + row); }
  static Matrix bend(Matrix a) { return opr::relu(a - 1) - a + 2; }
  static Matrix product(Matrix a, Matrix square) { return wrapped(opr::matmul(a, square)); }
  static Matrix join(Matrix a, Matrix b) { return opr::Concat::make({a, b}, 0); }
  static Matrix slice(Matrix a, Count begin, Count length) { return rows_between(a, begin, begin + length); }
  static Matrix look_up(Matrix table, Count row) { return opr::gather(table, row.reshape({1}), 0); }
  Matrix reverse(Matrix a) const {
    return opr::Subtensor::make(a, {opr::AxisIndexer::make_interval(0, {}, {}, count(-1))});
  }
  Matrix rows_that_start_positive(Matrix a) const {
    return opr::compress(a, is_less(a.make_scalar_dt(0), opr::select(a, 1, count(0))), 0);
  }
  static Matrix positions_of_large(Matrix a) {
    const SymbolVar pairs = opr::Dimshuffle::make(opr::nonzero(is_less(a.make_scalar_dt(3), a)), {1, 0});
    return opr::TypeCvt::make(opr::Concat::make({pairs, pairs}, 1), dtype::Float32());
  }
  static Matrix largest_of_columns(Matrix a, Count k) {
    return opr::TopK::make(a, opr::min(k, row_count(a)), {.axis = 0}).values;
  }
  Matrix ramp(Count length) const {
    const SymbolVar steps = opr::TypeCvt::make(opr::range(count(0), length, count(1)), dtype::Float32());
    return opr::Dimshuffle::make(steps, {0, -1}) + weights(Floats(kColumns));
  }

  Matrices branch(Count choice, const std::function<Matrices(bool)>& body) const {
    return opr::if_else(is_less(choice, count(2)), [&] { return body(true); }, [&] { return body(false); });
  }
  Matrices loop(Count trips, std::optional<Count> stop, const Matrices& initial, size_t stack_count,
                const std::function<Results<Matrix, Count>(Count, const Matrices&)>& body) const {
    Matrices results =
        opr::loop(trips, goes_on(stop), initial, [&](Count iteration, const Matrices& carried) {
          const Results<Matrix, Count> next = body(iteration, carried);
          return opr::Iteration{next.carried, next.scanned, goes_on(next.stop)};
        });
    for (Matrix& stack : std::span(results).last(stack_count)) stack = stack.reshape({-1, kColumns});
    return results;
  }

 private:
  static Matrix wrapped(Matrix a) { return opr::mod(a, a.make_scalar_dt(kModulus)); }
  SymbolVar goes_on(std::optional<Count> stop) const { return stop ? is_less(*stop, count(3)) : SymbolVar(); }
};

/// The statements of the program, or of one body. They follow from the seed alone and never from a value, so
/// each iteration of the interpreter meets those that the builder met once.
template <class Machine>
class Block {
 public:
  using Matrix = Machine::Matrix;
  using Count = Machine::Count;
  using Matrices = std::vector<Matrix>;

  Block(const Machine& machine, uint32_t seed, const Matrices& inputs)
      : machine_(machine), random_(seed), inputs_(inputs), visible_(inputs) {}

  Matrices run_program() {
    run_statements(3 + below(5));
    return {visible_.back(), pick(), pick()};
  }

 private:
  size_t below(size_t limit) { return random_() % limit; }
  uint32_t next_seed() { return static_cast<uint32_t>(random_()); }

  /// Mostly a recent matrix, so that chains form.
  Matrix pick() {
    const size_t reach = below(3) == 0 ? visible_.size() : 2;
    return visible_[visible_.size() - 1 - below(reach)];
  }

  Count pick_count() {
    const size_t kind = below(6);
    if (kind == 0) return machine_.count(static_cast<int64_t>(below(kCountLimit)));
    if (kind == 1) return machine_.count_rows(pick());
    if (kind < 4 && !iterations_.empty()) return iterations_[below(iterations_.size())];
    return machine_.count_from_data(pick());
  }

  Count pick_trip_count() {
    return below(3) == 0 ? machine_.count(static_cast<int64_t>(below(kCountLimit))) : pick_count();
  }

  std::optional<Count> pick_stop() { return below(3) == 0 ? std::optional(pick_count()) : std::nullopt; }

  /// There are few of each size, so that bodies have some in common.
  Matrix pick_weights(size_t rows) {
    return machine_.weights(random_whole_numbers(rows, static_cast<uint32_t>(below(3))));
  }

  Matrix shortened(const Matrix& a) const {
    return machine_.slice(a, machine_.count(0), machine_.count(kMostRows));
  }

  Block inner(uint32_t seed) const {
    Block block = *this;
    block.random_.seed(seed);
    ++block.depth_;
    return block;
  }

  void run_statements(size_t count) {
    for (size_t i = 0; i < count; ++i) {
      const size_t kind = depth_ < kMostDepth ? below(5 + 2 * static_cast<size_t>(depth_)) : 2;
      const Matrices made = kind == 0 ? branch() : kind == 1 ? loop() : Matrices{operation()};
      visible_.insert(visible_.end(), made.begin(), made.end());
    }
  }

  Matrix operation() {
    const Matrix a = pick();
    const Matrix b = pick();
    switch (below(17)) {
      case 0: return machine_.bend(a);
      case 1: return machine_.reverse(a);
      case 2: return shortened(machine_.join(a, b));
      case 3: return machine_.join(a, machine_.column_sums(b));
      case 4: return pick_weights(2);
      case 5: return machine_.slice(a, pick_count(), machine_.count(2));
      case 6: return machine_.slice(a, machine_.count(0), pick_count());
      case 7: return machine_.rows_that_start_positive(a);
      case 8: return shortened(machine_.positions_of_large(a));
      case 9: return machine_.largest_of_columns(a, pick_count());
      case 10: return machine_.add_row(machine_.ramp(pick_count()), machine_.column_sums(a));
      case 11: {
        const Matrix table = pick_weights(kCountLimit);
        return machine_.add_row(a, machine_.look_up(table, pick_count()));
      }
      case 12:
      case 13: return machine_.product(a, pick_weights(kColumns));
      default: return machine_.add_row(a, machine_.column_sums(b));
    }
  }

  /// Any matrix, or more often one that has the shape of `like`.
  Matrix pick_result(const Matrix& like) {
    return below(3) == 0 ? pick() : machine_.add_row(like, machine_.column_sums(pick()));
  }

  Matrices branch() {
    const uint32_t seed = next_seed();
    Matrices likes(1 + below(2));
    for (Matrix& like : likes) like = pick();
    return machine_.branch(pick_count(), [&](bool is_first) {
      Block body = inner(seed + is_first);
      body.run_statements(body.below(4));
      Matrices results;
      for (const Matrix& like : likes) results.push_back(body.pick_result(like));
      return results;
    });
  }

  Matrices loop() {
    const uint32_t seed = next_seed();
    const size_t stack_count = below(3);
    Matrices initial(below(3) + (stack_count == 0));
    for (Matrix& matrix : initial) matrix = pick();
    const Count trips = pick_trip_count();
    Matrices results = machine_.loop(trips, pick_stop(), initial, stack_count,
                                     [&](Count iteration, const Matrices& carried) {
                                       return inner(seed).iterate(iteration, carried, stack_count);
                                     });
    for (Matrix& result : results) result = below(2) == 0 && depth_ == 0 ? result : shortened(result);
    return results;
  }

  Results<Matrix, Count> iterate(Count iteration, const Matrices& carried, size_t stack_count) {
    iterations_.push_back(iteration);
    visible_.insert(visible_.end(), carried.begin(), carried.end());
    run_statements(below(4));
    Results<Matrix, Count> next;
    for (const Matrix& matrix : carried) next.carried.push_back(below(6) == 0 ? matrix : pick_result(matrix));
    if (below(3) == 0) std::ranges::reverse(next.carried);
    for (size_t i = 0; i < stack_count; ++i) {
      const Matrix row = machine_.column_sums(pick());
      next.scanned.push_back(below(2) == 0 ? row : machine_.add_row(inputs_[below(inputs_.size())], row));
    }
    next.stop = pick_stop();
    return next;
  }

  const Machine& machine_;
  std::mt19937 random_;
  const Matrices& inputs_;
  /// Of this block and of those around it.
  Matrices visible_;
  std::vector<Count> iterations_;
  int depth_ = 0;
};

}  // namespace

SymbolVarArray build_random_program(uint32_t seed, const SymbolVarArray& inputs) {
  const Builder builder{inputs[0].graph()};
  return Block(builder, seed, inputs).run_program();
}

std::vector<Floats> interpret_random_program(uint32_t seed, const std::vector<Floats>& inputs) {
  const Interpreter interpreter;
  return Block(interpreter, seed, inputs).run_program();
}

Floats random_whole_numbers(size_t rows, uint32_t seed) {
  std::mt19937 random(seed);
  Floats values(rows * kColumns);
  for (float& value : values) value = static_cast<float>(random() % 11) - 4;
  return values;
}

}  // namespace inlay::test
