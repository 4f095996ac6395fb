// RUN: cat %S/../Inputs/targets.mlir %s | kiln-opt --warp-form-pairs | FileCheck %s

#layout = #warp.layout<rank 2 registers [(2, 1, 1), (16, 1, 8), (4, 0, 8)] threads [(4, 1, 2), (8, 0, 1), (4, 0, 32), (2, 1, 128)]>
!sum = tensor<128x256xf32, #layout>
!matrix = !tile.tensor<?x?xbf16>
!left = !warp.buffer<128x64xbf16, swizzled 128>
!right = !warp.buffer<256x64xbf16, swizzled 128>
!operands = !warp.channel<!left, !right>
!result = !warp.buffer<128x256xf32, plain 64>
!results = !warp.channel<!result>

gpu.module @sm_100a attributes {warp.target = #sm_100a} {
  // Blocks that differ only in %i have the same right operand, so each copies 128 of its 256 rows.
  // CHECK-LABEL: gpu.func @shared_right
  // CHECK-SAME:  warp.paired
  // CHECK-NEXT:  warp.ring {filler = 1 : i64, multicast
  // CHECK-NEXT:  warp.channel {{.*}}<<128x64xbf16, swizzled 128>, <128x64xbf16, swizzled 128>>
  // CHECK-NEXT:  warp.ring {filler = 2 : i64, multicast
  // CHECK:       tile.parallel (%{{.*}}, %[[J:.*]]) in {{.*}} {cluster = array<i64: 2, 1>}
  // CHECK:         %[[BLOCK:.*]] = warp.block_index
  // CHECK:         %[[RANK:.*]] = arith.remui %[[BLOCK]], %c2
  // CHECK:         %[[HALF:.*]] = arith.muli %[[RANK]], %c128
  // CHECK-NEXT:    %[[ROW:.*]] = arith.addi %[[J]], %[[HALF]]
  // CHECK:         warp.copy %{{.*}}[%[[ROW]] +: %c128{{.*}} {capacities = array<i64: 128, 64>}
  gpu.func @shared_right(%p: !llvm.ptr<1> {warp.multiple_of = 16}, %n: i64 {warp.multiple_of = 8, warp.within = array<i64: 1, 65536>},
      %q: !llvm.ptr<1>, %map: !llvm.ptr) kernel attributes {warp.compute_warps = 8} {
    %ring = warp.ring {filler = 1, reader = 2, stages = 1}
    %operands = warp.channel %ring : !operands
    %result_ring = warp.ring {filler = 2, stages = 2, tensor_memory}
    %results = warp.channel %result_ring : !results
    %c0 = arith.constant 0 : i64
    %c1 = arith.constant 1 : i64
    %c64 = arith.constant 64 : i64
    %c128 = arith.constant 128 : i64
    %c256 = arith.constant 256 : i64
    %x = tile.view %p[%n, %n] strides[%n] : !llvm.ptr<1> -> !matrix
    %y = tile.view %q[%n, %n] strides[%n] : !llvm.ptr<1> -> !tile.tensor<?x?xf32>
    tile.parallel (%i, %j) in (%n, %n) {
      warp.acquire %results : !results
      %start = warp.accumulator %results[0] : !results -> !sum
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
      warp.commit %results : !results
      %stage = warp.wait %results : !results -> !result
      %read = warp.read %stage : !result -> !sum
      warp.release %results : !results
      tile.store %read, %y[%i +: %c128, %j +: %c256] : !sum -> !tile.tensor<?x?xf32>
    }
    gpu.return
  }

  // CHECK-LABEL: gpu.func @own_right
  // CHECK-SAME:  no two blocks have the same right operands
  // CHECK-NOT:   {{paired|multicast|cluster = }}
  gpu.func @own_right(%p: !llvm.ptr<1> {warp.multiple_of = 16}, %n: i64 {warp.multiple_of = 8, warp.within = array<i64: 1, 65536>},
      %q: !llvm.ptr<1>, %map: !llvm.ptr) kernel attributes {warp.compute_warps = 8} {
    %ring = warp.ring {filler = 1, reader = 2, stages = 1}
    %operands = warp.channel %ring : !operands
    %result_ring = warp.ring {filler = 2, stages = 2, tensor_memory}
    %results = warp.channel %result_ring : !results
    %c0 = arith.constant 0 : i64
    %c1 = arith.constant 1 : i64
    %c64 = arith.constant 64 : i64
    %c128 = arith.constant 128 : i64
    %c256 = arith.constant 256 : i64
    %x = tile.view %p[%n, %n] strides[%n] : !llvm.ptr<1> -> !matrix
    %y = tile.view %q[%n, %n] strides[%n] : !llvm.ptr<1> -> !tile.tensor<?x?xf32>
    tile.parallel (%i, %j) in (%n, %n) {
      %row = arith.addi %i, %j : i64
      warp.acquire %results : !results
      %start = warp.accumulator %results[0] : !results -> !sum
      %sum = scf.for %k = %c0 to %n step %c1 iter_args(%acc = %start) -> !sum : i64 {
        warp.acquire %operands : !operands
        warp.copy %x[%i +: %c128, %k +: %c64] to %operands[0] by %map : !llvm.ptr {capacities = array<i64: 128, 64>} : !matrix, !operands
        warp.copy %x[%row +: %c256, %k +: %c64] to %operands[1] by %map : !llvm.ptr {capacities = array<i64: 256, 64>} : !matrix, !operands
        warp.commit %operands : !operands
        %a, %b = warp.wait %operands : !operands -> !left, !right
        %next = warp.dot "tcgen05.bf16" %a, %b, %acc {depth = 64, layout = #layout, rhs_transposed} : !left, !right -> !sum
        warp.release %operands : !operands
        scf.yield %next : !sum
      }
      warp.commit %results : !results
      %stage = warp.wait %results : !results -> !result
      %read = warp.read %stage : !result -> !sum
      warp.release %results : !results
      tile.store %read, %y[%i +: %c128, %j +: %c256] : !sum -> !tile.tensor<?x?xf32>
    }
    gpu.return
  }
}
