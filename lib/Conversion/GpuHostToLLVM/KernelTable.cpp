// Lists the kernels that host code names, for `prepare`.

#include "Lowering.h"

#include "kiln/Dialect/Fusion/IR/Attributes.h"
#include "kiln/Dialect/Warp/Analysis/Streamer.h"
#include "kiln/Runtime/Abi.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace kiln::host {

static warp::LaunchAttr planOf(Operation *kernel) {
  return kernel->getAttrOfType<warp::LaunchAttr>(warp::kLaunchAttr);
}

KernelTable::KernelTable(ModuleOp program) : images(imagesOf(program)) {
  SymbolTableCollection symbols;
  auto rowOf = [&](SymbolRefAttr name) -> Row & {
    Row &row = rows[name];
    // A gpu.binary has no symbols of its own, so it stands for its kernels.
    row.kernel = symbols.lookupSymbolIn(program, name.getRootReference());
    if (isa<gpu::GPUModuleOp>(row.kernel))
      row.kernel = symbols.lookupSymbolIn(program, name);
    return row;
  };
  walkHostCode<Operation *>(program, [&](Operation *op) {
    if (auto capacity = dyn_cast<CapacityOp>(op))
      rowOf(capacity.getKernel()).flags |= KILN_KERNEL_COUNTED;
    auto launch = dyn_cast<gpu::LaunchFuncOp>(op);
    if (!launch)
      return;
    Row &row = rowOf(launch.getKernel());
    warp::LaunchAttr plan = planOf(row.kernel);
    if (plan && plan.getDependent())
      row.flags |= KILN_KERNEL_DEPENDENT;
    if (row.kernel->hasAttr(warp::kEarlyAttr))
      row.flags |= KILN_KERNEL_EARLY;
    if (row.kernel->hasAttr(warp::kAwaitedAttr))
      row.flags |= KILN_KERNEL_AWAITED;
    if (row.kernel->hasAttr(fusion::kKernelAttr))
      row.flags |= KILN_KERNEL_FUSED;
    if (Value shared = launch.getDynamicSharedMemorySize();
        !plan && shared && !matchPattern(shared, m_Zero()))
      row.flags |= KILN_KERNEL_ANY_SHARED;
  });
}

int64_t KernelTable::indexOf(SymbolRefAttr name) const {
  return rows.find(name) - rows.begin();
}

Operation *KernelTable::lookup(SymbolRefAttr name) const {
  return rows.lookup(name).kernel;
}

int64_t KernelTable::imageIndexOf(StringRef name) const {
  const auto *image = llvm::find_if(
      images, [&](gpu::GPUModuleOp image) { return image.getName() == name; });
  return image == images.end() ? -1 : image - images.begin();
}

void KernelTable::emit(RuntimeSymbols &symbols, int64_t sideStreams) const {
  SmallVector<RuntimeSymbols::Word> words;
  for (const auto &[name, row] : rows) {
    warp::LaunchAttr plan = planOf(row.kernel);
    words.append({symbols.string(isa<gpu::BinaryOp>(row.kernel)
                                     ? name.getLeafReference().str()
                                     : binaryNameOf(row.kernel)),
                  imageIndexOf(name.getRootReference()),
                  plan ? plan.getThreads() : 0, plan ? plan.getShared() : 0,
                  plan ? plan.getCluster() : 1, row.flags});
  }
  symbols.table("kiln_the_program",
                {symbols.table("kiln_kernels", words),
                 static_cast<int64_t>(rows.size()), sideStreams},
                LLVM::Linkage::External);
}

} // namespace kiln::host
