// RUN: cat %S/../Inputs/targets.mlir %s | kiln-opt --warp-distribute | FileCheck %s

gpu.module @sm_90a attributes {warp.target = #sm_90a} {
  // CHECK-LABEL: gpu.func @two_indices
  // CHECK-SAME:  warp.cluster = 1
  // CHECK:       %[[TILES:.*]] = arith.muli %arg1, %arg2
  // CHECK:       warp.grid %[[TILES]]
  // CHECK-DAG:   %[[FIRST:.*]] = warp.block_index
  // CHECK-DAG:   %[[BLOCKS:.*]] = warp.block_count
  // CHECK:       scf.for %[[TILE:.*]] = %[[FIRST]] to %{{.*}} step %[[BLOCKS]]
  // CHECK-DAG:     %[[COLUMN:.*]] = arith.remui %[[TILE]], %arg2
  // CHECK-DAG:     %[[ROW:.*]] = arith.divui %[[TILE]], %arg2
  // CHECK:         tile.store %[[ROW]], %{{.*}}[%[[COLUMN]]]
  // CHECK-NEXT:  } {warp.tiles}
  gpu.func @two_indices(%p: !llvm.ptr<1>, %n: i64, %columns: i64)
      kernel attributes {warp.compute_warps = 4} {
    %y = tile.view %p[%n] strides[] : !llvm.ptr<1> -> !tile.tensor<?xi64>
    tile.parallel (%row, %column) in (%n, %columns) {
      tile.store %row, %y[%column] : i64 -> !tile.tensor<?xi64>
    }
    gpu.return
  }

  // A block of a cluster that has no iteration left stores nothing.
  // CHECK-LABEL: gpu.func @cluster
  // CHECK-SAME:  warp.cluster = 2
  // CHECK:       %[[ACTIVE:.*]] = arith.cmpi ult, %{{.*}}, %arg1
  // CHECK:       scf.if %[[ACTIVE]]
  // CHECK-NEXT:    tile.store
  gpu.func @cluster(%p: !llvm.ptr<1>, %n: i64, %columns: i64)
      kernel attributes {warp.compute_warps = 4} {
    %y = tile.view %p[%n] strides[] : !llvm.ptr<1> -> !tile.tensor<?xi64>
    tile.parallel (%row, %column) in (%n, %columns) attributes {cluster = array<i64: 2, 1>} {
      tile.store %row, %y[%column] : i64 -> !tile.tensor<?xi64>
    }
    gpu.return
  }

  // A variant may leave huge grids to its fallback. Each block then has one iteration, and its
  // indices have the bits that the conditions allow.
  // CHECK-LABEL: gpu.func @bounded
  // CHECK:       warp.grid {{.*}} {warp.within = array<i64: 0, 2147483647>}
  // CHECK:       %[[FIRST:.*]] = warp.block_index
  // CHECK:       %[[END:.*]] = arith.addi %[[FIRST]], %c1
  // CHECK:       scf.for %{{.*}} = %[[FIRST]] to %[[END]] step %c1
  // CHECK:         %[[ROW:.*]] = arith.andi %{{.*}}, %c1023
  // CHECK:         tile.store %[[ROW]]
  gpu.func @bounded(%p: !llvm.ptr<1>, %n: i64 {warp.within = array<i64: 1, 1000>}, %columns: i64)
      kernel attributes {warp.compute_warps = 4, warp.fallback = @two_indices} {
    %y = tile.view %p[%n] strides[] : !llvm.ptr<1> -> !tile.tensor<?xi64>
    tile.parallel (%row, %column) in (%n, %columns) {
      scf.for %i = %column to %n step %columns : i64 {
        tile.store %row, %y[%i] : i64 -> !tile.tensor<?xi64>
      }
    }
    gpu.return
  }

  // An iteration this short is over before the GPU could start another block.
  // CHECK-LABEL: gpu.func @short
  // CHECK-SAME:  warp.persistent
  // CHECK:       %[[BLOCKS:.*]] = warp.block_count
  // CHECK:       scf.for {{.*}} step %[[BLOCKS]]
  gpu.func @short(%p: !llvm.ptr<1>, %n: i64)
      kernel attributes {warp.compute_warps = 4, warp.fallback = @two_indices} {
    %y = tile.view %p[%n] strides[] : !llvm.ptr<1> -> !tile.tensor<?xi64>
    tile.parallel (%i) in (%n) {
      tile.store %i, %y[%i] : i64 -> !tile.tensor<?xi64>
    }
    gpu.return
  }
}
