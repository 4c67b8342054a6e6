#include "inlay/core/abilities.h"

#include "inlay/core/builtin_operator.h"
#include "inlay/core/device.h"

namespace inlay {

const Abilities& abilities_of(CompNode comp_node, const CpuBackend& cpu) {
  const Abilities* const stated = comp_node.valid() ? comp_node.device().abilities(cpu) : &cpu;
  return stated ? *stated : cpu.default_abilities();
}

bool reads_any_strides(const Operator& op, size_t input, const Abilities& abilities) {
  return op.accepts_strides(input) &&
         (abilities.reads_any_strides(op, input) || !dynamic_cast<const BuiltinOperator*>(&op));
}

bool writes_any_strides(const Operator& op, const Abilities& abilities) {
  const auto* const copy = dynamic_cast<const CopyOp*>(&op);
  return dynamic_cast<const BuiltinOperator*>(&op) && !(copy && copy->param().transfers) &&
         abilities.writes_any_strides(op);
}

Forwarding forwarding_of(const Operator& op, std::span<const VarType> inputs,
                         std::span<const VarType> outputs, const Abilities& abilities) {
  Forwarding forwarding = op.forwarding(inputs, outputs);
  if (!forwarding.view && forwarding.overwrites.empty())
    forwarding.overwrites = abilities.overwrites(op, inputs.size());
  return forwarding;
}

}  // namespace inlay
