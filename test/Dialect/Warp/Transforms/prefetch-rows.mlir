// RUN: kiln-opt %s --warp-prefetch-rows | FileCheck %s --implicit-check-not=warp.ahead

// The L2 holds 4,000 bytes for each of 10 SMs.
#small = #warp.target<{name = "sm_80", ptx_target = "sm_80", ptx_version = 80, major = 8, minor = 0,
  compatibility = "forward", cluster_size = 1, shared_opt_in = 166912, shared_per_sm = 167936,
  capabilities = [], costs = {cache_size = 4000.0, sm_count = 10.0},
  blocks_per_sm = 32, grid_x = 2147483647, grid_y = 65535, grid_z = 65535,
  registers_per_block = 65536, registers_per_sm = 65536, registers_per_thread = 255,
  shared_reserved = 1024, shared_static = 49152, threads_per_block = 1024, threads_per_sm = 2048}>
!matrix = !tile.tensor<?x?xf32>
!row = tensor<512xf32, #warp.layout<rank 1 registers [(4, 0, 1)] threads [(128, 0, 4)]>>

gpu.module @small attributes {warp.target = #small} {
  // The block's own row looks a quarter of the L2 ahead. The row that all blocks load does not.
  // CHECK-LABEL: gpu.func @reduces
  // CHECK:       tile.parallel (%[[R:.*]]) in
  // CHECK-NEXT:    tile.load %{{.*}}[%[[R]], {{.*}} {warp.ahead = 10000 : i64}
  gpu.func @reduces(%p: !llvm.ptr<1>, %q: !llvm.ptr<1>, %n: i64)
      kernel attributes {warp.compute_warps = 4, warp.fallback = @reduces} {
    %c0 = arith.constant 0 : i64
    %c512 = arith.constant 512 : i64
    %x = tile.view %p[%n, %n] strides[%n] : !llvm.ptr<1> -> !matrix
    %y = tile.view %q[%n, %n] strides[%n] : !llvm.ptr<1> -> !matrix
    tile.parallel (%r) in (%n) {
      %row = tile.load %x[%r, %c0 +: %c512] : !matrix -> !row
      %weights = tile.load %x[%c0, %c0 +: %c512] : !matrix -> !row
      %terms = arith.mulf %row, %weights : !row
      %sum = tile.reduce sum %terms axis 0 : !row -> f32
      tile.store %sum, %y[%r, %c0] : f32 -> !matrix
    }
    gpu.return
  }

  // A kernel that does not reduce prefetches nothing.
  // CHECK-LABEL: gpu.func @copies
  gpu.func @copies(%p: !llvm.ptr<1>, %q: !llvm.ptr<1>, %n: i64)
      kernel attributes {warp.compute_warps = 4, warp.fallback = @copies} {
    %c0 = arith.constant 0 : i64
    %c512 = arith.constant 512 : i64
    %x = tile.view %p[%n, %n] strides[%n] : !llvm.ptr<1> -> !matrix
    %y = tile.view %q[%n, %n] strides[%n] : !llvm.ptr<1> -> !matrix
    tile.parallel (%r) in (%n) {
      %row = tile.load %x[%r, %c0 +: %c512] : !matrix -> !row
      tile.store %row, %y[%r, %c0 +: %c512] : !row -> !matrix
    }
    gpu.return
  }
}
