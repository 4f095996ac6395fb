// Finds the loads that can run ahead of earlier kernels, and their producer.

#include "kiln/Dialect/Warp/Analysis/Streamer.h"

#include "kiln/Dialect/Tile/IR/DebugOps.h"
#include "kiln/Dialect/Warp/Analysis/Accesses.h"
#include "kiln/Dialect/Warp/Analysis/Accumulators.h"
#include "kiln/Dialect/Warp/Analysis/Channels.h"
#include "kiln/Dialect/Warp/Analysis/Decision.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Matmuls.h"
#include "kiln/Support/Text.h"

using namespace mlir;

namespace kiln::warp {

/// The same without what `op` holds.
static bool isItselfSteady(Operation *op) {
  if (auto access = dyn_cast<tile::AccessOpInterface>(op))
    return isa<tile::LoadOp, CopyOp>(op) &&
           viewOf(access)->hasAttr(kSteadyAttr);
  return !isa<SendOp, ReceiveOp, tile::PrintOp>(op);
}

bool isSteady(Operation *op) {
  return llvm::all_of(collect<Operation *>(op), isItselfSteady);
}

/// A wider matmul waits for the tensor cores, and not for its weights. A kernel
/// with tensor memory must wait for the one before it to release that.
static bool isThin(DotOp dot) {
  constexpr int64_t kMostRows = 64;
  ArrayRef<int64_t> shape = dot.getType().getShape();
  return std::min(shape[0], shape[1]) <= kMostRows &&
         !dot.getDeclaration().usesTensorMemory() &&
         goesStraightRound(dot, dot);
}

bool suitsStreamer(tile::LoadOp load) {
  auto kernel = load->getParentOfType<gpu::GPUFuncOp>();
  if (!isSteady(load) || !llvm::all_of(collect<DotOp>(kernel), isThin) ||
      llvm::any_of(collect<tile::ParallelOp>(kernel),
                   [](tile::ParallelOp loop) { return loop.getCluster(); }))
    return false;
  Slice inputs(kernel.getBody());
  inputs.addInputsOf(load);
  return llvm::all_of(inputs.getOps(), isItselfSteady);
}

bool hasSteadyRing(gpu::GPUFuncOp kernel) {
  return llvm::any_of(kernel.getOps<RingOp>(),
                      [](RingOp ring) { return ring->hasAttr(kSteadyAttr); });
}

/// The first producer that fills only steady rings, and needs nothing else that
/// earlier kernels write, or 0.
static int64_t findStreamer(gpu::GPUFuncOp kernel, RolesOp roles) {
  SmallVector<bool> isHeldBack(roles.getWarps().size());
  for (auto ring : kernel.getOps<RingOp>())
    isHeldBack[ring.getFiller()] |= !ring->hasAttr(kSteadyAttr);
  for (Operation *op : collect<Operation *>(kernel)) {
    if (isItselfSteady(op))
      continue;
    // Every role runs what stands outside the roles.
    if (!roles->isAncestor(op))
      return 0;
    for (Region &role : roles.getRoles())
      isHeldBack[role.getRegionNumber()] |=
          role.isAncestor(op->getParentRegion());
  }
  const auto *role = llvm::find(llvm::drop_begin(isHeldBack), false);
  return role == isHeldBack.end() ? 0 : role - isHeldBack.begin();
}

bool needsEarlierKernels(Operation &op) {
  return isa<gpu::ReturnOp>(op) ||
         (!isa<scf::IfOp>(op) && !op.hasAttr(kTilesAttr) && !isSteady(&op));
}

static SmallVector<tile::AccessOpInterface> findLoadsBeforeWait(Block &block) {
  SmallVector<tile::AccessOpInterface> loads;
  for (Operation &op : block) {
    if (needsEarlierKernels(op))
      break;
    if (auto access = dyn_cast<tile::AccessOpInterface>(op))
      loads.push_back(access);
    for (Region &region : op.getRegions())
      for (Block &inner : region)
        loads.append(findLoadsBeforeWait(inner));
  }
  return loads;
}

void markEarlyLoads(gpu::GPUFuncOp kernel) {
  Builder b(kernel);
  SmallVector<tile::AccessOpInterface> early;
  auto roles = kernel.getOps<RolesOp>();
  if (roles.empty()) {
    if (collectTensorDots(kernel).empty())
      early = findLoadsBeforeWait(kernel.front());
  } else if (int64_t role = findStreamer(kernel, *roles.begin())) {
    (*roles.begin()).getRoles()[role].walk([&](CopyOp copy) {
      early.emplace_back(copy);
    });
    if (!early.empty())
      kernel->setAttr(kStreamerAttr, b.getI64IntegerAttr(role));
  }
  if (early.empty())
    return;
  kernel->setAttr(kEarlyAttr, b.getUnitAttr());
  std::vector<std::string> names;
  for (tile::AccessOpInterface access : early)
    if (std::string name =
            inQuotes(viewOf(access).getName().value_or("a tensor"));
        !llvm::is_contained(names, name))
      names.push_back(name);
  Decision(kernel, "early")
      .choose("loads " + listOf(names, "and") +
              " while the kernel ahead still runs");
}

int64_t streamerOf(Operation *kernel) {
  auto role = kernel->getAttrOfType<IntegerAttr>(kStreamerAttr);
  return role ? role.getInt() : 0;
}

} // namespace kiln::warp
