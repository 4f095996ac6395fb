// What a library's line tables and its manifest call the source files.

#ifndef KILN_PACKAGE_SOURCENAMES_H
#define KILN_PACKAGE_SOURCENAMES_H

#include "mlir/IR/BuiltinOps.h"

#include <map>
#include <string>

namespace kiln::package {

class SourceNames {
public:
  /// Calls each file by the path with which it was read.
  SourceNames() = default;

  /// Names that are the same wherever the program and Kiln lie: a file of the
  /// kernel library is `kiln/kernels/NAME.kiln`, and the others start below
  /// the deepest folder that holds them all.
  static SourceNames portable(mlir::ModuleOp program);

  std::string nameOf(llvm::StringRef path) const;
  std::string pathOf(llvm::StringRef name) const;

private:
  std::map<std::string, std::string, std::less<>> namesByPath;
};

} // namespace kiln::package

#endif // KILN_PACKAGE_SOURCENAMES_H
