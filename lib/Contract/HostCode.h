// Runs an entry without its kernels, to learn cheaply what it does with some
// sizes.

#ifndef KILN_LIB_CONTRACT_HOSTCODE_H
#define KILN_LIB_CONTRACT_HOSTCODE_H

#include "Subject.h"

namespace kiln::contract {

class HostCode {
public:
  explicit HostCode(const Subject &subject);

  /// Whether the entry's asserts hold.
  bool accepts(const Values &values) const;
  /// The integers that those asserts mention.
  std::vector<int64_t> constants() const;

  size_t countKernels() const { return tripwires.size(); }
  /// The numbers of the kernels that a call comes to.
  std::set<size_t> kernelsOf(const Values &values) const;

private:
  bool passes(mlir::func::FuncOp code, const Values &values) const;

  const Subject &subject;
  mlir::OwningOpRef<mlir::func::FuncOp> asserts;
  /// For each kernel, the host code with a failing assert in its place.
  std::vector<mlir::OwningOpRef<mlir::func::FuncOp>> tripwires;
};

} // namespace kiln::contract

#endif // KILN_LIB_CONTRACT_HOSTCODE_H
