// The passes that plan how a block runs a kernel, in the order that they run.
// The examples leave out the types and attributes that do not matter to them.

#ifndef KILN_WARP_PASSES_TD
#define KILN_WARP_PASSES_TD

include "mlir/Pass/PassBase.td"

class PlanPass<string name> : Pass<name, "::mlir::gpu::GPUModuleOp"> {
  let dependentDialects = ["::kiln::warp::WarpDialect"];
}

def ChooseTiles : PlanPass<"warp-choose-tiles"> {
  let summary = "Gives a kernel with open tile sizes a few tilings, and a chooser";
  let description = [{
    The pass predicts the time of many tilings over a spread of problem sizes,
    and keeps the few that together come closest to the best everywhere. A tiling
    may also multicast in a cluster, or split its accumulating loops among one.
    The chooser evaluates the same cost model at each call. It gives the number
    of the fastest kernel, its parts, and each kernel's time in microseconds.

    ```mlir
    gpu.func @scale(...) kernel {
      %count = tile.count %c0 to %n by 61 {tile.open = "i"}
      tile.parallel (%i) in (%count) {
        %x = tile.load %in[%start +: %length] : ... -> tensor<61xf32>
    ```

    becomes

    ```mlir
    func.func private @scale_chooser(...) -> (i64, i64, f32, f32)
        attributes {warp.candidates = [@scale, @scale_256]}
    gpu.func @scale(...) kernel attributes {warp.chooser = @scale_chooser} {
      %count = tile.count %c0 to %n by 2048
      tile.parallel (%i) in (%count) {
        %x = tile.load %in[%start +: %length] : ... -> tensor<2048xf32>
    ...
    gpu.func @scale_256(...) kernel { ... }
    ```
  }];
  let dependentDialects = ["::kiln::warp::WarpDialect", "::mlir::func::FuncDialect", "::mlir::math::MathDialect"];
}

def Subdivide : PlanPass<"warp-subdivide"> {
  let summary = "Gives a kernel that does not fit its target smaller tiles";
  let description = [{
    Does nothing unless the program's `warp.subdivisions` lists the target, as a
    build does after a plan that has not fitted; see `Subdivisions.h`. Each variant
    then takes the first of its forms whose trial plan fits. A form has loops in
    the place of long matmuls and reductions, and halves of parallel tiles.

    ```mlir
    tile.parallel (%m) in (%count) {
      %c = tile.dot %a, %b, %zero : tensor<512x1024xbf16>, tensor<1024x64xbf16>
    ```

    becomes

    ```mlir
    tile.parallel (%half) in (%twice_the_count) {
      %c = scf.for %j = %c0 to %c32 step %c1 iter_args(%sum = %zero) {
        tile.dot %piece_of_a, %piece_of_b, %sum : tensor<256x32xbf16>, tensor<32x64xbf16>
    ```
  }];
}

def FitLastBoxes : PlanPass<"warp-fit-last-boxes"> {
  let summary = "Keeps TMA from filling the rows that a ragged tile lacks";
  let description = [{
    A loop's copy whose rows are the same in every step, and need no zeros past
    their length, gets a second map for the tensor's last tile.

    ```mlir
    %map = warp.tensor_map %a {box = array<i64: 128, 64>}
    warp.copy %a[%m +: %rows, %k +: %depth] to %channel[0] by %map
    ```

    becomes

    ```mlir
    %last = warp.tensor_map %a {box = array<i64: 128, 64>, tail = 0}
    warp.copy %a[%m +: %rows, %k +: %depth] to %channel[0] by %map tail %last
    ```
  }];
}

def SimplifyGathers : PlanPass<"warp-simplify-gathers"> {
  let summary = "Turns gathers and scatters of consecutive positions into ranges";
  let description = [{
    A subscript such as `t.index + 1` or `start + arange(64)` reaches the same
    elements as a range, which takes one address, vectors and TMA.

    ```mlir
    %lanes = tile.iota : tensor<64xi64>
    %shift = tile.splat %start : tensor<64xi64>
    %rows = arith.addi %shift, %lanes : tensor<64xi64>
    %x = tile.load %a[%rows : tensor<64xi64>] gathered(%length)
    ```

    becomes

    ```mlir
    %x = tile.load %a[%start +: %length]
    ```

    Other positions that follow a rule become ranges too.

    | positions | become |
    |---|---|
    | `k.index // 8`, where `k` starts at a multiple of 8 | a load of each element once, and a broadcast |
    | `2 * n.index` and `2 * n.index + 1` along the rows, and likewise in threes or fours | one access of whole rows, with slices or a stack |
    | `rows[:, None]` with consecutive `columns[None, :]` | a gather of rows |
  }];
}

def NormalizeLoops : PlanPass<"warp-normalize-loops"> {
  let summary = "Brings loops into the forms that the scheduler pipelines best";
  let description = [{
    A `while` that adds a constant to a counter becomes a `for`. A loop whose
    matmuls stand under a condition on the index becomes a loop over the steps
    that meet it, so that its body has no branch. `k.start // 64`, for tiles of 64,
    becomes the index. A loop of a few steps that only
    loads and works by element is unrolled, so that its loads overlap.

    ```mlir
    %total = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %zeros) {
      %next = scf.if %wanted {             // computed from %i
        %more = tile.dot %a, %b, %sum
        scf.yield %more
      } else {
        scf.yield %sum
      }
      scf.yield %next
    }
    ```

    becomes

    ```mlir
    %first = scf.while ...                 // the first wanted index
    %end, %total = scf.while (%i = %first, %sum = %zeros) { ... } do {
      %more = tile.dot %a, %b, %sum
      %later = scf.while ...               // the next wanted index after %i
      scf.yield %later, %more
    }
    ```
  }];
}

def ReverseRereads : PlanPass<"warp-reverse-rereads"> {
  let summary = "Walks a second pass over a tensor backwards";
  let description = [{
    Where a kernel without matmuls reads a tensor in one loop and again in the
    next, the cache is likeliest to hold what the first loop read last. So the
    second loop begins there, if its steps may run in any order.

    ```mlir
    %total = scf.for %i = %c0 to %n step %c1 ... { tile.load %x[%i ...] }
    scf.for %i = %c0 to %n step %c1 { tile.load %x[%i ...] }
    ```

    becomes

    ```mlir
    %total = scf.for %i = %c0 to %n step %c1 ... { tile.load %x[%i ...] }
    %last = arith.subi %n, %c1
    scf.for %i = %c0 to %n step %c1 {
      %mirrored = arith.subi %last, %i
      tile.load %x[%mirrored ...]
    }
    ```
  }];
}

def MakeVariants : PlanPass<"warp-make-variants"> {
  let summary = "Splits each kernel into an aligned variant and a general one";
  let description = [{
    The aligned variant states on its arguments what 16-byte accesses and TMA
    need. The host tests that, and otherwise launches the general variant.

    ```mlir
    gpu.func @f(%x: !llvm.ptr<1>, %stride: i64) kernel
    ```

    becomes

    ```mlir
    gpu.func @f(%x: !llvm.ptr<1> {warp.multiple_of = 16}, %stride: i64 {warp.multiple_of = 8})
        kernel attributes {warp.fallback = @f_general}
    gpu.func @f_general(%x: !llvm.ptr<1>, %stride: i64) kernel
    ```
  }];
}

def SimplifyExtrema : PlanPass<"warp-simplify-extrema"> {
  let summary = "Finds maxima, minima and their positions in fewer instructions";
  let dependentDialects = ["::kiln::warp::WarpDialect", "::mlir::math::MathDialect"];
  let description = [{
    The extremum of 16-bit floats is taken before they are widened, so that one
    instruction handles two elements:

    ```mlir
    %x = tile.convert %a : tensor<64xbf16> -> tensor<64xf32>
    %y = tile.convert %b : tensor<64xbf16> -> tensor<64xf32>
    %larger = arith.maximumf %x, %y : tensor<64xf32>
    ```

    becomes

    ```mlir
    %narrow = arith.maximumf %a, %b : tensor<64xbf16>
    %larger = tile.convert %narrow : tensor<64xbf16> -> tensor<64xf32>
    ```

    `argmin`, `argmax` and `topk` test whether a lane equals the extremum or is
    NaN. One unordered comparison with the next float gives the same answer:

    ```mlir
    %found = arith.ori (arith.cmpf oeq, %x, %least), (arith.cmpf une, %x, %x)
    ```

    becomes

    ```mlir
    %found = arith.cmpf ult, %x, %next_above_least
    ```
  }];
}

def JamLoops : PlanPass<"warp-jam-loops"> {
  let summary = "Lets two steps of a loop share one pass over a matmul's operand";
  let description = [{
    Where each step of a loop runs a matmul's main loop over the same tiles of
    one operand, the block reads those again and again. Unroll and jam halves
    that traffic, and lets one wide WGMMA serve both steps.

    ```mlir
    scf.for %n = %c0 to %count step %c1 {
      %logits = scf.for %k ... { tile.dot x[%k], w[%n, %k], ... }
      use(%logits)
    }
    ```

    becomes

    ```mlir
    scf.for %pair = %c0 to %pairs step %c1 {
      %first, %second = scf.for %k ... {
        tile.dot x[%k], w[2 * %pair, %k], ...
        tile.dot x[%k], w[2 * %pair + 1, %k], ...
      }
      use(%first)
      use(%second)
    }
    scf.for %n = %paired to %count step %c1 { ... }   // an odd last step
    ```

    Two parallel iterations that gather or compute the same operand become such
    steps first, in a call with enough tiles to keep every SM busy with pairs.
  }];
}

def ChooseProducts : PlanPass<"warp-choose-products"> {
  let summary = "Picks each matmul's instruction, and the number of warps";
  let description = [{
    Takes the first instruction of the table that the target lists and that fits
    the operands. Computes the transpose where that wastes fewer rows, or moves a
    computed operand to the side that may come from registers.

    ```mlir
    %more = tile.dot %a, %b, %sum
    ```

    becomes

    ```mlir
    %more = warp.dot "wgmma.bf16" %a, %b, %sum {depth = 64, layout = #accumulator}
    ```

    The kernel gains `warp.compute_warps`.
  }];
}

def StageLoads : PlanPass<"warp-stage-loads"> {
  let summary = "Routes the loads round matmuls through channels";
  let description = [{
    A channel is filled by TMA where a lone producer thread can work out the
    addresses, and otherwise by all threads. Matmuls read the buffers directly
    where their instruction can.

    ```mlir
    %b = tile.load %x[%k +: %depth, %n +: %columns]
    %more = warp.dot "wgmma.bf16" %a, %b, %sum
    ```

    becomes

    ```mlir
    %ring = warp.ring {filler = 1, stages = 1}
    %channel = warp.channel %ring
    ...
    warp.acquire %channel
    warp.copy %x[%k +: %depth, %n +: %columns] to %channel[0] by %map
    warp.commit %channel
    %b = warp.wait %channel
    %more = warp.dot "wgmma.bf16" %a, %b, %sum
    warp.release %channel
    ```

    Each page of a paged gather gets a copy of its own, and other gathers are left
    to a `cp.async` warpgroup where that pays. A slice of a staged tile is a view
    of its buffer. The consumers send a producer the scalars that it cannot
    compute.
  }];
}

def FormClusters : PlanPass<"warp-form-clusters"> {
  let summary = "Multicasts the tiles that the blocks of a cluster share";
  let description = [{
    Honours a `cluster` hint where all blocks of a cluster take the same steps
    and some copy is the same in several of them, and drops it elsewhere.

    ```mlir
    tile.parallel (%m, %n) in (%rows, %columns) attributes {cluster = array<i64: 2, 1>} {
      warp.copy %b[%n ...] to %channel[1] by %map
    }
    ```

    becomes

    ```mlir
    tile.parallel (%m, %n) in (%rows, %columns) attributes {cluster = array<i64: 2, 1>} {
      warp.copy %b[%n ...] to %channel[1] by %half_map {peers = array<i64: 2, 1>}
    }
    ```

    The channel's ring becomes `multicast`.
  }];
}

def OrderAccesses : PlanPass<"warp-order-accesses"> {
  let summary = "Puts barriers between accesses that may touch one element";
  let description = [{
    Which thread holds an element differs from one access to the next, so only a
    barrier keeps two accesses in the order of the program.

    ```mlir
    tile.store %values, %x[%i +: %n]
    %one = tile.load %x[%j]
    ```

    becomes

    ```mlir
    tile.store %values, %x[%i +: %n]
    warp.barrier
    %one = tile.load %x[%j]
    ```
  }];
}

def AssignLayouts : PlanPass<"warp-assign-layouts"> {
  let summary = "Gives every tile a layout";
  let description = [{
    Layouts flow forward from matmuls and reductions. A tile made only of loads,
    splats and iotas is computed in each layout that is asked of it. What is left
    over moves through `warp.relayout`. Without matmuls, tiles take the layout that
    suits global memory, unless their reductions and scans are clearly cheaper in
    another.

    ```mlir
    %matmul = warp.dot "wgmma.bf16" %a, %b, %zeros : ... -> tensor<64x64xf32>
    %flipped = tile.transpose %matmul [1, 0] : ... -> tensor<64x64xf32>
    %both = arith.addf %matmul, %flipped : tensor<64x64xf32>
    ```

    becomes

    ```mlir
    %matmul = warp.dot "wgmma.bf16" %a, %b, %zeros : ... -> tensor<64x64xf32, #accumulator>
    %flipped = tile.transpose %matmul [1, 0] : ... -> tensor<64x64xf32, #transposed>
    %moved = warp.relayout %flipped : ... -> tensor<64x64xf32, #accumulator>
    %both = arith.addf %matmul, %moved : tensor<64x64xf32, #accumulator>
    ```
  }];
}

def ShareOperands : PlanPass<"warp-share-operands"> {
  let summary = "Lets WGMMA read a left operand where its relayout would put it";
  let description = [{
    A left operand that is in the wrong threads has to pass through shared
    memory. WGMMA can read it there, also transposed, which saves loading it
    back and the registers that it would take.

    ```mlir
    %flipped = tile.transpose %x [1, 0]
    %a = warp.relayout %flipped
    %more = warp.dot "wgmma.bf16" %a, %b, %sum
    ```

    becomes

    ```mlir
    %a = warp.share %x
    %more = warp.dot "wgmma.bf16" %a, %b, %sum {lhs_transposed}
    ```
  }];
}

def DeferReductions : PlanPass<"warp-defer-reductions"> {
  let summary = "Keeps a reduction in registers until its loop ends";
  let description = [{
    A reduction ends with shuffles, and often with barriers between the warps.
    Where a loop only accumulates its results, each thread accumulates its own
    share instead, and the threads meet once, after the loop:

    ```mlir
    %total = scf.for ... iter_args(%sum = %zeros) -> (tensor<64xf32>) {
      %step = tile.reduce sum %x axis 0 : tensor<128x64xf32> -> tensor<64xf32>
      %next = arith.addf %sum, %step
      scf.yield %next
    }
    ```

    becomes

    ```mlir
    %parts = scf.for ... iter_args(%sum = %zeros) -> (tensor<32x64xf32>) {
      %step = warp.partial_reduce sum %x axis 0
          : tensor<128x64xf32> -> tensor<32x64xf32>
      %next = arith.addf %sum, %step
      scf.yield %next
    }
    %total = tile.reduce sum %parts axis 0 : tensor<32x64xf32> -> tensor<64xf32>
    ```

    The accumulator may pass through branches and inner loops. A sum and its
    terms may also be scaled, as the running total of an online softmax is. The
    order of the additions changes, but it is the same in every run.
  }];
}

def StageStores : PlanPass<"warp-stage-stores"> {
  let summary = "Widens the stores and atomic sums of an accumulator to 16 bytes";
  let description = [{
    A thread holds only two neighbours of a matmul's result. So each warp passes
    boxes of it through shared memory, from where TMA stores or adds them if no
    other access can meet the same elements:

    ```mlir
    tile.atomic sum %x, %c[%m +: %rows, %n +: %columns] : tensor<64x64xf32, #accumulator>
    ```

    becomes

    ```mlir
    %map = warp.tensor_map %c {box = array<i64: 16, 32>, swizzle = 128}
    warp.store %x, %c[%m +: %rows, %n +: %columns] by %map
        {accumulate, box = !warp.buffer<16x32xf32, swizzled 128>, slots = 1}
    ```

    Where there is no box, as in a scatter, the four lanes of a quad shuffle their
    registers until each has 16 bytes of a row:

    ```mlir
    %vectors = warp.relayout %x {shuffle}
    tile.store %vectors, %c[%rows : tensor<64xi64>, %n +: %columns] gathered(%count)
    ```
  }];
}

def PlanRelayouts : PlanPass<"warp-plan-relayouts"> {
  let summary = "Chooses between shuffles and shared memory for each relayout";
  let description = [{
    Shuffles need no barrier and no shared memory, but more instructions for each
    word, and they cannot leave a warp. The pass counts the instructions and the
    bank conflicts of both ways, and marks the ops that shuffles serve better:

    ```mlir
    %y = warp.relayout %x : tensor<16x8xf32, #accumulator> -> tensor<16x8xf32, #operand>
    ```

    becomes

    ```mlir
    %y = warp.relayout %x {shuffle}
        : tensor<16x8xf32, #accumulator> -> tensor<16x8xf32, #operand>
    ```
  }];
}

def Preload : PlanPass<"warp-preload"> {
  let summary = "Issues the small loads of a loop one step early";
  let description = [{
    A scale, a mask or a few subscripts are not worth a stage in shared memory,
    but each step would wait for them. The loop carries them in registers instead.

    ```mlir
    scf.for %i = %c0 to %n step %c1 {
      %scale = tile.load %scales[%i]
      use(%scale)
    }
    ```

    becomes

    ```mlir
    %first = tile.load %scales[%c0]
    scf.for %i = %c0 to %n step %c1 iter_args(%scale = %first) {
      %next = tile.load %scales[%i + 1]
      use(%scale)
      scf.yield %next
    }
    ```
  }];
}

def FormMmaRole : PlanPass<"warp-form-mma-role"> {
  let summary = "Gives the matmuls that use tensor memory a role of their own";
  let description = [{
    One thread can issue those matmuls whose operands TMA brings and whose
    accumulators start from zero. It releases the operands' stages, and passes
    the results on through a ring in tensor memory, so that the consumers work
    on one result while the tensor cores compute the next.

    ```mlir
    %sum = scf.for ... iter_args(%acc = %zeros) {
      %next = warp.dot "tcgen05.bf16" %a, %b, %acc
    }
    use(%sum)
    ```

    becomes

    ```mlir
    %ring = warp.ring {filler = 2, stages = 2, tensor_memory}
    warp.acquire %results
    %zeros = warp.accumulator %results[0]
    scf.for ... iter_args(%acc = %zeros) {
      %next = warp.dot "tcgen05.bf16" %a, %b, %acc
    }
    warp.commit %results
    %sum = warp.read (warp.wait %results)
    warp.release %results
    use(%sum)
    ```

    The operands' rings get the same role as their `reader`. Other matmuls, such
    as the second one of attention, stay with the consumers, and so does any
    that shares a stage or an accumulator with them.
  }];
}

def FormPairs : PlanPass<"warp-form-pairs"> {
  let summary = "Lets the MMA role of one block multiply for a pair of SMs";
  let description = [{
    Two blocks that differ only in their left operands form a cluster. Each
    copies half of every right operand, and the first one's instructions read
    the shared memory of both.

    ```mlir
    tile.parallel (%m, %n) in (%rows, %columns) {
      warp.copy %b[%n ...] to %channel[1] {capacities = array<i64: 256, 64>}
    }
    ```

    becomes

    ```mlir
    tile.parallel (%m, %n) in (%rows, %columns) attributes {cluster = array<i64: 2, 1>} {
      warp.copy %b[%n + %rank * 128 ...] to %channel[1] {capacities = array<i64: 128, 64>}
    }
    ```

    The kernel becomes `warp.paired`, and the MMA role's rings `multicast`.
  }];
}

def PrefetchRows : PlanPass<"warp-prefetch-rows"> {
  let summary = "Has each block bring a later block's rows into the L2";
  let description = [{
    A block that reduces its rows loads nothing meanwhile, and its registers hold
    too few rows for the other blocks to make up for that. So a load whose first
    subscript follows the slowest parallel index gains `warp.ahead`. It then also
    prefetches the rows that lie about so many bytes further on.

    ```mlir
    tile.parallel (%r) in (%rows) {
      %row = tile.load %x[%r, %c0 +: %n]
    ```

    becomes

    ```mlir
    tile.parallel (%r) in (%rows) {
      %row = tile.load %x[%r, %c0 +: %n] {warp.ahead = 8448000}
    ```
  }];
}

def SizeRings : PlanPass<"warp-size-rings"> {
  let summary = "Gives channels the stages that shared memory has room for";
  let description = [{
    When room is short, stores lose their staging first, and then rings shrink to
    one stage. What still does not fit is an error.

    Loops that follow one another share rings. The buffers of `warp.share`, and
    the rings that the consumers fill, have the same bytes unless they are live
    together. A producer's ring is always live, since it is filled ahead for the
    next tile.

    ```mlir
    %first = warp.ring {filler = 1, stages = 1}
    %keys = warp.channel %first
    %second = warp.ring {filler = 1, stages = 1}
    %values = warp.channel %second         // for a later loop
    ```

    becomes

    ```mlir
    %ring = warp.ring {filler = 1, stages = 4, offset = 0, barriers = 131072}
    %keys = warp.channel %ring
    %values = warp.channel %ring
    ```
  }];
}

def Distribute : PlanPass<"warp-distribute"> {
  let summary = "Turns parallel loops into a loop that strides over the grid";
  let description = [{
    Where one copy is the same along the last index and another along an earlier
    one, those two are walked in bands, so that the blocks in flight share both in
    L2. Where the work grows or shrinks along the last index, the iterations are
    sorted by it and dealt out in a snake. Where a condition skips whole
    iterations, the kernel gains `warp.dynamic`, and is launched with a block for each.

    ```mlir
    tile.parallel (%m, %n) in (%rows, %columns) { ... }
    ```

    becomes

    ```mlir
    %tiles = arith.muli %rows, %columns
    warp.grid %tiles
    %first = warp.block_index
    %blocks = warp.block_count
    scf.for %tile = %first to %tiles step %blocks {
      %n = arith.remui %tile, %columns
      %m = arith.divui %tile, %columns
      ...
    } {warp.tiles}
    ```
  }];
}

def GuardSelects : PlanPass<"warp-guard-selects"> {
  let summary = "Branches round the selects whose condition is the same in every lane";
  let description = [{
    A comparison of positions is decided for a whole tile by its corners, so a
    causal or windowed mask costs nothing away from the diagonal. On it, the
    positions are compared in 32 bits.

    ```mlir
    %inside = arith.cmpi sle, %columns, %rows : tensor<128x128xi64>
    %masked = arith.select %inside, %scores, %lowest
    ```

    becomes

    ```mlir
    %all_inside = arith.cmpi sle, %last_column, %first_row : i64
    %masked = scf.if %all_inside {
      scf.yield %scores
    } else {
      %inside = arith.cmpi sle, %narrow_columns, %narrow_rows : tensor<128x128xi32>
      %some = arith.select %inside, %scores, %lowest
      scf.yield %some
    }
    ```
  }];
}

def Schedule : PlanPass<"warp-schedule"> {
  let summary = "Gives each op a role, a pipeline stage and a place";
  let description = [{
    Decides from dependences and live registers, and records why.

    A slot is a pipeline stage and a place in the loop's steady state. The ops
    stay where they are, so the IR keeps its meaning. Here the second matmul of a
    loop's step moves to stage 1, where it overlaps the next step:

    ```mlir
    %scores = warp.dot "wgmma.bf16" %queries, %keys, %zeros
    %weights = tile.convert %scores
    %values = warp.wait %channel
    %more = warp.dot "wgmma.bf16" %weights, %values, %sum
    warp.release %channel
    ```

    becomes

    ```mlir
    %scores = warp.dot "wgmma.bf16" %queries, %keys, %zeros {warp.slot = array<i64: 0, 1>}
    %weights = tile.convert %scores {warp.slot = array<i64: 0, 4>}
    %values = warp.wait %channel {warp.slot = array<i64: 1, 0>}
    %more = warp.dot "wgmma.bf16" %weights, %values, %sum {warp.slot = array<i64: 1, 2>}
    warp.release %channel {warp.slot = array<i64: 1, 3>}
    ```

    The pass also gives each ring its producer, lets the consumers prefetch in
    negative stages, marks the loops whose matmuls stay in flight, and defers
    stores into the next tile.
  }];
}

def Expand : PlanPass<"warp-expand"> {
  let summary = "Applies the schedule";
  let description = [{
    Builds the roles, the prologue and epilogue of each pipeline, and the waits.

    ```mlir
    %total = scf.for ... iter_args(%sum = %zeros) {
      warp.acquire %channel
      warp.copy ... to %channel[0] by %map
      warp.commit %channel
      %b = warp.wait %channel
      %more = warp.dot "wgmma.bf16" %a, %b, %sum
      warp.release %channel
      scf.yield %more
    } {warp.in_flight}
    ```

    becomes

    ```mlir
    warp.roles warps [8, 1] {
      %issued = scf.for ... iter_args(%sum = %zeros) {
        %b = warp.wait %channel
        %more = warp.dot "wgmma.bf16" %a, %b, %sum {asynchronous}
        warp.dot_wait pending 1
        warp.release %channel {keep = 1}
        scf.yield %more
      } {warp.in_flight}
      %total = warp.dot_wait %issued pending 0
      warp.release %channel {keep = 0}
    }, {
      scf.for ... {
        warp.acquire %channel
        warp.copy ... to %channel[0] by %map
        warp.commit %channel
      }
    }
    ```
  }];
}

def PeelRaggedSteps : PlanPass<"warp-peel-ragged-steps"> {
  let summary = "Splits the shorter last step off a loop that masks its tile";
  let description = [{
    Only the last step of a loop over tiles can be short, so the others need no
    mask. General variants are left alone.

    ```mlir
    scf.for %i = %c0 to %steps step %c1 {
      %length = tile.length %start to %n at_most 128
      %masked = tile.mask %scores axis 1 from %length with %lowest
      ...
    }
    ```

    becomes

    ```mlir
    scf.for %i = %c0 to %whole_steps step %c1 {
      ...                                  // uses %scores
    }
    scf.if %is_ragged {
      %length = tile.length %start to %n at_most 128
      %masked = tile.mask %scores axis 1 from %length with %lowest
      ...
    }
    ```
  }];
}

def JoinProducts : PlanPass<"warp-join-products"> {
  let summary = "Lets one WGMMA serve two matmuls that share their left operand";
  let description = [{
    Two right operands that follow each other in a stage are one wider operand, and
    the left one is then read from shared memory once.

    ```mlir
    %x, %gate, %up = warp.wait %channel
    %g = warp.dot "wgmma.bf16" %x, %gate, %gates {asynchronous}
    %u = warp.dot "wgmma.bf16" %x, %up, %ups {asynchronous}
    warp.dot_wait pending 2
    ```

    becomes

    ```mlir
    %x, %gate, %up = warp.wait %channel
    %g = warp.dot "wgmma.bf16" %x, %gate, %gates {asynchronous, joined}
    %u = warp.dot "wgmma.bf16" %x, %up, %ups {asynchronous}
    warp.dot_wait pending 1
    ```
  }];
}

def FinishPlan : PlanPass<"warp-finish-plan"> {
  let summary = "Allocates shared memory and states the shape of the launch";
  let description = [{
    Schedules and expands a kernel that has not been, gives an offset to each
    buffer that lacks one, and verifies the plan as `warp-verify-plan` does. The
    module gains this version's mark.

    ```mlir
    gpu.func @f(...) kernel attributes {warp.cluster = 1, warp.expanded}
    ```

    becomes

    ```mlir
    gpu.func @f(...) kernel attributes {warp.launch = #warp.launch<
        threads = 384, shared = 229440, cluster = 1, persistent = true, dependent = true>}
    ```
  }];
}

def VerifyPlan : PlanPass<"warp-verify-plan"> {
  let summary = "Checks a finished plan for races and deadlocks";
  let description = [{
    `warp-finish-plan` runs the same checks, so every build is verified. They
    follow all paths through the control flow of each role:

    - A ring's filler acquires a stage, copies each row of each buffer once, and
      commits. Its reader waits and releases, holds no more stages than there
      are, and ends with none. No buffer is used after its release.
    - The result of an asynchronous matmul is only the addend of another until
      it has passed through `warp.dot_wait`. Until then, its buffers are neither
      released nor overwritten.
    - Turns are taken and passed alternately, and hold no barrier. A producer
      needs neither a barrier nor the scratch area.
    - Allocations are aligned and lie within the launch's shared memory. Those
      that overlap are never live together.

    Whether a filler and its reader take the same steps cannot be decided in
    general. The pass runs their scalar code on two sets of sample arguments, and
    reports a deadlock or a stage that is left over. It changes nothing, but

    ```mlir
    %keys = warp.wait %channel
    %scores = warp.dot "wgmma.bf16" %queries, %keys, %zeros {asynchronous}
    warp.release %channel
    %ready = warp.dot_wait %scores pending 0
    ```

    becomes

    ```
    error: 'warp.release' op frees a stage that a matmul in flight may read
    ```
  }];
}

#endif // KILN_WARP_PASSES_TD
