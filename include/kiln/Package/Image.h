// Compiles the kernels of each target to PTX and a cubin.

#ifndef KILN_PACKAGE_IMAGE_H
#define KILN_PACKAGE_IMAGE_H

#include "kiln/Dialect/Warp/IR/Warp.h"
#include "kiln/Package/SourceNames.h"
#include "kiln/Target/Architecture.h"

#include "mlir/IR/BuiltinOps.h"

#include <string>
#include <vector>

namespace kiln::package {

/// What ptxas reports of a kernel that it has just built. Sizes are in bytes.
struct Resources {
  int64_t registers = 0;
  int64_t stack = 0;
  int64_t staticShared = 0;
  int64_t spillStores = 0;
  int64_t spillLoads = 0;
};

/// What each thread has after `setmaxnreg`.
struct RoleRegisters {
  int64_t consumer = 0, producer = 0;
};

struct Kernel {
  /// The symbol in the cubin.
  std::string name;
  /// The function, with its location and its `warp.*` attributes. It lives as
  /// long as the module.
  mlir::LLVM::LLVMFuncOp function;
  /// Null for a hand-written kernel, whose launches choose their own shape.
  warp::LaunchAttr launch;
  /// The entry that launches it, and the variant tried next; each may be empty.
  std::string entry;
  std::string fallback;
  Resources resources;
  /// Set where the roles spill less with other shares than the plan's.
  std::optional<RoleRegisters> roleRegisters = {};
};

struct Image {
  target::Architecture architecture;
  std::string ptx;
  std::string cubin;
  std::vector<Kernel> kernels;
  /// The lines in which ptxas warns, or notes that it gave up speed.
  std::vector<std::string> complaints;
};

struct ImageOptions {
  /// When false, stops at PTX and leaves cubins and resources empty.
  bool assemble = true;
  /// Whether the cubin maps instructions to source lines. ptxas then also puts
  /// the PTX text in it.
  bool lineTables = true;
  /// Makes errors of ptxas's notes that it gave up speed, such as by
  /// serialising WGMMA. Setting KILN_FATAL_NOTES=1 does the same.
  bool fatalNotes = false;
  SourceNames sourceNames;
};

/// Takes a module at the stage `nvvm` or later, which it leaves as it is. The
/// targets are compiled in parallel. Errors and warnings go to the context's
/// diagnostic handler.
mlir::FailureOr<std::vector<Image>>
compileImages(mlir::ModuleOp program, const ImageOptions &options = {});

} // namespace kiln::package

#endif // KILN_PACKAGE_IMAGE_H
