#pragma once

#include "inlay/opr/control_op.h"
#include "inlay/rewrite/infer_and_fold.h"

namespace inlay::rewrite {

/// A program while `infer_and_fold` goes through it.
class Folding {
 public:
  /// The sizes of the program's lists at some time.
  struct Mark {
    size_t values, nodes, requirements;
  };

  /// Holds the nodes that have been folded so far.
  virtual Program& program() = 0;
  virtual const ShapeChoice& shapes() const = 0;
  /// Counts the nodes that have been folded in bodies, at all depths.
  virtual size_t& body_nodes() = 0;
  /// Whether the value is a constant that no node computes.
  virtual bool is_source(ValueId id) const = 0;

  /// Infers the nodes' types, folds what is constant, and appends the nodes.
  virtual void add(std::vector<Node> nodes) = 0;
  /// Later nodes read `to` in place of `from`.
  virtual void redirect(ValueId from, ValueId to) = 0;
  virtual ValueId redirected(ValueId id) const = 0;
  virtual void roll_back(const Mark& mark) = 0;
  virtual Program fold_body(Program body, const ShapeChoice& shapes) = 0;

 protected:
  ~Folding() = default;
};

/// Appends a branch or a loop: inlined if possible, and otherwise as one node with folded bodies.
void fold_control(Folding& folding, Node node);

/// Appends the nodes of the branch that is taken, or of each iteration. False, with nothing appended, if a
/// condition or the trip count is not known, or if the loop is too long.
bool inline_control(Folding& folding, const Node& node);

/// Whether a body is to hold the value as a constant of its own, rather than be handed a tensor.
bool is_constant_in_bodies(Folding& folding, ValueId id);

}  // namespace inlay::rewrite
