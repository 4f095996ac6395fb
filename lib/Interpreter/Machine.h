// The interpreter's state, shared by the files that give the ops their meaning.

#ifndef KILN_LIB_INTERPRETER_MACHINE_H
#define KILN_LIB_INTERPRETER_MACHINE_H

#include "Deviations.h"
#include "NanTracer.h"
#include "Races.h"
#include "Tolerances.h"

#include "kiln/Dialect/Tile/IR/Tile.h"
#include "kiln/Interpreter/Interpreter.h"

#include "llvm/ADT/MapVector.h"

#include <deque>

namespace kiln::interpreter {

/// A tensor while a program runs.
struct Memory {
  HostTensor *tensor;
  std::string name;
  /// Whether some op of the entry writes it.
  bool isWritten = false;
  /// Whether a device may have written anything anywhere in it.
  bool isInDoubt = false;
  /// As for an `Argument`.
  bool isFinal = false;
  History history = {};
  /// Null until an element has some.
  ZeroedArray<Deviations> deviations = {};
};

/// The elements of a memory that a view has.
struct View {
  /// The number in `root` of the element at `position`.
  int64_t indexOf(llvm::ArrayRef<int64_t> position,
                  const HostTensor &root) const;

  /// Offsets and strides count the padding of rows of four-bit elements too.
  int64_t offset = 0;
  llvm::SmallVector<int64_t> shape, strides;
};

/// What an SSA value holds: lanes in row-major order, or a tensor. A signless
/// integer is kept as a signed one.
struct Slot {
  llvm::SmallVector<Number, 1> lanes;
  /// Of both, one for each lane, or none where all are zero.
  llvm::SmallVector<double, 0> tolerances;
  std::vector<Deviations> deviations;
  Element element = Element::I64;
  Memory *memory = nullptr;
  /// Null for a tensor that is the whole of its memory.
  std::shared_ptr<const View> view = {};

  double tolerance(size_t lane) const {
    return tolerances.empty() ? 0 : tolerances[lane];
  }
  void setTolerance(size_t lane, double value) {
    if (value == 0 && tolerances.empty())
      return;
    tolerances.resize(lanes.size());
    tolerances[lane] = std::isnan(value) ? kUnknown : value;
  }
  Deviations deviation(size_t lane) const {
    return deviations.empty() ? Deviations{} : deviations[lane];
  }
  /// The part of a lane's tolerance that lies within `kLikelyReach`.
  double likelyError(size_t lane) const {
    double most = tolerance(lane);
    return deviations.empty() || most == 0 || most == kUnknown
               ? most
               : std::fmin(most, kLikelyReach * deviations[lane].size());
  }
  void setDeviation(size_t lane, const Deviations &value) {
    deviations.resize(lanes.size());
    deviations[lane] = value;
  }
  void copyLane(size_t lane, const Slot &from, size_t source) {
    lanes[lane] = from.lanes[source];
    setTolerance(lane, from.tolerance(source));
    if (!from.deviations.empty() || !deviations.empty())
      setDeviation(lane, from.deviation(source));
  }
};

/// How an access went outside its tensor: the first time, and how often.
struct Stray {
  std::string description;
  int64_t count = 0;
};

class Machine;
using Handler = mlir::LogicalResult (*)(Machine &, mlir::Operation *);

class Handlers {
public:
  /// `run` is a lambda with no state, from `(Machine &, Op)` to nothing or to a
  /// `LogicalResult`.
  template <typename Op, typename Run>
  void add(Run run) {
    table[mlir::TypeID::get<Op>()] = [](Machine &machine, mlir::Operation *op) {
      if constexpr (std::is_void_v<decltype(Run()(machine, Op()))>) {
        Run()(machine, llvm::cast<Op>(op));
        return mlir::success();
      } else {
        return Run()(machine, llvm::cast<Op>(op));
      }
    };
  }
  Handler find(mlir::Operation *op) const {
    return table.lookup(op->getName().getTypeID());
  }

private:
  llvm::DenseMap<mlir::TypeID, Handler> table;
};

// Each is in the file of its name.
void addAccesses(Handlers &handlers);
void addControl(Handlers &handlers);
void addDebugging(Handlers &handlers);
void addFloats(Handlers &handlers);
void addComparisons(Handlers &handlers);
void addIndexing(Handlers &handlers);
void addIntegers(Handlers &handlers);
void addLanes(Handlers &handlers);
void addSums(Handlers &handlers);
void addViews(Handlers &handlers);

class Machine {
public:
  explicit Machine(const Options &options);
  mlir::LogicalResult run(mlir::func::FuncOp entry,
                          llvm::MutableArrayRef<Argument> arguments);
  /// Hands the scratch tensors to the recording, once the run is over.
  void saveScratch();
  /// Runs all but the terminator.
  mlir::LogicalResult run(mlir::Block &block);

  Slot &operator[](mlir::Value value) { return slots.find(value)->second; }
  int64_t integer(mlir::Value scalar) {
    return (*this)[scalar].lanes[0].integer;
  }
  /// The slot of an op's result, with its number of lanes and no tolerances.
  Slot &result(mlir::Operation *op);

  /// The result of arithmetic in `element`.
  double round(double value, Element element) const {
    if (element != Element::F32)
      return value;
    auto narrow = static_cast<float>(value);
    return options.float64 && !std::isinf(narrow) ? value : narrow;
  }
  Memory &addMemory(HostTensor &tensor, llvm::StringRef name,
                    mlir::Value value);
  /// Gives up on what `op` computes and writes: a device may take another path.
  void doubt(mlir::Operation *op);
  /// Whether a lane, whose value and tolerance are set, needs deviations.
  bool deviates(const Slot &slot, size_t lane) const {
    return options.deviations && slot.tolerance(lane) != 0 &&
           slot.tolerance(lane) != kUnknown && isFloat(slot.element);
  }
  /// Gives such a lane its deviations, and narrows its tolerance by them.
  void deviate(Slot &slot, size_t lane, Deviations deviations) {
    slot.tolerances[lane] = reconcile(deviations, slot.lanes[lane].real,
                                      slot.tolerances[lane], noise);
    slot.setDeviation(lane, deviations);
  }
  /// Lets a device be off by `bound` more in a finished lane.
  void addError(Slot &slot, size_t lane, double bound) {
    slot.setTolerance(lane, slot.tolerance(lane) + bound);
    if (deviates(slot, lane))
      deviate(slot, lane,
              slot.deviation(lane) +
                  noise.biased(slot.lanes[lane].real, bound));
  }

  const Options options;
  Races races;
  Noise noise;
  /// Whether this is the pass over host code that only checks the asserts.
  bool isChecking = false;
  /// The accesses that went outside their tensors.
  llvm::MapVector<mlir::Operation *, Stray> strays;
  std::deque<HostTensor> scratch;
  /// Whether the kernel that is running has left out an iteration.
  bool isSampled = false;
  /// The kernels that have run.
  llvm::DenseSet<mlir::Operation *> finished;
  /// Whether the iteration that is running has read what was left out.
  bool hasReadSkipped = false;
  /// The kernels that this pass over host code has reached, and how many of
  /// them the run leaves out for the sake of final tensors.
  int64_t kernelsReached = 0, kernelsBeforeStart = 0;

private:
  mlir::LogicalResult prepare(mlir::func::FuncOp entry);

  Handlers handlers;
  NanTracer nans{*this};
  llvm::DenseMap<mlir::Value, Slot> slots;
  std::deque<Memory> memories;
};

// In Views.cpp.

/// Visits the number, in its memory, of each element of a tensor.
void forEachElement(const Slot &tensor,
                    llvm::function_ref<void(int64_t)> visit);

// In Sampling.cpp.

/// The row-major numbers of the iterations to run, in order; none for all.
std::vector<int64_t> sampleIterations(const Machine &machine,
                                      tile::ParallelOp loop,
                                      llvm::ArrayRef<int64_t> counts);
/// Gives up on each element that a sampled kernel might have written and did
/// not. `start` is what `Races::now` was before it.
void doubtUnsampled(Machine &machine, tile::ParallelOp kernel, uint64_t start);

// In Review.cpp.

/// Calls the reviewer after `kernel`. `start` is as above.
mlir::LogicalResult review(Machine &machine, tile::ParallelOp kernel,
                           uint64_t start);

/// The type that an op reads a signless integer as.
inline Element withSign(Element element, bool isUnsigned) {
  return isUnsigned && !isFloat(element) && element != Element::Bool
             ? tile::unsignedOfWidth(bitsOf(element))
             : element;
}

/// `max` and `min` as the language has them: NaN wins, and -0 is below 0.
inline double maximum(double a, double b) {
  return std::isnan(a) || a > b || (a == b && std::signbit(b)) ? a : b;
}
inline double minimum(double a, double b) { return -maximum(-a, -b); }

/// Combines two numbers of a type, without rounding.
Number combine(tile::Combiner combiner, Number a, Number b, Element element);

} // namespace kiln::interpreter

#endif // KILN_LIB_INTERPRETER_MACHINE_H
