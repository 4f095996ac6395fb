// RUN: cat %S/../Inputs/targets.mlir %s | kiln-opt --warp-form-mma-role | FileCheck %s

#layout = #warp.layout<rank 2 registers [(2, 1, 1), (16, 1, 8), (4, 0, 8)] threads [(4, 1, 2), (8, 0, 1), (4, 0, 32), (2, 1, 128)]>
!sum = tensor<128x256xf32, #layout>
!matrix = !tile.tensor<?x?xbf16>
!left = !warp.buffer<128x64xbf16, swizzled 128>
!right = !warp.buffer<256x64xbf16, swizzled 128>
!operands = !warp.channel<!left, !right>

gpu.module @sm_100a attributes {warp.target = #sm_100a} {
  // The role reads the operands' ring, and fills a ring of results in tensor memory.
  // CHECK-LABEL: gpu.func @from_zeros
  // CHECK-NEXT:  warp.ring {filler = 1 : i64, reader = 2
  // CHECK:       %[[RING:.*]] = warp.ring {filler = 2 : i64, stages = 2 : i64, tensor_memory}
  // CHECK-NEXT:  %[[RESULTS:.*]] = warp.channel %[[RING]]
  // CHECK:       warp.acquire %[[RESULTS]]
  // CHECK-NEXT:  %[[START:.*]] = warp.accumulator %[[RESULTS]][0]
  // CHECK-NEXT:  scf.for {{.*}} = %[[START]])
  // CHECK:       warp.commit %[[RESULTS]]
  // CHECK-NEXT:  %[[STAGE:.*]] = warp.wait %[[RESULTS]]
  // CHECK-NEXT:  %[[SUM:.*]] = warp.read %[[STAGE]]
  // CHECK-NEXT:  warp.release %[[RESULTS]]
  // CHECK-NEXT:  tile.store %[[SUM]]
  gpu.func @from_zeros(%p: !llvm.ptr<1> {warp.multiple_of = 16}, %n: i64 {warp.multiple_of = 8, warp.within = array<i64: 1, 65536>},
      %q: !llvm.ptr<1>, %map: !llvm.ptr) kernel attributes {warp.compute_warps = 8} {
    %ring = warp.ring {filler = 1, stages = 1}
    %operands = warp.channel %ring : !operands
    %c0 = arith.constant 0 : i64
    %c1 = arith.constant 1 : i64
    %c64 = arith.constant 64 : i64
    %c128 = arith.constant 128 : i64
    %c256 = arith.constant 256 : i64
    %first = arith.constant 0.0 : f32
    %x = tile.view %p[%n, %n] strides[%n] : !llvm.ptr<1> -> !matrix
    %y = tile.view %q[%n, %n] strides[%n] : !llvm.ptr<1> -> !tile.tensor<?x?xf32>
    tile.parallel (%i, %j) in (%n, %n) {
      %start = tile.splat %first : !sum
      %sum = scf.for %k = %c0 to %n step %c1 iter_args(%acc = %start) -> !sum : i64 {
        warp.acquire %operands : !operands
        warp.copy %x[%i +: %c128, %k +: %c64] to %operands[0] by %map : !llvm.ptr {capacities = array<i64: 128, 64>} : !matrix, !operands
        warp.copy %x[%j +: %c256, %k +: %c64] to %operands[1] by %map : !llvm.ptr {capacities = array<i64: 256, 64>} : !matrix, !operands
        warp.commit %operands : !operands
        %a, %b = warp.wait %operands : !operands -> !left, !right
        %next = warp.dot "tcgen05.bf16" %a, %b, %acc {depth = 64, layout = #layout, rhs_transposed} : !left, !right -> !sum
        warp.release %operands : !operands
        scf.yield %next : !sum
      }
      tile.store %sum, %y[%i +: %c128, %j +: %c256] : !sum -> !tile.tensor<?x?xf32>
    }
    gpu.return
  }

  // Only the consumers can put other values in an accumulator.
  // CHECK-LABEL: gpu.func @from_ones
  // CHECK-SAME:  the consumers work on an accumulator before a matmul adds to it
  // CHECK-NOT:   {{reader = |tensor_memory}}
  gpu.func @from_ones(%p: !llvm.ptr<1> {warp.multiple_of = 16}, %n: i64 {warp.multiple_of = 8, warp.within = array<i64: 1, 65536>},
      %q: !llvm.ptr<1>, %map: !llvm.ptr) kernel attributes {warp.compute_warps = 8} {
    %ring = warp.ring {filler = 1, stages = 1}
    %operands = warp.channel %ring : !operands
    %c0 = arith.constant 0 : i64
    %c1 = arith.constant 1 : i64
    %c64 = arith.constant 64 : i64
    %c128 = arith.constant 128 : i64
    %c256 = arith.constant 256 : i64
    %first = arith.constant 1.0 : f32
    %x = tile.view %p[%n, %n] strides[%n] : !llvm.ptr<1> -> !matrix
    %y = tile.view %q[%n, %n] strides[%n] : !llvm.ptr<1> -> !tile.tensor<?x?xf32>
    tile.parallel (%i, %j) in (%n, %n) {
      %start = tile.splat %first : !sum
      %sum = scf.for %k = %c0 to %n step %c1 iter_args(%acc = %start) -> !sum : i64 {
        warp.acquire %operands : !operands
        warp.copy %x[%i +: %c128, %k +: %c64] to %operands[0] by %map : !llvm.ptr {capacities = array<i64: 128, 64>} : !matrix, !operands
        warp.copy %x[%j +: %c256, %k +: %c64] to %operands[1] by %map : !llvm.ptr {capacities = array<i64: 256, 64>} : !matrix, !operands
        warp.commit %operands : !operands
        %a, %b = warp.wait %operands : !operands -> !left, !right
        %next = warp.dot "tcgen05.bf16" %a, %b, %acc {depth = 64, layout = #layout, rhs_transposed} : !left, !right -> !sum
        warp.release %operands : !operands
        scf.yield %next : !sum
      }
      tile.store %sum, %y[%i +: %c128, %j +: %c256] : !sum -> !tile.tensor<?x?xf32>
    }
    gpu.return
  }
}
