// Outputs whose elements a contract lets come in any order.

#ifndef KILN_LIB_CONTRACT_ANYORDER_H
#define KILN_LIB_CONTRACT_ANYORDER_H

#include "Subject.h"

#include "kiln/Execution/Verifier.h"

namespace kiln::contract {

/// Sorts those outputs. The interpreter cannot say which error belongs to which
/// of their floats, so each gets a few steps.
void putInOrder(const Subject &subject, const execution::Verifier &verifier,
                llvm::MutableArrayRef<execution::Argument> arguments);

} // namespace kiln::contract

#endif // KILN_LIB_CONTRACT_ANYORDER_H
