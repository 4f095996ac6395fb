// Lowers launches and what they take.

#include "Lowering.h"

using namespace mlir;

namespace kiln::host {

namespace {

struct LaunchLowering : RuntimePattern<gpu::LaunchFuncOp> {
  using RuntimePattern::RuntimePattern;

  /// The array of pointers to the arguments, which the driver copies from.
  Value emitArguments(gpu::LaunchFuncOp op, OpAdaptor operands,
                      RuntimeBuilder &runtime, Rewriter &rewriter) const {
    auto kernel =
        dyn_cast<FunctionOpInterface>(kernels().lookup(op.getKernel()));
    bool isBare = kernel && takesBarePointers(kernel, op);
    SmallVector<Value> pointers;
    for (auto [index, original, converted] : llvm::enumerate(
             op.getKernelOperands(), operands.getKernelOperands())) {
      if (auto memref = dyn_cast<MemRefType>(original.getType());
          memref && isBare) {
        Value first = MemRefDescriptor(converted).bufferPtr(
            rewriter, op.getLoc(), *getTypeConverter(), memref);
        pointers.push_back(runtime.array(first.getType(), first));
        continue;
      }
      // Once a kernel is lowered, each part of a memref is an argument.
      size_t position =
          isa_and_present<LLVM::LLVMFuncOp>(kernel) ? pointers.size() : index;
      if (kernel && position < kernel.getNumArguments() &&
          kernel.getArgAttr(position, LLVM::LLVMDialect::getByValAttrName())) {
        pointers.push_back(runtime.pointer(converted));
        continue;
      }
      for (Value part : getTypeConverter()->promoteOperands(
               op.getLoc(), ValueRange(original), ValueRange(converted),
               rewriter))
        pointers.push_back(runtime.array(part.getType(), part));
    }
    return runtime.array(runtime.pointerType(), pointers);
  }

  SmallVector<Value> lower(gpu::LaunchFuncOp op, OpAdaptor operands,
                           RuntimeBuilder &runtime,
                           Rewriter &rewriter) const override {
    SmallVector<Value> shape = {
        operands.getGridSizeX(),    operands.getGridSizeY(),
        operands.getGridSizeZ(),    operands.getBlockSizeX(),
        operands.getBlockSizeY(),   operands.getBlockSizeZ(),
        operands.getClusterSizeX(), operands.getClusterSizeY(),
        operands.getClusterSizeZ(), operands.getDynamicSharedMemorySize()};
    for (Value &extent : shape)
      extent = extent ? runtime.word(extent) : runtime.word(0);
    Value stream = beginOnStream(runtime, operands.getAsyncDependencies(),
                                 operands.getAsyncObject());
    runtime.attempt("kiln_launch",
                    {runtime.word(kernels().indexOf(op.getKernel())), stream,
                     runtime.array(runtime.wordType(), shape),
                     emitArguments(op, operands, runtime, rewriter)});
    return endOnStream(runtime, op, stream);
  }
};

struct TensorMapLowering : RuntimePattern<TensorMapOp> {
  using RuntimePattern::RuntimePattern;
  SmallVector<Value> lower(TensorMapOp op, OpAdaptor operands,
                           RuntimeBuilder &runtime,
                           Rewriter &rewriter) const override {
    SmallVector<Value> extents;
    for (int64_t extent : op.getBox())
      extents.push_back(runtime.word(extent));
    if (auto tail = static_cast<int64_t>(op.getTail()); tail >= 0) {
      ImplicitLocOpBuilder b(op.getLoc(), rewriter);
      Value one = runtime.word(1);
      Value last = LLVM::SubOp::create(b, operands.getDimensions()[tail], one);
      extents[tail] = LLVM::AddOp::create(
          b, LLVM::URemOp::create(b, last, extents[tail]), one);
    }
    llvm::append_range(extents, operands.getDimensions());
    llvm::append_range(extents, operands.getStrides());
    int64_t precision = 0;
    if (std::optional<Type> element = op.getElement())
      precision = cast<FloatType>(*element).getFPMantissaWidth();
    Value map = runtime.allocate(runtime.wordType(), 16, /*alignment=*/128);
    runtime.attempt("kiln_tensor_map",
                    {map, runtime.pointer(operands.getAddress()),
                     runtime.word(op.getBoxAttr().size()),
                     runtime.word(op.getBitsAttr().getInt()),
                     runtime.word(precision),
                     runtime.word(op.getSwizzleAttr().getInt()),
                     runtime.array(runtime.wordType(), extents)});
    return {map};
  }
};

struct UnpackLowering : RuntimePattern<UnpackOp> {
  using RuntimePattern::RuntimePattern;
  SmallVector<Value> lower(UnpackOp op, OpAdaptor operands,
                           RuntimeBuilder &runtime, Rewriter &) const override {
    // The results are the first words of the tensor's record.
    SmallVector<Value> parts;
    for (auto [index, type] : llvm::enumerate(op.getResultTypes()))
      parts.push_back(runtime.load(type, operands.getTensor(), index));
    return parts;
  }
};

struct IsLoadedLowering : RuntimePattern<IsLoadedOp> {
  using RuntimePattern::RuntimePattern;
  SmallVector<Value> lower(IsLoadedOp op, OpAdaptor, RuntimeBuilder &runtime,
                           Rewriter &rewriter) const override {
    Value loaded = runtime.call("kiln_loaded_image", runtime.wordType());
    return {LLVM::ICmpOp::create(
        rewriter, op.getLoc(), LLVM::ICmpPredicate::eq, loaded,
        runtime.word(kernels().imageIndexOf(op.getImage())))};
  }
};

struct MultiprocessorsLowering : RuntimePattern<tile::MultiprocessorsOp> {
  using RuntimePattern::RuntimePattern;
  SmallVector<Value> lower(tile::MultiprocessorsOp, OpAdaptor,
                           RuntimeBuilder &runtime, Rewriter &) const override {
    return {runtime.call("kiln_multiprocessors", runtime.wordType(), {})};
  }
};

struct PreferredTilingLowering : RuntimePattern<PreferredTilingOp> {
  using RuntimePattern::RuntimePattern;
  SmallVector<Value> lower(PreferredTilingOp, OpAdaptor,
                           RuntimeBuilder &runtime, Rewriter &) const override {
    return {runtime.call("kiln_preferred_tiling", runtime.wordType(), {})};
  }
};

struct CapacityLowering : RuntimePattern<CapacityOp> {
  using RuntimePattern::RuntimePattern;
  SmallVector<Value> lower(CapacityOp op, OpAdaptor, RuntimeBuilder &runtime,
                           Rewriter &) const override {
    return {runtime.call("kiln_capacity", runtime.wordType(),
                         runtime.word(kernels().indexOf(op.getKernel())))};
  }
};

/// The count of the words that name a choice, and the words.
SmallVector<Value> emitKey(RuntimeBuilder &runtime, int64_t kernel,
                           ValueRange keys) {
  SmallVector<Value> words = {runtime.word(kernel)};
  llvm::append_range(words, keys);
  return {runtime.word(std::ssize(words)),
          runtime.array(runtime.wordType(), words)};
}

struct RecallLowering : RuntimePattern<RecallOp> {
  using RuntimePattern::RuntimePattern;
  SmallVector<Value> lower(RecallOp op, OpAdaptor operands,
                           RuntimeBuilder &runtime, Rewriter &) const override {
    return {runtime.call("kiln_recall", runtime.wordType(),
                         emitKey(runtime, kernels().indexOf(op.getKernel()),
                                 operands.getKeys()))};
  }
};

struct RememberLowering : RuntimePattern<RememberOp> {
  using RuntimePattern::RuntimePattern;
  SmallVector<Value> lower(RememberOp op, OpAdaptor operands,
                           RuntimeBuilder &runtime, Rewriter &) const override {
    SmallVector<Value> arguments =
        emitKey(runtime, kernels().indexOf(op.getKernel()), operands.getKeys());
    arguments.push_back(operands.getChoice());
    runtime.call("kiln_remember", {}, arguments);
    return {};
  }
};

} // namespace

void populateLaunchPatterns(const LLVMTypeConverter &converter,
                            PatternContext shared,
                            RewritePatternSet &patterns) {
  patterns
      .add<CapacityLowering, MultiprocessorsLowering, PreferredTilingLowering,
           RecallLowering, RememberLowering, IsLoadedLowering, LaunchLowering,
           TensorMapLowering, UnpackLowering>(converter, shared);
}

} // namespace kiln::host
