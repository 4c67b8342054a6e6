#include "describe_loops.h"

#include <algorithm>

#include "loop.h"

namespace inlay::plan {
namespace {

using Var = PlanSummary::Var;

// Blocks that last get a chunk each. The others share bytes within the step, and so are the vars of one
// chunk.
std::vector<PlanSummary::Chunk> divide_scratch(const PlanSummary::Chunk& scratch, const Loop& loop) {
  const size_t step = scratch.first_step;
  std::vector<Loop::Block> blocks = loop.blocks;
  std::ranges::stable_sort(blocks, std::greater(), &Loop::Block::size);
  PlanSummary::Chunk shared{
      {}, scratch.offset + loop.lasting_bytes, loop.scratch_bytes - loop.lasting_bytes, step, step + 1};
  shared.vars.push_back(scratch.vars.front());
  shared.vars.front().type = VarType{dtype::Uint8(), {shared.size}}.to_string();
  std::vector<PlanSummary::Chunk> chunks;
  for (const Loop::Block& block : blocks) {
    const Var var{block.name, block.type.to_string(), step, "", Var::Kind::kRows, {step}};
    if (block.lasts) {
      chunks.push_back({{var}, scratch.offset + block.offset, block.size, step, step + 1});
    } else {
      shared.vars.push_back(var);
    }
  }
  if (shared.size > 0) chunks.push_back(std::move(shared));
  return chunks;
}

}  // namespace

void describe_loops(Plan& plan) {
  for (size_t index = 0; index < plan.steps.size(); ++index) {
    const auto* const op = as<LoopOp>(plan.program.nodes[index].op);
    if (!op) continue;
    PlanSummary::Step& step = plan.summary.steps[index];
    step.flops = op->loop().work.flops;
    step.bytes = op->loop().work.bytes;
    for (const Loop::Member& member : op->loop().members) step.body.push_back(member.name);
  }
  for (PlanSummary::Arena& arena : plan.summary.arenas) {
    std::vector<PlanSummary::Chunk> chunks;
    for (PlanSummary::Chunk& chunk : arena.chunks) {
      const auto* const op = as<LoopOp>(plan.program.nodes[chunk.first_step].op);
      if (op && chunk.vars.front().kind == Var::Kind::kScratch) {
        std::ranges::move(divide_scratch(chunk, op->loop()), std::back_inserter(chunks));
      } else {
        chunks.push_back(std::move(chunk));
      }
    }
    arena.chunks = std::move(chunks);
  }
}

}  // namespace inlay::plan
