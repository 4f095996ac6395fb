// Moves between registers, and of addresses between spaces and blocks.

#include "Instructions/Instructions.h"

namespace kiln::sim {
namespace {

Action decodeReadTimer(Statement &statement, unsigned shift) {
  Slot d = statement.out(0);
  return [=](Warp &warp, LaneMask lanes) {
    // A loop on a timer will end, however idle it looks. Time passes quickly
    // in it, so that a kernel that stalls on purpose costs little.
    ++warp.grid.progress;
    warp.grid.hardware.time += 1000;
    warp.fill(d, lanes, warp.grid.hardware.time >> shift);
  };
}

/// `mov` with a vector on one side.
Action decodeRepack(Statement &statement, Type type) {
  std::vector<Slot> to =
      statement.outs(0, statement.isVector(0) ? b64Type : type);
  std::vector<Slot> from =
      statement.ins(1, statement.isVector(1) ? b64Type : type);
  if (to.empty() || from.empty() ||
      type.bits < 8 * std::max(to.size(), from.size()))
    statement.error("the vector does not fit the type");
  unsigned toBits = type.bits / to.size();
  unsigned fromBits = type.bits / from.size();
  return [=](Warp &warp, LaneMask lanes) {
    for (unsigned lane : EachLane{lanes}) {
      __uint128_t whole = 0;
      for (size_t part = 0; part < from.size(); ++part)
        whole |= __uint128_t(zeroExtend(warp.in(from[part])[lane], fromBits))
                 << part * fromBits;
      for (size_t part = 0; part < to.size(); ++part)
        warp.out(to[part])[lane] =
            zeroExtend(Word(whole >> part * toBits), toBits);
    }
  };
}

Action decodeMove(Statement &statement) {
  Type type = statement.takeType();
  if (statement.isVector(0) || statement.isVector(1) || type.bits == 128)
    return decodeRepack(statement, type);
  std::string_view name = statement.nameAt(1);
  if (name == "%clock" || name == "%clock64" || name == "%globaltimer" ||
      name == "%globaltimer_lo")
    return decodeReadTimer(statement, 0);
  if (name == "%clock_hi" || name == "%globaltimer_hi")
    return decodeReadTimer(statement, 32);
  statement.instruction.use = RegisterUse::Copy;
  Word offset = statement.takeOffset(1);
  return lanewise(statement, type, 1,
                  [=](Word a, Word, Word) { return a + offset; });
}

Action decodeConvertAddress(Statement &statement) {
  bool toSpace = statement.take("to");
  Space space = statement.takeSpace();
  Word window = windowOf(space);
  Word offset = statement.takeOffset(1);
  return lanewise(statement, statement.takeType(), 1, [=](Word a, Word, Word) {
    if (space == Space::Global)
      return a + offset;
    return uint32_t(a + offset) + (toSpace ? 0 : window);
  });
}

Action decodeIsSpace(Statement &statement) {
  Space asked = statement.takeSpace();
  Slot p = statement.out(0);
  Slot a = statement.in(1);
  return [=](Warp &warp, LaneMask lanes) {
    for (unsigned lane : EachLane{lanes}) {
      Word address = warp.in(a)[lane];
      Space space = spaceOfGeneric(address);
      bool own = space == Space::Cluster &&
                 uint32_t(address) >> Block::rankShift == warp.block.rank;
      warp.out(p)[lane] = asked == Space::Shared ? own : asked == space;
    }
  };
}

Action decodeMapAddress(Statement &statement) {
  statement.require(Capability::Clusters);
  Word window =
      statement.takeSpace() == Space::Generic ? windowOf(Space::Cluster) : 0;
  Word offset = statement.takeOffset(1);
  return lanewise(statement, statement.takeType(), 2,
                  [=](Word a, Word rank, Word) {
                    return window + uint32_t(rank << Block::rankShift) +
                           zeroExtend(a + offset, Block::rankShift);
                  });
}

Action decodeRankOfAddress(Statement &statement) {
  statement.require(Capability::Clusters);
  statement.takeSpace();
  return lanewise(statement, statement.takeType(), 1, [](Word a, Word, Word) {
    return uint32_t(a) >> Block::rankShift;
  });
}

} // namespace

void addMoves(DecoderTable &table) {
  table["mov"] = decodeMove;
  table["cvta"] = decodeConvertAddress;
  table["isspacep"] = decodeIsSpace;
  table["mapa"] = decodeMapAddress;
  table["getctarank"] = decodeRankOfAddress;
}

} // namespace kiln::sim
