// The instructions of four warps together: `wgmma` and `setmaxnreg`.
//
// The warps meet at each product, and the last to come computes it for all. Its
// reads of shared memory are recorded as ending only at the wait, and
// `PendingProducts` guards its registers until then.

#include "Instructions/Fragments.h"
#include "Instructions/Instructions.h"
#include "Instructions/SharedMatrix.h"

#include <charconv>
#include <span>

namespace kiln::sim {
namespace {

struct SharedOperand {
  Slot descriptor = zeroSlot;
  Type type = b32Type;
  bool transposed = false;

  SharedMatrix of(Warp &warp) const {
    return {warp.block, MatrixDescriptor::ofWgmma(warp.in(descriptor)[0]), type,
            transposed};
  }
};

Warpgroup &warpgroupOf(Warp &warp) {
  unsigned group = warp.index / warpsPerGroup;
  if (group >= warp.block.warpgroups.size())
    fail(FaultKind::IllegalInstruction, "the warp is not in a whole warpgroup");
  return warp.block.warpgroups[group];
}

struct WarpgroupProduct {
  Product product;
  /// A is in these registers or, if there are none, in shared memory.
  std::vector<Slot> fragments;
  SharedOperand a;
  SharedOperand b;
  Predicate addsC{zeroSlot};
  bool negates = false;

  void checkUniform(std::span<std::unique_ptr<Warp>> warps) const {
    uint64_t expected = warps[0]->in(b.descriptor)[0];
    for (const std::unique_ptr<Warp> &warp : warps)
      for (unsigned lane = 0; lane < warpSize; ++lane)
        if (warp->in(b.descriptor)[lane] != expected ||
            warp->in(a.descriptor)[lane] != warps[0]->in(a.descriptor)[0])
          fail(FaultKind::Hazard, "the threads of the warpgroup give different "
                                  "matrix descriptors");
  }

  void issue(Warp &last, Warpgroup &group) const {
    std::span<std::unique_ptr<Warp>> warps =
        std::span(last.block.warps)
            .subspan(last.index - last.index % warpsPerGroup, warpsPerGroup);
    checkUniform(warps);
    Access read = last.accessNow(Effect::Read, allLanes);
    read.agent = group.agent;
    read.time = ++group.issued;
    read.proxy = Proxy::Async;

    // Each warp reads all of B, so each must be ordered after its writes.
    Clock knownToAll = last.clocks.knownTo(allLanes);
    for (const std::unique_ptr<Warp> &warp : warps)
      knownToAll.intersect(warp->clocks.knownTo(allLanes));

    std::vector<float> right(size_t(product.depth) * product.columns);
    b.of(last).read(0, product.columns, read, knownToAll, right.data(), 1,
                    product.columns);
    if (negates)
      for (float &value : right)
        value = -value;
    for (const std::unique_ptr<Warp> &warp : warps) {
      std::vector<float> left(size_t(rowsPerWarp) * product.depth);
      if (fragments.empty())
        a.of(*warp).read(warp->index % warpsPerGroup * rowsPerWarp, rowsPerWarp,
                         read, warp->clocks.knownTo(allLanes), left.data(),
                         product.depth, 1);
      else
        left = gatherA(*warp, fragments, a.type);
      product.compute(*warp, left.data(), right.data(), warp->mask(addsC));
      warp->products.issue(last.instruction(), group.issued);
    }
  }

  void operator()(Warp &warp, LaneMask lanes) const {
    checkWholeWarp(lanes);
    Warpgroup &group = warpgroupOf(warp);
    if (group.arrived > 0 && group.product != &warp.instruction())
      fail(FaultKind::Hazard,
           "the warps of a warpgroup are at different "
           "WGMMAs\n  others are at ",
           group.product->where());
    group.product = &warp.instruction();
    if (++group.arrived == warpsPerGroup) {
      group.arrived = 0;
      issue(warp, group);
      return;
    }
    warp.suspend(
        lanes,
        {[&group, before = group.issued] { return group.issued != before; },
         [] { return std::string("the rest of the warpgroup"); }, nullptr});
  }
};

unsigned takeColumns(Statement &statement, unsigned depth) {
  std::string_view shape = statement.takePrefixed("m64n");
  unsigned columns = 0;
  if (!shape.empty())
    std::from_chars(shape.data() + 4, shape.data() + shape.size(), columns);
  if (columns == 0 || columns % 8 != 0 || columns > 256 ||
      shape != concat("m64n", columns, "k", depth))
    statement.error("the shape does not fit the type");
  return columns;
}

Action decodeProduct(Statement &statement) {
  WarpgroupProduct made;
  Product &product = made.product;
  product.sum = statement.takeType();
  made.a.type = statement.takeType();
  made.b.type = statement.takeType();
  Type operand = made.a.type;
  if (operand.bits != made.b.type.bits || operand.bits < 8 || operand.bits > 32)
    statement.error("this mix of types is not simulated");
  product.depth = depthBytes / operand.bytes();
  product.columns = takeColumns(statement, product.depth);
  product.saturates = statement.take("satfinite");

  bool inRegisters = statement.isVector(1);
  if (!inRegisters)
    made.a.descriptor = statement.in(1);
  made.b.descriptor = statement.in(2);
  made.addsC = statement.predicate(3);
  unsigned next = 4;
  if (operand.isFloat()) {
    made.negates = (statement.immediate(4) < 0) != (statement.immediate(5) < 0);
    next = 6;
  }
  if (operand.bits == 16) {
    made.a.transposed = !inRegisters && statement.immediate(next++) != 0;
    made.b.transposed = statement.immediate(next) != 0;
  }

  // From here on the registers read are those that the product keeps using.
  statement.instruction.reads.clear();
  statement.instruction.use = RegisterUse::Product;
  statement.symbols.kernel.hasWarpgroupProducts = true;
  product.d = statement.outs(0);
  product.c = statement.ins(0);
  statement.expectCount(product.d, product.columns * product.sum.bits / 64);
  if (product.sum.bits != 16 && product.sum.bits != 32)
    statement.error("this type of accumulator is not simulated");
  if (inRegisters) {
    made.fragments = statement.ins(1);
    statement.expectCount(made.fragments, 4);
  }
  return made;
}

Action decodeWgmma(Statement &statement) {
  statement.require(Capability::Wgmma);
  takeWholeWarp(statement);
  if (statement.take("fence"))
    return [](Warp &warp, LaneMask) { warp.products.fence(); };
  if (statement.take("commit_group"))
    return [](Warp &warp, LaneMask) { warp.products.commit(); };
  if (statement.takeOne({"mma_async", "wait_group"}) == 0)
    return decodeProduct(statement);
  size_t allowed = statement.immediate(0);
  return [=](Warp &warp, LaneMask lanes) {
    if (uint32_t ended = warp.products.wait(allowed))
      warp.clocks.acquire(lanes, Clock::after(warpgroupOf(warp).agent, ended));
  };
}

/// Registers pass through a pool of the block's, and taking them may block.
Action decodeSetMaxRegisters(Statement &statement) {
  statement.require(Capability::Setmaxnreg);
  takeWholeWarp(statement);
  statement.takeType();
  bool grows = statement.takeOne({"dec", "inc"}) == 1;
  int64_t count = statement.immediate(0);
  if (count < 24 || count > 256 || count % 8 != 0)
    statement.error("the count must be a multiple of 8 from 24 to 256");
  // Without a bound on registers, ptxas drops the instruction.
  const LaunchBounds &bounds = statement.symbols.kernel.bounds;
  if (!bounds.maxRegisters && !bounds.maxThreads && !bounds.requiredThreads)
    return doNothing();
  statement.symbols.kernel.setsRegisterCount = true;
  return [=](Warp &warp, LaneMask lanes) {
    warpgroupOf(warp);
    int64_t needed = count - warp.registerAllowance;
    if (grows ? needed < 0 : needed > 0)
      fail(FaultKind::IllegalInstruction, "the warp cannot ",
           grows ? "grow" : "shrink", " from ", warp.registerAllowance,
           " registers to ", count);
    auto isOver = [=, &warp] {
      if (needed > warp.block.spareRegisters)
        return false;
      warp.block.spareRegisters -= needed;
      warp.registerAllowance = count;
      return true;
    };
    auto describe = [=, &warp] {
      return concat(needed, " more registers a thread, of which the block has ",
                    warp.block.spareRegisters, " to spare");
    };
    warp.suspend(lanes, {isOver, describe, nullptr});
  };
}

} // namespace

void addWarpgroupInstructions(DecoderTable &table) {
  table["wgmma"] = decodeWgmma;
  table["setmaxnreg"] = decodeSetMaxRegisters;
}

} // namespace kiln::sim
