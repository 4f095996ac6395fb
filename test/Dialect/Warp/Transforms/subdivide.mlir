// RUN: kiln-opt %s --warp-subdivide 2> %t.log | FileCheck %s
// RUN: FileCheck %s --check-prefix=WARNING < %t.log
// WARNING-COUNT-3: warning: for sm_80, this kernel takes subdivided tiles

#sm_80 = #warp.target<{name = "sm_80", ptx_target = "sm_80", ptx_version = 80, major = 8, minor = 0,
  compatibility = "forward", cluster_size = 1, shared_opt_in = 166912, shared_per_sm = 167936,
  capabilities = [], blocks_per_sm = 32, grid_x = 2147483647, grid_y = 65535, grid_z = 65535,
  registers_per_block = 65536, registers_per_sm = 65536, registers_per_thread = 255,
  shared_reserved = 1024, shared_static = 49152, threads_per_block = 1024, threads_per_sm = 2048}>
!line = !tile.tensor<?xf32>

module attributes {warp.subdivisions = {sm_80 = {halved = 1, summed = 1, reread = 1, shifted = 1}}} {
gpu.module @sm_80 attributes {warp.target = #sm_80} {
  // Both halves move their own elements, and the first one writes the scalar.
  // CHECK-LABEL: gpu.func @halved(
  // CHECK-SAME:  warp.form = 1
  // CHECK:       %[[TWICE:.*]] = arith.muli %{{.*}}, %c2_i64
  // CHECK:       tile.parallel (%[[I:.*]]) in (%[[TWICE]])
  // CHECK:         %[[HALF:.*]] = arith.remui %[[I]], %c2_i64
  // CHECK:         tile.load %{{.*}}[%[[START:.*]] +: %[[LENGTH:.*]]] : {{.*}} -> tensor<256xf32>
  // CHECK:         tile.store %{{.*}}[%[[START]] +: %[[LENGTH]]]
  // CHECK:         %[[FIRST:.*]] = arith.cmpi eq, %[[HALF]], %c0_i64
  // CHECK:         scf.if %[[FIRST]]
  // CHECK-NEXT:      tile.store
  gpu.func @halved(%p: !llvm.ptr<1>, %q: !llvm.ptr<1>, %n: i64, %tiles: i64, %mark: f32) kernel {
    %c512 = arith.constant 512 : i64
    %x = tile.view %p[%n] strides[] : !llvm.ptr<1> -> !line
    %marks = tile.view %q[%tiles] strides[] : !llvm.ptr<1> -> !line
    tile.parallel (%i) in (%tiles) {
      %start = arith.muli %i, %c512 : i64
      %length = tile.length %start to %n at_most 512
      %old = tile.load %x[%start +: %length] : !line -> tensor<512xf32>
      %new = arith.mulf %old, %old : tensor<512xf32>
      tile.store %new, %x[%start +: %length] : tensor<512xf32> -> !line
      tile.store %mark, %marks[%i] : f32 -> !line
    }
    gpu.return
  }

  // CHECK-LABEL: gpu.func @summed(
  // CHECK:       scf.for %{{.*}} = %c0_i64 to %c4_i64 {{.*}} iter_args(%[[SUM:.*]] = %cst)
  // CHECK:         %[[PIECE:.*]] = tile.load {{.*}} -> tensor<8192xf32>
  // CHECK-NEXT:    %[[PART:.*]] = tile.reduce sum %[[PIECE]]
  // CHECK-NEXT:    arith.addf %[[SUM]], %[[PART]]
  gpu.func @summed(%p: !llvm.ptr<1>, %q: !llvm.ptr<1>, %n: i64) kernel {
    %all = arith.constant 32768 : i64
    %x = tile.view %p[%n] strides[] : !llvm.ptr<1> -> !line
    %y = tile.view %q[%n] strides[] : !llvm.ptr<1> -> !line
    tile.parallel (%i) in (%n) {
      %terms = tile.load %x[%i +: %all] : !line -> tensor<32768xf32>
      %sum = tile.reduce sum %terms axis 0 : tensor<32768xf32> -> f32
      tile.store %sum, %y[%i] : f32 -> !line
    }
    gpu.return
  }

  // The row has two uses, and each loads its own pieces.
  // CHECK-LABEL: gpu.func @reread(
  // CHECK:       scf.for
  // CHECK:         tile.load {{.*}} -> tensor<8192xf32>
  // CHECK-NEXT:    tile.reduce max
  // CHECK:       scf.for
  // CHECK:         tile.load {{.*}} -> tensor<8192xf32>
  // CHECK:         tile.store {{.*}} : tensor<8192xf32>
  gpu.func @reread(%p: !llvm.ptr<1>, %q: !llvm.ptr<1>, %n: i64) kernel {
    %all = arith.constant 32768 : i64
    %x = tile.view %p[%n] strides[] : !llvm.ptr<1> -> !line
    %y = tile.view %q[%n] strides[] : !llvm.ptr<1> -> !line
    tile.parallel (%i) in (%n) {
      %start = arith.muli %i, %all : i64
      %row = tile.load %x[%start +: %all] : !line -> tensor<32768xf32>
      %top = tile.reduce max %row axis 0 : tensor<32768xf32> -> f32
      %tops = tile.splat %top : tensor<32768xf32>
      %gaps = arith.subf %row, %tops : tensor<32768xf32>
      tile.store %gaps, %y[%start +: %all] : tensor<32768xf32> -> !line
    }
    gpu.return
  }

  // One half would overwrite an element that the other has yet to read.
  // CHECK-LABEL: gpu.func @shifted(
  // CHECK-SAME:  warp.form = 0
  // CHECK:       tile.load {{.*}} -> tensor<512xf32>
  gpu.func @shifted(%p: !llvm.ptr<1>, %n: i64) kernel {
    %c0 = arith.constant 0 : i64
    %c1 = arith.constant 1 : i64
    %c512 = arith.constant 512 : i64
    %x = tile.view %p[%n] strides[] : !llvm.ptr<1> -> !line
    tile.parallel (%i) in (%c1) {
      %old = tile.load %x[%c0 +: %c512] : !line -> tensor<512xf32>
      tile.store %old, %x[%c1 +: %c512] : tensor<512xf32> -> !line
    }
    gpu.return
  }
}
}
