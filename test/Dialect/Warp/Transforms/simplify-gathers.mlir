// RUN: cat %S/../Inputs/targets.mlir %s | kiln-opt --warp-simplify-gathers | FileCheck %s

!positions = tensor<64xi64>
!rows = tensor<64x8xf32>
!matrix = !tile.tensor<?x?xf32>

gpu.module @sm_90a attributes {warp.target = #sm_90a} {
  // CHECK-LABEL: gpu.func @shifted
  // CHECK-SAME:  %[[N:arg1]]: i64, %[[START:arg2]]: i64
  // CHECK:       %[[FIRST:.*]] = arith.subi %[[START]], %[[N]] : i64
  // CHECK:       tile.load %{{.*}}[%[[FIRST]] +: %[[N]], %c0
  // CHECK:       tile.store %{{.*}}[%[[START]] +: %[[N]], %c0
  gpu.func @shifted(%p: !llvm.ptr<1>, %n: i64, %start: i64) kernel {
    %c0 = arith.constant 0 : i64
    %c8 = arith.constant 8 : i64
    %x = tile.view %p[%n, %n] strides[%n] : !llvm.ptr<1> -> !matrix
    %lanes = tile.iota : !positions
    %ahead = tile.splat %start : !positions
    %behind = tile.splat %n : !positions
    %to = arith.addi %ahead, %lanes : !positions
    %from = arith.subi %to, %behind : !positions
    %rows = tile.load %x[%from : !positions, %c0 +: %c8] gathered(%n) : !matrix -> !rows
    tile.store %rows, %x[%to : !positions, %c0 +: %c8] gathered(%n) : !rows -> !matrix
    gpu.return
  }

  // Positions that run backwards or skip some stay a gather.
  // CHECK-LABEL: gpu.func @others
  // CHECK:       tile.load {{.*}} gathered
  // CHECK:       tile.store {{.*}} gathered
  gpu.func @others(%p: !llvm.ptr<1>, %n: i64, %start: i64) kernel {
    %c0 = arith.constant 0 : i64
    %c8 = arith.constant 8 : i64
    %x = tile.view %p[%n, %n] strides[%n] : !llvm.ptr<1> -> !matrix
    %lanes = tile.iota : !positions
    %last = tile.splat %start : !positions
    %from = arith.subi %last, %lanes : !positions
    %to = arith.addi %lanes, %lanes : !positions
    %rows = tile.load %x[%from : !positions, %c0 +: %c8] gathered(%n) : !matrix -> !rows
    tile.store %rows, %x[%to : !positions, %c0 +: %c8] gathered(%n) : !rows -> !matrix
    gpu.return
  }
}
