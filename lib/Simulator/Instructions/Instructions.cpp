// Gathers the decoders into one table, and holds what several families use.

#include "Instructions/Instructions.h"

namespace kiln::sim {

const DecoderTable &decoders() {
  static const DecoderTable table = [] {
    DecoderTable all;
    for (auto add :
         {addIntegerInstructions, addBitInstructions, addFloatInstructions,
          addComparisons, addMoves, addConversions, addMemoryInstructions,
          addWarpInstructions, addBarrierInstructions, addMbarrierInstructions,
          addCopyInstructions, addMatrixInstructions, addWarpgroupInstructions})
      add(all);
    return all;
  }();
  return table;
}

bool takeMemoryOrder(Statement &statement) {
  statement.ignore({"weak", "mmio", "cta", "cluster", "gpu", "sys"});
  return statement
      .takeAny({"volatile", "relaxed", "acquire", "release", "acq_rel", "sc"})
      .has_value();
}

void takeWholeWarp(Statement &statement) {
  statement.takeOne({"sync"});
  statement.takeOne({"aligned"});
  statement.meet();
}

void checkWholeWarp(LaneMask lanes) {
  if (lanes != allLanes)
    fail(FaultKind::IllegalInstruction,
         "the instruction needs a whole warp, and has only the lanes ",
         Hex{lanes});
}

Action doNothing() {
  return [](Warp &, LaneMask) {};
}

} // namespace kiln::sim
