#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <string>

#include "description.h"
#include "flat_graph.h"

namespace inlay::onnx {

/// All that one model needs and inlay lacks, gathered so that one error can list it.
class MissingFeatures {
 public:
  /// `what` reads like "the operator LSTM", and `place` like "node 'encoder'".
  void add(const std::string& what, const std::string& place);

  /// Adds what the inputs, outputs and initializers show.
  void survey_values(const ModelDescription& model);
  /// Adds what the nodes show before they are lowered, in their bodies too.
  void survey_nodes(const FlatBody& body);
  /// Whether that has shown nothing for this node.
  bool is_supported(const FlatNode& node) const { return !unsupported_.contains(&node); }

  /// Throws `Unsupported` if anything was added.
  void throw_if_any() const;

 private:
  struct Uses {
    std::string first_place;
    size_t count = 0;
  };

  void survey_operator(const Node& node, const std::string& place);
  void survey_attribute(const Node& node, std::string_view name, const Attribute::Value& value,
                        const std::string& place);

  std::map<std::string, Uses> uses_;
  std::set<const FlatNode*> unsupported_;
  size_t additions_ = 0;
};

}  // namespace inlay::onnx
