// Emits the C functions of an entry, which only pass their arguments on.

#include "Lowering.h"

#include "kiln/Runtime/Abi.h"

using namespace mlir;

namespace kiln::host {

LLVM::LLVMFuncOp addExport(OpBuilder &builder, Operation *before,
                           const Twine &name, Type result,
                           ArrayRef<Type> arguments) {
  builder.setInsertionPoint(before);
  auto function = LLVM::LLVMFuncOp::create(
      builder, before->getLoc(), (KILN_EXPORT_PREFIX + name).str(),
      LLVM::LLVMFunctionType::get(result, arguments));
  builder.setInsertionPointToStart(function.addEntryBlock(builder));
  return function;
}

void exportEntry(RuntimeSymbols &symbols, func::FuncOp entry,
                 const Export &description, FlatSymbolRefAttr table) {
  OpBuilder builder(entry);
  Location location = entry.getLoc();
  RuntimeBuilder runtime(symbols, builder, location);
  Type pointer = runtime.pointerType(), word = runtime.wordType();

  auto addCall = [&](bool dlpack, bool packed) {
    SmallVector<Type> types = {pointer, pointer};
    for (auto [parameter, type] :
         llvm::zip(description.parameters, entry.getArgumentTypes()))
      if (!packed && !(dlpack && parameter.inferred))
        types.push_back(parameter.isTensor() ? pointer : type);
    types.append(packed ? 2 : 1, pointer);
    types.push_back(word);
    ValueRange given = addExport(builder, entry,
                                 description.name + (dlpack ? "_dl" : "") +
                                     (packed ? "_packed" : ""),
                                 runtime.statusType(), types)
                           .getArguments();
    ValueRange own = given.drop_front(2).drop_back(2);
    Value values = packed ? own.front() : runtime.array(word, own);
    Value status = runtime.call(
        "kiln_invoke", runtime.statusType(),
        {runtime.addressOf(table), runtime.word(dlpack ? 1 : 0), given[0],
         given[1], values, given[given.size() - 2], given.back()});
    LLVM::ReturnOp::create(builder, location, status);
  };
  auto addWorkspace = [&](bool packed) {
    SmallVector<Type> types(packed ? 1 : tile::sizesOf(entry).size(),
                            packed ? pointer : word);
    ValueRange given =
        addExport(builder, entry,
                  description.name + "_workspace" + (packed ? "_packed" : ""),
                  word, types)
            .getArguments();
    Value sizes = packed ? given.front() : runtime.array(word, given);
    LLVM::ReturnOp::create(builder, location,
                           runtime.call("kiln_workspace", word,
                                        {runtime.addressOf(table), sizes}));
  };
  for (bool packed : {false, true}) {
    addCall(/*dlpack=*/false, packed);
    addCall(/*dlpack=*/true, packed);
    addWorkspace(packed);
  }
}

} // namespace kiln::host
