// Loads, stores, atomics and the fences that go with them.

#include "Instructions/Instructions.h"

#include <cstring>

namespace kiln::sim {
namespace {

/// The widest access is eight words of 32 bits.
constexpr unsigned maxAccessBytes = 32;

void ignoreCacheControl(Statement &statement) {
  statement.takeCacheHint();
  statement.ignore({"nc", "ca", "cg", "cs", "lu", "cv", "wb", "wt"});
  while (!statement.takePrefixed("L1::").empty() ||
         !statement.takePrefixed("L2::").empty()) {
  }
}

/// The registers of a load or a store, and how they lie in memory.
struct Elements {
  Type type;
  std::vector<Slot> slots;
  unsigned each;
  unsigned size;

  Elements(Statement &statement, Type whole, std::vector<Slot> registers)
      : type{whole.kind, uint8_t(std::min(whole.bytes(), 8U) * 8)},
        slots(std::move(registers)), each(type.bytes()),
        size(whole.bytes() * statement.takeVector()) {
    if (size == 0 || size > maxAccessBytes)
      statement.error("no access has this size");
    statement.expectCount(slots, size / each);
  }
};

Word loadWord(const uint8_t *bytes, unsigned size) {
  Word value = 0;
  // Constant sizes let the commonest copies be single moves.
  if (size == 4)
    std::memcpy(&value, bytes, 4);
  else
    std::memcpy(&value, bytes, size);
  return value;
}

Action decodeLoad(Statement &statement) {
  ignoreCacheControl(statement);
  bool strong = takeMemoryOrder(statement);
  Type type = statement.takeType();
  Address address = statement.address(1, statement.takeSpace());
  Elements to(statement, type, statement.outs(0, type));
  return [=](Warp &warp, LaneMask lanes) {
    for (unsigned lane : EachLane{lanes}) {
      const uint8_t *bytes = warp.access(address, lane, to.size,
                                         strong ? Effect::Poll : Effect::Read);
      for (Slot slot : to.slots) {
        warp.out(slot)[lane] = extend(loadWord(bytes, to.each), to.type);
        bytes += to.each;
      }
    }
    if (strong)
      warp.yield(lanes);
  };
}

Action decodeStore(Statement &statement) {
  ignoreCacheControl(statement);
  Effect effect = takeMemoryOrder(statement) ? Effect::Atomic : Effect::Write;
  Type type = statement.takeType();
  Address address = statement.address(0, statement.takeSpace());
  Elements from(statement, type, statement.ins(1, type));
  return [=](Warp &warp, LaneMask lanes) {
    for (unsigned lane : EachLane{lanes}) {
      std::array<uint8_t, maxAccessBytes + sizeof(Word)> value;
      for (size_t part = 0; part < from.slots.size(); ++part)
        std::memcpy(&value[part * from.each], &warp.in(from.slots[part])[lane],
                    sizeof(Word));
      uint8_t *bytes =
          warp.access(address, lane, from.size, effect, value.data());
      if (std::memcmp(bytes, value.data(), from.size) != 0)
        ++warp.grid.progress;
      std::memcpy(bytes, value.data(), from.size);
    }
  };
}

Action decodeAtomic(Statement &statement) {
  statement.takeCacheHint();
  takeMemoryOrder(statement);
  statement.ignore({"noftz"});
  unsigned at = statement.mnemonic == "atom" ? 1 : 0;
  Type type = statement.takeType();
  if (type.bits == 128)
    statement.error("atomics of 128 bits are not simulated");
  Address address = statement.address(at, statement.takeSpace());
  bool compares = statement.take("cas");
  Slot expected = compares ? statement.in(at + 1) : zeroSlot;
  Combiner combine =
      combinerFor(compares ? Reduction::Exch : takeReduction(statement), type);
  Elements operand(statement, type, statement.ins(at + 1 + compares, type));
  std::vector<Slot> results =
      at ? statement.outs(0) : std::vector(operand.slots.size(), sinkSlot);
  statement.expectCount(results, operand.slots.size());

  return [=](Warp &warp, LaneMask lanes) {
    bool changed = false;
    for (unsigned lane : EachLane{lanes}) {
      uint8_t *bytes = warp.access(address, lane, operand.size, Effect::Atomic);
      for (size_t part = 0; part < results.size();
           ++part, bytes += operand.each) {
        Word old = loadWord(bytes, operand.each);
        if (!compares ||
            old == zeroExtend(warp.in(expected)[lane], type.bits)) {
          Word updated = combine(old, warp.in(operand.slots[part])[lane]);
          std::memcpy(bytes, &updated, operand.each);
          changed |= loadWord(bytes, operand.each) != old;
        }
        warp.out(results[part])[lane] = old;
      }
    }
    if (changed)
      ++warp.grid.progress;
    else
      warp.yield(lanes);
  };
}

// Every write is visible at once here, so only a proxy fence has work to do.
Action decodeFence(Statement &statement) {
  takeMemoryOrder(statement);
  statement.ignore({"gl", "mbarrier_init", "sync_restrict::shared::cta",
                    "sync_restrict::shared::cluster"});
  if (!statement.take("proxy") ||
      statement.takeOne(
          {"async", "async::generic", "alias", "tensormap::generic"}) > 1) {
    if (statement.operandCount() == 2) {
      statement.address(0, Space::Generic);
      statement.immediate(1);
    }
    return doNothing();
  }
  // TMA and WGMMA both read through the asynchronous proxy.
  if (!statement.has(Capability::Wgmma))
    statement.require(Capability::Tma);
  if (statement.takeSpace() == Space::Global)
    return doNothing();
  return [](Warp &warp, LaneMask lanes) { warp.clocks.fenceProxy(lanes); };
}

Action decodePrefetch(Statement &statement) {
  if (statement.take("tensormap"))
    statement.require(Capability::Tma);
  ignoreCacheControl(statement);
  statement.ignore({"L1", "L2"});
  statement.address(0, statement.takeSpace());
  return doNothing();
}

Action decodeCreatePolicy(Statement &statement) {
  statement.takeOne({"fractional"});
  statement.takeType();
  ignoreCacheControl(statement);
  if (statement.operandCount() == 2)
    statement.in(1);
  Slot policy = statement.out(0);
  return [=](Warp &warp, LaneMask lanes) { warp.fill(policy, lanes, 0); };
}

} // namespace

void addMemoryInstructions(DecoderTable &table) {
  table["ld"] = table["ldu"] = decodeLoad;
  table["st"] = decodeStore;
  table["atom"] = table["red"] = decodeAtomic;
  table["fence"] = table["membar"] = decodeFence;
  table["prefetch"] = table["prefetchu"] = decodePrefetch;
  table["createpolicy"] = decodeCreatePolicy;
}

} // namespace kiln::sim
