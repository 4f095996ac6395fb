// Plans a kernel by itself.

#include "Trial.h"

#include "kiln/Dialect/Warp/Transforms/Passes.h"

#include "mlir/Pass/PassManager.h"
#include "llvm/Support/Threading.h"

using namespace mlir;

namespace kiln::warp {

Trial::Trial(OwningOpRef<gpu::GPUFuncOp> given, gpu::GPUModuleOp image)
    : module(image.cloneWithoutRegions()), kernel(given.release()) {
  module->getBodyRegion().emplaceBlock().push_back(kernel);
  // Other targets are being planned on other threads.
  uint64_t thread = llvm::get_threadid();
  ScopedDiagnosticHandler quiet(image.getContext(), [&](Diagnostic &each) {
    bool isOwn = llvm::get_threadid() == thread;
    if (isOwn && error.empty() &&
        each.getSeverity() == DiagnosticSeverity::Error)
      error = each.str();
    return success(isOwn);
  });
  auto pm = PassManager::on<gpu::GPUModuleOp>(image.getContext());
  pm.enableVerifier(false);
  buildPlanPipeline(pm);
  if (failed(pm.run(*module)))
    kernel = nullptr;
}

} // namespace kiln::warp
