// Reads a kernel's schedule, shared memory and layouts from the warp dialect.

#include "kiln/Explain/Anatomy.h"

#include "kiln/Dialect/Warp/Analysis/MmaRole.h"
#include "kiln/Dialect/Warp/Analysis/SharedMemory.h"
#include "kiln/Dialect/Warp/Analysis/Step.h"

#include "mlir/Pass/Pass.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace kiln::explain {

static constexpr StringLiteral kElementwise = "elementwise";

static void addLoadsOf(Value channel, std::vector<Place> &loads) {
  for (Operation *user : channel.getUsers())
    if (Place place = placeOf(user->getLoc());
        isa<warp::CopyOp>(user) && !llvm::is_contained(loads, place))
      loads.push_back(place);
  std::ranges::sort(loads, {}, [](const Place &each) {
    return std::pair(each.line, each.column);
  });
}

/// `what` is empty for an op that is not worth showing.
static Activity activityOf(Operation *op) {
  Activity activity{"", placeOf(op->getLoc())};
  auto accessing = [&](const char *what) {
    activity.loads = {activity.place};
    return what;
  };
  activity.what =
      llvm::TypeSwitch<Operation *, std::string>(op)
          .Case([&](warp::CopyOp copy) {
            activity.isProducers = copy.getChannel()
                                       .getDefiningOp<warp::ChannelOp>()
                                       .getRing()
                                       .getFiller() != 0;
            return accessing(copy.getMap() ? "TMA copy of" : "copy of");
          })
          .Case([&](warp::WaitOp wait) {
            addLoadsOf(wait.getChannel(), activity.loads);
            return activity.loads.empty() ? "wait for an accumulator"
                                          : "wait for";
          })
          .Case([&](warp::DotOp dot) {
            activity.isProducers = warp::isByMmaRole(dot);
            return "matmul, " + dot.getInstruction().str();
          })
          .Case([](tile::DotOp) { return "matmul"; })
          .Case([&](tile::LoadOp) { return accessing("load of"); })
          .Case<tile::StoreOp, warp::StoreOp>(
              [&](auto) { return accessing("store to"); })
          .Case([](tile::AtomicOp) { return "atomic"; })
          .Case<tile::ReduceOp, warp::PartialReduceOp>(
              [](auto) { return "reduction"; })
          .Case([](warp::ReducePartsOp) {
            return "reduction across the cluster";
          })
          .Case([](tile::ScanOp) { return "scan"; })
          .Case([](warp::RelayoutOp) { return "relayout"; })
          .Case([](warp::ReadOp read) {
            return warp::isInTensorMemory(read.getBuffer())
                       ? "read from tensor memory"
                       : "read from shared memory";
          })
          .Case([](warp::ShareOp) { return "write to shared memory"; })
          .Case([](warp::BarrierOp) { return "barrier"; })
          .Default([](Operation *other) -> std::string {
            if (warp::isLoop(other))
              return "loop";
            bool isOnTiles = llvm::any_of(other->getResultTypes(),
                                          llvm::IsaPred<RankedTensorType>);
            return isOnTiles && other->hasTrait<OpTrait::Elementwise>()
                       ? kElementwise.str()
                       : "";
          });
  return activity;
}

static LoopSchedule readSchedule(Operation *loop) {
  LoopSchedule schedule{placeOf(loop->getLoc()),
                        loop->hasAttr(warp::kTilesAttr),
                        loop->hasAttr(warp::kInFlightAttr)};
  warp::Step step(loop->getRegions().back().front());
  for (Operation *outer : step.order) {
    outer->walk<WalkOrder::PreOrder>([&](Operation *op) {
      Activity activity = activityOf(op);
      activity.stage = step.getStage(outer);
      std::vector<Activity> &all = schedule.activities;
      bool repeats =
          !all.empty() && all.back().what == activity.what &&
          all.back().stage == activity.stage &&
          (activity.what == kElementwise || all.back().place == activity.place);
      if (!activity.what.empty() && !repeats)
        all.push_back(activity);
      return warp::isLoop(op) ? WalkResult::skip() : WalkResult::advance();
    });
  }
  return schedule;
}

static std::vector<LoopSchedule> readSchedules(gpu::GPUFuncOp kernel) {
  std::vector<LoopSchedule> schedules;
  kernel.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (warp::isLoop(op))
      schedules.push_back(readSchedule(op));
  });
  llvm::erase_if(schedules, [](const LoopSchedule &each) {
    return each.activities.empty();
  });
  return schedules;
}

static std::vector<SharedRegion> readRegions(gpu::GPUFuncOp kernel) {
  std::vector<SharedRegion> regions;
  if (int64_t scratch = warp::measureScratch(kernel))
    regions.push_back(
        {.what = "scratch for reductions and relayouts", .bytes = scratch});
  for (const warp::Allocation &allocation : warp::findAllocations(kernel)) {
    SharedRegion region{.offset = allocation.offset.value_or(0),
                        .bytes = allocation.bytes};
    if (auto ring = dyn_cast<warp::RingOp>(allocation.op)) {
      for (warp::ChannelOp channel : ring.getChannels())
        addLoadsOf(channel, region.loads);
      bool isData = allocation.attribute == "offset";
      region.what = std::string(isData ? "stages" : "mbarriers") +
                    (ring.getTensorMemory() ? " of the accumulators"
                     : region.loads.empty() ? " of a queue of scalars"
                                            : " of");
      region.stages = isData ? static_cast<int64_t>(ring.getStages()) : 1;
    } else if (isa<warp::StoreOp>(allocation.op)) {
      region.what = "staging for the store to";
      region.loads = {placeOf(allocation.op->getLoc())};
    } else if (allocation.op == kernel) {
      region.what = "mbarriers and the address of tensor memory";
    } else {
      region.what = "an operand of line " +
                    std::to_string(placeOf(allocation.op->getLoc()).line);
    }
    // Expansion copies ops, which then share their bytes.
    if (llvm::none_of(regions, [&](const SharedRegion &other) {
          return other.offset == region.offset && other.what == region.what;
        }))
      regions.push_back(region);
  }
  std::ranges::sort(regions, {}, &SharedRegion::offset);
  return regions;
}

static std::vector<LayoutUse> readLayouts(gpu::GPUFuncOp kernel) {
  std::vector<LayoutUse> uses;
  DenseSet<std::tuple<StringRef, ArrayRef<int64_t>, Attribute>> seen;
  kernel.walk([&](Operation *op) {
    using Use = std::pair<const char *, Value>;
    auto [what, value] =
        llvm::TypeSwitch<Operation *, Use>(op)
            .Case<warp::DotOp, tile::DotOp>([](auto dot) {
              return Use("matmul's accumulator", dot.getResult());
            })
            .Case<tile::LoadOp, warp::ReadOp>(
                [](auto load) { return Use("load", load.getResult()); })
            .Case([](warp::RelayoutOp relayout) {
              return Use("relayout's result", relayout.getResult());
            })
            .Case([](tile::StoreOp store) {
              return Use("store", store.getValue());
            })
            .Default(Use());
    auto type = value ? dyn_cast<RankedTensorType>(value.getType()) : nullptr;
    auto layout =
        type ? dyn_cast_if_present<warp::LayoutAttr>(type.getEncoding())
             : nullptr;
    if (layout && type.getRank() > 0 &&
        seen.insert({what, type.getShape(), layout}).second)
      uses.push_back({what, placeOf(op->getLoc()),
                      SmallVector<int64_t>(type.getShape()),
                      layout.getValue()});
  });
  return uses;
}

ScheduleRecorder::ScheduleRecorder(MLIRContext &context) : context(context) {
  context.registerActionHandler(
      [this](function_ref<void()> run, const tracing::Action &action) {
        // Here the schedule has been made and verified, and is about to be
        // applied.
        if (const auto *pass = dyn_cast<PassExecutionAction>(&action);
            pass && pass->getPass().getArgument() == "warp-expand") {
          std::scoped_lock lock(mutex);
          pass->getOp()->walk([&](gpu::GPUFuncOp kernel) {
            loops[kernel.getName().str()] = readSchedules(kernel);
          });
        }
        run();
      });
}

ScheduleRecorder::~ScheduleRecorder() {
  context.registerActionHandler(nullptr);
}

Anatomy ScheduleRecorder::anatomyOf(gpu::GPUFuncOp kernel) {
  return {loops[kernel.getName().str()], readRegions(kernel),
          readLayouts(kernel)};
}

} // namespace kiln::explain
