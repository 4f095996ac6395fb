// Lists the tilings that a kernel could have.

#include "Tiling.h"

#include "kiln/Dialect/Warp/Analysis/Accesses.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Matmuls.h"
#include "kiln/Dialect/Warp/Analysis/Slice.h"
#include "kiln/Layout/Fragments.h"

using namespace mlir;

namespace kiln::warp {

/// Kernels with many open sizes get coarser steps, to stay below this.
static constexpr int64_t kMostCombinations = 2048;
/// The bytes of a row of the widest swizzle.
static constexpr int64_t kLineBytes = 128;
/// The most elements of a row that one block holds.
static constexpr int64_t kLongestRow = 16384;

using Ladder = SmallVector<int64_t>;

static Ladder powersOfTwo(int64_t lowest, int64_t highest) {
  Ladder sizes;
  for (int64_t size = lowest; size <= highest; size *= 2)
    sizes.push_back(size);
  return sizes;
}

/// Whether only one operand of `dot` is decoded from numbers of a byte or less,
/// and has this axis.
static bool decodesAlong(tile::DotOp dot, int64_t placeholder) {
  unsigned side = dot.getType().getDimSize(0) == placeholder ? 0 : 1;
  if (dot.getType().getDimSize(side) != placeholder ||
      findCopyableLoad(dot->getOperand(side)) ||
      !findCopyableLoad(dot->getOperand(1 - side)))
    return false;
  Slice operand(*dot->getParentRegion());
  operand.add(dot->getOperand(side));
  return llvm::any_of(operand.getOps(), [](Operation *op) {
    auto load = dyn_cast<tile::LoadOp>(op);
    return load && load.getTensor().getType().getStorageBits() <= 8;
  });
}

/// The sizes that suit the uses of an axis.
static Ladder listSizes(gpu::GPUFuncOp kernel, const tile::OpenSize &open,
                        const Request &request) {
  const target::Architecture &target = request.target;
  int64_t placeholder = open.placeholder;
  bool isAccumulatorAxis = false;
  // WGMMA reads shared memory fastest through the widest swizzle.
  bool readsWholeLines = target.has(target::Capability::Wgmma);
  int64_t depth = 0, band = 1;
  for (auto dot : collect<tile::DotOp>(kernel)) {
    // A decoded operand is the left one. Decoding some of a warpgroup's rows
    // takes as long as decoding them all.
    if (readsWholeLines && decodesAlong(dot, placeholder))
      band = layout::kFragmentRows * layout::kWarpsPerGroup;
    isAccumulatorAxis |=
        llvm::is_contained(dot.getType().getShape(), placeholder);
    if (dot.getLhs().getType().getShape().back() == placeholder)
      depth =
          std::max<int64_t>(depth, findFastestInstruction(dot, target).depth);
  }
  // The elements of 16 bytes, if some tensor is contiguous along the axis.
  int64_t vector = 0;
  for (auto access : collect<tile::AccessOpInterface>(kernel))
    if (isContiguous(access) && access.getCapacities().back() == placeholder)
      vector = std::max(vector, fullVectorOf(access));

  Ladder sizes;
  if (isAccumulatorAxis) {
    // Wide tiles are stored in too many boxes unless they are multiples of 32.
    sizes = {8, 16, 32, 48, 64, 80, 96, 112, 128, 160, 192, 224, 256};
    // The few tilings of a general variant must each suit many sizes.
    if (request.isGeneral)
      sizes = powersOfTwo(16, 256);
    // Between chained matmuls, a warpgroup does best with one band of rows, and
    // scores that leave room for those of the next step.
    if (isChained(collect<tile::DotOp>(kernel)) && readsWholeLines)
      sizes = open.isParallel ? Ladder{64, 128, 192}
                              : Ladder{16, 32, 64, 80, 96, 128};
    llvm::erase_if(sizes, [&](int64_t size) {
      return size % std::max<int64_t>({depth, vector, band}) != 0;
    });
  } else if (depth > 0) {
    int64_t line = std::max(vector * kLineBytes / 16, 2 * depth);
    sizes = powersOfTwo(readsWholeLines ? line : line / 2,
                        std::max<int64_t>(line, 1024));
  } else if (vector > 0) {
    sizes = powersOfTwo(2 * vector, kLongestRow);
    // Rows of 3, 5 or 7 times a power of two are common, and fill these better.
    llvm::append_range(sizes, Ladder{768, 1536, 3072, 6144, 12288});
  } else {
    sizes = powersOfTwo(1, 1024);
  }
  return sizes;
}

/// The value that a tuning file has set for an open size, or 0.
static int64_t findTunedSize(gpu::GPUFuncOp kernel, StringRef name) {
  for (auto loop : collect<tile::ParallelOp>(kernel))
    if (auto sizes = loop->getAttrOfType<DictionaryAttr>(tile::kSizesAttr))
      if (auto size = sizes.getAs<IntegerAttr>(name))
        return size.getInt();
  return 0;
}

static SmallVector<tile::Resizing, 0> combineSizes(gpu::GPUFuncOp kernel,
                                                   const Request &request) {
  SmallVector<Ladder> ladders;
  for (const tile::OpenSize &size : request.sizes) {
    int64_t tuned = findTunedSize(kernel, size.name);
    ladders.push_back(tuned > 0 ? Ladder{tuned}
                                : listSizes(kernel, size, request));
    // The length of a step decides when an accumulator is promoted or scaled.
    if (Ladder &own = ladders.back(); request.needsSameBits && !size.isParallel)
      own.resize(1);
  }
  auto countOf = [](const Ladder &ladder) { return std::ssize(ladder); };
  while (llvm::product_of(llvm::map_range(ladders, countOf)) >
         kMostCombinations) {
    Ladder &longest = *std::ranges::max_element(ladders, {}, countOf);
    size_t before = longest.size(), place = 0;
    llvm::erase_if(longest, std::not_fn(llvm::isPowerOf2_64));
    if (longest.size() == before)
      llvm::erase_if(longest, [&](int64_t) { return place++ % 2 == 1; });
  }
  SmallVector<tile::Resizing, 0> all(1);
  for (auto [size, ladder] : llvm::zip(request.sizes, ladders))
    for (const tile::Resizing &some : std::exchange(all, {}))
      for (int64_t value : ladder)
        all.emplace_back(some)[size.placeholder] = value;
  return all;
}

/// Whether a cluster is the way to hold rows of up to eight such steps. It is
/// not if the tile could have fewer rows, or if one block could hold them.
static bool needsCluster(tile::CountOp steps, const tile::Resizing &sizes,
                         const tile::Resizing &smallest) {
  return llvm::product_of(llvm::make_second_range(sizes)) > kLongestRow / 8 &&
         llvm::all_of(sizes, [&](const auto &size) {
           return size.first == steps.getStepAttr().getInt() ||
                  size.second == smallest.at(size.first);
         });
}

std::vector<Tiling> listTilings(ArrayRef<Form> forms, const Request &request) {
  gpu::GPUFuncOp written = forms.front().kernel.get();
  int64_t parts = 0;
  for (auto loop : collect<tile::ParallelOp>(written))
    if (auto tuned = loop->getAttrOfType<IntegerAttr>(tile::kSplitAttr))
      parts = std::min(tuned.getInt(), request.target.limits.clusterSize);
  if (llvm::none_of(forms, [](const Form &form) { return form.splitSteps; }))
    parts = 0;

  SmallVector<tile::Resizing, 0> combinations = combineSizes(written, request);
  std::vector<Tiling> tilings;
  for (const Form &form : forms) {
    if (parts > 0 && (parts > 1) != static_cast<bool>(form.splitSteps))
      continue;
    for (const tile::Resizing &sizes : combinations) {
      if (form.wholeSteps && form.splitSteps && parts == 0 &&
          !needsCluster(form.wholeSteps, sizes, combinations.front()))
        continue;
      Tiling tiling{.form = &form, .sizes = sizes, .parts = parts};
      std::optional<Footprint> footprint =
          estimateFootprint(tiling, request.target);
      if (!footprint)
        continue;
      tiling.footprint = *footprint;
      tilings.push_back(std::move(tiling));
    }
  }
  return tilings;
}

} // namespace kiln::warp
