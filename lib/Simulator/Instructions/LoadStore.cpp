// Loads, stores, atomics and prefetches.

#include "Instructions/Instructions.h"

#include <cstring>

namespace kiln::sim {
namespace {

/// The widest access is eight words of 32 bits.
constexpr unsigned maxAccessBytes = 32;

void ignoreCacheControl(Statement &statement) {
  statement.takeCacheHint();
  statement.ignore({"ca", "cg", "cs", "lu", "cv", "wb", "wt"});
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

  /// What one lane stores.
  auto bytesOf(Warp &warp, unsigned lane) const {
    std::array<uint8_t, maxAccessBytes + sizeof(Word)> value;
    for (size_t part = 0; part < slots.size(); ++part)
      std::memcpy(&value[part * each], &warp.in(slots[part])[lane],
                  sizeof(Word));
    return value;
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
  bool readOnly = statement.take("nc") || statement.mnemonic == "ldu";
  ignoreCacheControl(statement);
  MemoryOrder order = takeMemoryOrder(statement, {});
  Type type = statement.takeType();
  Address address = statement.address(1, statement.takeSpace());
  Elements to(statement, type, statement.outs(0, type));
  return [=](Warp &warp, LaneMask lanes) {
    Access access =
        warp.accessNow(order.strong ? Effect::Poll : Effect::Read, lanes);
    access.proxy = readOnly ? Proxy::ReadOnly : Proxy::Generic;
    access.scope = order.scope;
    for (unsigned lane : EachLane{lanes}) {
      Place place = warp.locate(address, lane, to.size, false);
      if (order.strong && place.flags)
        place.flags->read(place.address, warp, lane, order);
      access.lanes = onlyLane(lane);
      warp.record(place, to.size, access);
      const uint8_t *bytes = place.bytes;
      for (Slot slot : to.slots) {
        warp.out(slot)[lane] = extend(loadWord(bytes, to.each), to.type);
        bytes += to.each;
      }
    }
    if (order.strong)
      warp.yield(lanes);
  };
}

/// `st.async`, which lands as late as a bulk copy does, and counts its bytes at
/// an mbarrier of the block that it goes to.
Action decodeAsyncStore(Statement &statement) {
  statement.require(Capability::Clusters);
  statement.ignore({"weak"});
  statement.takeOne({"mbarrier::complete_tx::bytes"});
  Type type = statement.takeType();
  Space space = statement.takeSpace();
  Address address = statement.address(0, space);
  Elements from(statement, type, statement.ins(1, type));
  Address barrier = statement.address(2, space);
  return [=](Warp &warp, LaneMask lanes) {
    for (unsigned lane : EachLane{lanes}) {
      SharedPlace place = warp.sharedPlace(address, lane, from.size, from.size);
      if (warp.sharedPlace(barrier, lane, 8, 8).block != place.block)
        fail(FaultKind::IllegalAddress,
             "the mbarrier is not in the block that the store goes to");
      Mbarrier &target = mbarrierOf(warp, barrier, onlyLane(lane));
      auto land = [=, &target, value = from.bytesOf(warp, lane),
                   write = warp.accessNow(Effect::Write, allLanes),
                   issued = warp.clocks.vouchedBy(onlyLane(lane))]() mutable {
        write.agent = target.agent;
        write.time = target.phase + 1;
        place.block->record(place.offset, from.size, write, issued);
        std::memcpy(place.block->bytesAt(place.offset), value.data(),
                    from.size);
        target.gathered.forBlock.joinExecuted(issued);
        target.completeBytes(from.size);
      };
      warp.cluster.start(
          {&warp, &warp.instruction(), place.block, &target, land});
    }
    warp.clocks.tick();
  };
}

Action decodeStore(Statement &statement) {
  if (statement.take("async"))
    return decodeAsyncStore(statement);
  ignoreCacheControl(statement);
  MemoryOrder order = takeMemoryOrder(statement, {});
  Type type = statement.takeType();
  Address address = statement.address(0, statement.takeSpace());
  Elements from(statement, type, statement.ins(1, type));
  return [=](Warp &warp, LaneMask lanes) {
    Access access = warp.accessNow(Effect::Write, lanes);
    access.scope = order.scope;
    for (unsigned lane : EachLane{lanes}) {
      auto value = from.bytesOf(warp, lane);
      Place place = warp.locate(address, lane, from.size, true);
      Effect effect = effectOfStore(place.bytes, value.data(), from.size);
      access.effect = order.strong ? Effect::Update : effect;
      access.lanes = onlyLane(lane);
      warp.record(place, from.size, access);
      if (order.strong && place.flags)
        place.flags->store(place.address, from.size, warp, lane, order);
      if (effect == Effect::Write)
        ++warp.grid.progress;
      std::memcpy(place.bytes, value.data(), from.size);
    }
    if (order.releases)
      warp.clocks.tick();
  };
}

/// Records an `atom.cas` that has changed the bits `flipped`. A field narrower
/// than a word is updated through the word, while other threads may access its
/// neighbours plainly, so only the bytes that change count as written. One in
/// which only four bits change may still be read for the other four.
void recordCompareAndSwap(Warp &warp, Place place, unsigned size, Access access,
                          Word flipped) {
  for (; size > 0; --size, ++place.address, flipped >>= 8) {
    constexpr std::array effects = {Effect::Compare, Effect::Poll,
                                    Effect::Exchange};
    access.effect = effects[((flipped & 0x0f) != 0) + ((flipped & 0xf0) != 0)];
    warp.record(place, 1, access);
  }
}

/// `atom` and `red`.
struct Atomic {
  MemoryOrder order;
  Address address;
  Elements operand;
  Combiner combine;
  /// Empty for `red`.
  std::vector<Slot> results;
  /// What `atom.cas` compares with.
  std::optional<Slot> expected;

  /// Returns whether memory has changed.
  bool apply(Warp &warp, unsigned lane) const {
    Place place = warp.locate(address, lane, operand.size, true);
    if (place.flags && !results.empty())
      place.flags->read(place.address, warp, lane, order);

    bool stores = true;
    Word flipped = 0;
    uint8_t *bytes = place.bytes;
    for (size_t part = 0; part < operand.slots.size();
         ++part, bytes += operand.each) {
      Word old = loadWord(bytes, operand.each);
      stores = !expected ||
               old == zeroExtend(warp.in(*expected)[lane], operand.type.bits);
      Word updated =
          stores ? combine(old, warp.in(operand.slots[part])[lane]) : old;
      std::memcpy(bytes, &updated, operand.each);
      flipped |= loadWord(bytes, operand.each) ^ old;
      if (!results.empty())
        warp.out(results[part])[lane] = old;
    }

    Access access = warp.accessNow(
        results.empty() ? Effect::Update : Effect::Exchange, onlyLane(lane));
    access.scope = order.scope;
    if (expected)
      recordCompareAndSwap(warp, place, operand.size, access, flipped);
    else
      warp.record(place, operand.size, access);
    if (place.flags && stores)
      place.flags->update(place.address, warp, lane, order);
    return flipped != 0;
  }

  void operator()(Warp &warp, LaneMask lanes) const {
    bool changed = false;
    for (unsigned lane : EachLane{lanes})
      changed |= apply(warp, lane);
    if (order.releases)
      warp.clocks.tick();
    if (changed)
      ++warp.grid.progress;
    else
      warp.yield(lanes);
  }
};

Action decodeAtomic(Statement &statement) {
  statement.takeCacheHint();
  MemoryOrder order = takeMemoryOrder(statement, {.strong = true});
  statement.ignore({"noftz"});
  unsigned at = statement.mnemonic == "atom" ? 1 : 0;
  Type type = statement.takeType();
  if (type.bits == 128)
    statement.error("atomics of 128 bits are not simulated");
  Address address = statement.address(at, statement.takeSpace());
  bool compares = statement.take("cas");
  Atomic atomic{
      order,
      address,
      Elements(statement, type, statement.ins(at + 1 + compares, type)),
      combinerFor(compares ? Reduction::Exch : takeReduction(statement), type),
      {},
      {}};
  if (compares)
    atomic.expected = statement.in(at + 1);
  if (at) {
    atomic.results = statement.outs(0);
    statement.expectCount(atomic.results, atomic.operand.slots.size());
  }
  return atomic;
}

// A prefetch to any address is harmless, and L2 is coherent, so it cannot race.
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
  table["prefetch"] = table["prefetchu"] = decodePrefetch;
  table["createpolicy"] = decodeCreatePolicy;
}

} // namespace kiln::sim
