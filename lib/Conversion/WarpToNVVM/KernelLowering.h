// The state of lowering one kernel, and the rule for each op.

#ifndef KILN_LIB_CONVERSION_WARPTONVVM_KERNELLOWERING_H
#define KILN_LIB_CONVERSION_WARPTONVVM_KERNELLOWERING_H

#include "CodeBuilder.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"

#include <deque>

namespace kiln::device {

using layout::Coordinates;
using layout::Digit;
using layout::Layout;
using warp::layoutOf;

/// A place in a tile that is known only at run time: an `i32` for each axis.
using Position = llvm::SmallVector<mlir::Value, 4>;

class TensorMemory;

/// Writes a new function op by op, keeping the registers of each old value. A
/// buffer's register is its offset in shared memory.
class KernelLowering {
public:
  KernelLowering(mlir::gpu::GPUFuncOp kernel,
                 const target::Architecture &target,
                 mlir::LLVM::LLVMFuncOp function, mlir::LLVM::GlobalOp shared);

  /// For a kernel that is inlined where `fused` stands. Its shared memory
  /// begins at `base`, and it takes the first of `inputs`.
  KernelLowering(const KernelLowering &fused, mlir::gpu::GPUFuncOp phase,
                 const Registers &inputs, int64_t base);

  /// Lowers the ops of `block`, and gives the registers that it yields.
  Registers lowerBlock(mlir::Block &block);
  /// Reports an op that has no rule.
  void reject(mlir::Operation *op);
  bool hasFailed() const { return failed; }

  Registers get(mlir::Value value) const { return registers.lookup(value); }
  Registers getAll(mlir::ValueRange values) const;
  mlir::Value scalar(mlir::Value value) const { return get(value).front(); }
  /// The register of `tile` with this offset.
  mlir::Value at(mlir::Value tile, llvm::ArrayRef<int64_t> offset) const;
  void set(mlir::Value value, Registers held) {
    registers[value] = std::move(held);
  }
  /// Deals `held` out to `values`, in order.
  void setAll(mlir::ValueRange values, mlir::ValueRange held);

  /// Reads the thread's number anew, for the rest of the block, so that LLVM
  /// does not hoist what follows from it and keep that in registers.
  void forgetThread();

  /// Lowers the code of a producer with this many warps, in a branch that only
  /// they take. Its threads and warps are numbered from 0.
  void lowerProducer(mlir::Block &block, int64_t producerWarps);
  /// The same for one thread of the warp that is in the branch.
  void asSingleThread(llvm::function_ref<void()> body);
  bool isSingleThread() const { return roleThreads == 1; }
  /// Runs `body` in one thread of the producer.
  void asLeader(llvm::function_ref<void()> body);

  /// Holds back one asynchronous copy, at the latest until its commit. A burst
  /// of them would block the warp, so a matmul issues them between its steps.
  void deferCopy(std::function<void()> issue);
  /// Issues one of so many equal shares of the copies that are held back.
  void issueCopies(int64_t shares = 1);
  bool hasDeferredCopies() const { return !deferredCopies.empty(); }

  /// Adds what `number` stands for in `digits` to `position`.
  void addDigits(Position &position, llvm::ArrayRef<Digit> digits,
                 mlir::Value number);
  /// Where this thread's, or this warp's, register 0 is.
  Position threadPosition(const Layout &layout);
  Position warpPosition(const Layout &layout);
  /// Whether this thread is the first of those that hold the same elements.
  mlir::Value isOwner(const Layout &layout);
  /// Whether a register lies within `shape`, and not in the overhang.
  mlir::Value isInside(const Layout &layout, llvm::ArrayRef<int64_t> shape,
                       const Position &position,
                       llvm::ArrayRef<int64_t> offset);

  /// Waits for all warps that hold tiles.
  void barrier();
  void namedBarrier(mlir::Value number, int64_t threads);
  void syncWarp();
  /// Orders this thread's accesses to shared memory with those of TMA and
  /// WGMMA.
  void fenceProxy();
  /// True in one lane of a converged warp.
  mlir::Value elect();
  mlir::Value shuffleXor(mlir::Value value, int64_t mask);
  /// The `word` of another lane of the warp.
  mlir::Value shuffleFrom(mlir::Value word, mlir::Value source);

  mlir::Value sharedPointer(mlir::Value offset) {
    return b.advance(shared, offset);
  }
  /// The same place as a 32-bit address, for descriptors and inline PTX.
  mlir::Value sharedAddress(mlir::Value offset);

  /// A slot that LLVM turns into a register.
  mlir::Value createVariable(mlir::Type type);
  /// Such a slot for an integer that is zero when the kernel begins.
  mlir::Value createCounter(mlir::Type type);

  bool has(target::Capability capability) const {
    return target.has(capability);
  }
  const target::Architecture &getTarget() const { return target; }
  bool usesWgmma() const { return hasWgmma; }

  CodeBuilder b;
  mlir::gpu::GPUFuncOp kernel;
  warp::LaunchAttr launch;
  int64_t warps;
  mlir::Value thread, lane, warp;
  /// What the WGMMAs since the last full wait read from registers.
  Registers operandsInUse;
  /// Null unless some matmul accumulates there.
  TensorMemory *tensorMemory = nullptr;
  /// Whether the kernel is a phase of a fused one.
  bool isPhase = false;
  /// If set, it emits the wait for the earlier kernel or phase, just before the
  /// first op on each path that needs that. A path may wait more than once.
  std::function<void()> awaitEarlier;
  /// If set, it sees each op first, and gives whether it has lowered that.
  std::function<bool(mlir::Operation *)> takeOver;

private:
  void studyKernel();
  void lowerOp(mlir::Operation *op);

  const target::Architecture &target;
  mlir::Block &entry;
  mlir::Value shared;
  llvm::DenseMap<mlir::Value, Registers> registers;
  std::deque<std::pair<mlir::Location, std::function<void()>>> deferredCopies;
  /// The threads of the producer that is being lowered, or 0.
  int64_t roleThreads = 0;
  bool hasWgmma = false;
  bool hasUniformWarp = false;
  bool isShortOfRegisters = false;
  bool failed = false;
};

/// The register types of these values, in order.
llvm::SmallVector<mlir::Type> registerTypes(mlir::ValueRange values);

// ControlFlow.cpp
void lower(KernelLowering &k, mlir::scf::ForOp op);
void lower(KernelLowering &k, mlir::scf::IfOp op);
void lower(KernelLowering &k, mlir::scf::WhileOp op);
void lower(KernelLowering &k, warp::RolesOp op);
void lowerConsumers(KernelLowering &k, warp::RolesOp op);
void lower(KernelLowering &k, warp::TakeTurnOp op);
void lower(KernelLowering &k, warp::PassTurnOp op);
void lower(KernelLowering &k, mlir::gpu::ReturnOp op);
/// Waits for the kernel ahead in the stream, and lets the one behind start.
void followEarlierKernel(KernelLowering &k);

// Lanewise.cpp
void lowerLanewise(KernelLowering &k, mlir::Operation *op);
/// Whether `value` is a tile of `i64` whose lanes are known to fit an `i32`.
bool fitsWord(mlir::Value value);
Registers lowWordsOf(KernelLowering &k, mlir::Value tile);
void lower(KernelLowering &k, mlir::arith::ConstantOp op);
void lower(KernelLowering &k, tile::CountOp op);
void lower(KernelLowering &k, tile::LengthOp op);

// LongChains.cpp
using Chain = llvm::SmallVector<mlir::Operation *, 0>;
/// The runs of elementwise ops that should become loops, by their last ops.
llvm::DenseMap<mlir::Operation *, Chain> findLongChains(mlir::Block &block);
void lowerLongChain(KernelLowering &k, const Chain &chain);

// Conversions.cpp
void lower(KernelLowering &k, tile::ConvertOp op);
/// The same from the input's registers alone, however many they are.
void lowerPlainly(KernelLowering &k, tile::ConvertOp op);
/// Tiles of 16-bit floats, as `scaled` decodes them, multiply in pairs.
void lower(KernelLowering &k, mlir::arith::MulFOp op);
/// An element type with the signedness that values lack.
struct Number {
  mlir::Type type;
  bool isUnsigned = false;
};
Registers convert(KernelLowering &k, Registers values, Number from, Number to);

// Shapes.cpp
void lower(KernelLowering &k, tile::IotaOp op);
void lower(KernelLowering &k, tile::SplatOp op);
void lower(KernelLowering &k, tile::BroadcastOp op);
void lower(KernelLowering &k, tile::ReshapeOp op);
void lower(KernelLowering &k, tile::TransposeOp op);
void lower(KernelLowering &k, tile::SliceOp op);
void lower(KernelLowering &k, tile::StackOp op);
/// Zeroes the registers in the overhang of `shape`.
Registers clearOverhang(KernelLowering &k, Registers values,
                        const Layout &layout, llvm::ArrayRef<int64_t> shape);

// Masks.cpp
void lower(KernelLowering &k, tile::MaskOp op);

// Relayout.cpp
void lower(KernelLowering &k, warp::RelayoutOp op);
/// Moves a tile through the scratch area, from its owners to all who hold it.
Registers passThroughScratch(KernelLowering &k, const Registers &values,
                             mlir::RankedTensorType from,
                             mlir::RankedTensorType to);

// Reductions.cpp, Scans.cpp
void lower(KernelLowering &k, tile::ReduceOp op);
void lower(KernelLowering &k, warp::PartialReduceOp op);
void lower(KernelLowering &k, tile::ScanOp op);

// Sorts.cpp, Tables.cpp
void lower(KernelLowering &k, tile::SortOp op);
void lower(KernelLowering &k, tile::GatherOp op);
void lower(KernelLowering &k, tile::HistogramOp op);

// GlobalAccess.cpp, Atomics.cpp, StagedStore.cpp
void lower(KernelLowering &k, tile::LoadOp op);
void lower(KernelLowering &k, tile::StoreOp op);
void lower(KernelLowering &k, tile::AtomicOp op);
void lower(KernelLowering &k, tile::ExchangeOp op);
void lower(KernelLowering &k, warp::StoreOp op);

// SharedAccess.cpp
void lower(KernelLowering &k, warp::ReadOp op);
void lower(KernelLowering &k, warp::ShareOp op);
void lower(KernelLowering &k, warp::ClearTailOp op);

// Channels.cpp
void lower(KernelLowering &k, warp::RingOp op);
/// The two parts of that. A fused kernel makes cursors for each run of a phase.
void createCursors(KernelLowering &k, warp::RingOp op);
void initializeBarriers(KernelLowering &k, warp::RingOp op);
/// Where a role that is done with the ring for now stands in it, in one word.
mlir::Value findPlace(KernelLowering &k, warp::RingOp op, size_t role);
void moveCursors(KernelLowering &k, warp::RingOp op, mlir::Value place);
void lower(KernelLowering &k, warp::AcquireOp op);
void lower(KernelLowering &k, warp::CopyOp op);
void lower(KernelLowering &k, warp::CommitOp op);
void lower(KernelLowering &k, warp::DrainOp op);
void lower(KernelLowering &k, warp::WaitOp op);
void lower(KernelLowering &k, warp::ReleaseOp op);
void lower(KernelLowering &k, warp::SendOp op);
void lower(KernelLowering &k, warp::ReceiveOp op);

// Parts.cpp
void lower(KernelLowering &k, warp::PartOp op);
void lower(KernelLowering &k, warp::PartsOp op);
void lower(KernelLowering &k, warp::ReducePartsOp op);
/// Prepares the inboxes, if there are any, at the start of the kernel.
void openInboxes(KernelLowering &k);

// Matmuls.cpp, Wgmma.cpp
void lower(KernelLowering &k, warp::DotOp op);
void lowerWgmma(KernelLowering &k, warp::DotOp op);
void lower(KernelLowering &k, warp::DotWaitOp op);
/// An operand's type as PTX spells it, such as "bf16" or "u8".
llvm::StringRef operandTypeName(warp::DotOp op, unsigned side);
/// The words of one instruction's operand, from registers in `layout`, at the
/// given row (for `side` 0) or column, and K.
Registers fragmentWords(CodeBuilder &b, const Registers &values,
                        const Layout &layout, unsigned side, int64_t outer,
                        int64_t depth);
/// A register operand, zero from its K on.
Registers registerOperand(KernelLowering &k, warp::DotOp op, unsigned side);

} // namespace kiln::device

#endif // KILN_LIB_CONVERSION_WARPTONVVM_KERNELLOWERING_H
