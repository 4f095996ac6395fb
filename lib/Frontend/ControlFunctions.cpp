// The functions that shape a program: ranges, hints, specialisations.

#include "Builtins.h"

#include "Debugging.h"
#include "Limits.h"
#include "OpenSizes.h"
#include "Views.h"

using namespace mlir;

namespace kiln::frontend {

static Evaluated makeRange(const Call &call, const Object &start,
                           const Object &stop, const Object &step,
                           bool isTiled) {
  bool isOpen = isTiled && isAuto(step);
  for (const Object &each : {start, stop, isOpen ? stop : step})
    if (!isInteger(each))
      return call.needs("integer scalars", each);
  if (isOpen)
    return Object(Range{start, stop, step, isTiled, call.emit.location});
  std::optional<int64_t> known = constantInteger(step);
  if (isTiled && (!known || *known < 1))
    return call.needs("a positive constant for the size of a tile", step);
  if (isTiled && *known > kMaxTileElements && call.emit.inKernel)
    return call.emit.error()
           << "a tile of " << *known << " is larger than the limit of "
           << kMaxTileElements;
  if (known == 0)
    return call.emit.error() << "the step of a range cannot be 0";
  return Object(Range{start, stop, step, isTiled, call.emit.location});
}

static Evaluated range(const Call &call) {
  Object step = call[2].isNone() ? Number::ofInteger(1) : call[2];
  if (call[1].isNone())
    return makeRange(call, Number::ofInteger(0), call[0], step, false);
  return makeRange(call, call[0], call[1], step, false);
}

static Evaluated tiles(const Call &call) {
  // With two arguments, what is matched to `start` is the stop.
  std::vector<Object> given = call.values;
  llvm::erase_if(given, [](const Object &each) { return each.isNone(); });
  if (given.empty())
    return call.emit.error() << "write 'tiles(stop)', 'tiles(stop, size)' or "
                                "'tiles(start, stop, size)'";
  if (given.size() == 1)
    given.push_back(builtinScope().at("auto"));
  if (given.size() == 2)
    given.insert(given.begin(), Number::ofInteger(0));
  return makeRange(call, given[0], given[1], given[2], true);
}

static FailureOr<int64_t> readHint(const Call &call, StringRef name,
                                   const Object &value) {
  int64_t number = constantInteger(value).value_or(0);
  if (number < 1 || number > INT32_MAX)
    return call.needs("a positive constant for '" + name + "'", value);
  return number;
}

static Evaluated parallel(const Call &call) {
  Parallel loop;
  for (const Object &each : call.rest.positional) {
    if (!each.as<Range>() && !isInteger(each))
      return call.needs("counts, 'range(...)' or 'tiles(...)'", each);
    loop.ranges.push_back(each.as<Range>() ? *each.as<Range>()
                                           : Range{Number::ofInteger(0), each,
                                                   Number::ofInteger(1), false,
                                                   call.emit.location});
  }
  if (loop.ranges.empty())
    return call.emit.error() << "'parallel' needs at least one range";
  for (const auto &[name, value] : call.rest.named) {
    if (name != "cluster" && name != "stages" && name != "warps")
      return rejectRest(call.emit, call.name, {"cluster", "stages", "warps"},
                        {{}, {{name, value}}});
    if (value.isNone())
      continue;
    if (name != "cluster") {
      (name == "stages" ? loop.stages : loop.warps) =
          TRY(readHint(call, name, value));
      continue;
    }
    for (const Object &each : subscriptsOf(value))
      loop.cluster.push_back(TRY(readHint(call, name, each)));
    if (loop.cluster.size() != loop.ranges.size())
      return call.emit.error()
             << "'cluster' needs one number for each range, of which there are "
             << loop.ranges.size();
  }
  return Object(loop);
}

static Evaluated tune(const Call &call) {
  for (const Object &candidate :
       llvm::concat<const Object>(call.values, call.rest.positional))
    if (!isConstant(candidate))
      return call.needs("constants", candidate);
  return call[0];
}

static Evaluated specialize(const Call &call) {
  if (!call[0].as<Function>())
    return call.needs("a function written with 'def'", call[0]);
  Function function = *call[0].as<Function>();
  for (const auto &[name, value] : call.rest.named) {
    if (!isConstant(value))
      return call.needs("a constant for '" + name + "'", value);
    function.overrides[name] = value;
  }
  return Object(function);
}

static Evaluated length(const Call &call) {
  if (const auto *tuple = call[0].as<Tuple>())
    return Object(Number::ofInteger(std::ssize(tuple->members)));
  if (const auto *tile = call[0].as<Tile>())
    return Object(Array{call.emit.lengthOf(tile->axis), Element::I64});
  if (const auto *tensor = call[0].as<Tensor>())
    return tensor->dimensions.front();
  return call.needs("a tuple, a tile or a tensor", call[0]);
}

/// For the names that only make sense in one position.
static Evaluated misplaced(const Call &call) {
  if (call.name == "concurrent" || call.name == "fused")
    return call.emit.error()
           << "write 'with " << call.name << "():' and a block";
  if (call.name == "auto")
    return call.emit.error() << "write 'tiles(start, stop, auto)'";
  return call.emit.error() << "write '" << call.name
                           << "[f32[N]]', with square brackets";
}

ArrayRef<BuiltinSpec> controlFunctions() {
  static const BuiltinSpec kTable[] = {
      {"range", "start stop? step?", range},
      {"tiles", "start? stop? size?", tiles},
      {"parallel", "* **", parallel},
      {"scratch", "dims T?", makeScratch},
      {"tune", "default *", tune},
      {"specialize", "function **", specialize},
      {"sm_count", "",
       [](const Call &call) -> Evaluated {
         return Object(call.emit.multiprocessors());
       }},
      {"len", "x", length},
      {"print", "* **", print},
      {"auto", "*", misplaced},
      {"concurrent", "*", misplaced},
      {"fused", "*", misplaced},
      {"out", "*", misplaced},
      {"inout", "*", misplaced},
  };
  return kTable;
}

} // namespace kiln::frontend
