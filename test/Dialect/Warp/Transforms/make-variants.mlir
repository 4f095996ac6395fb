// RUN: cat %S/../Inputs/targets.mlir %s | kiln-opt --warp-make-variants | FileCheck %s

!matrix = !tile.tensor<?x?xbf16>

gpu.module @sm_90a attributes {warp.target = #sm_90a} {
  // CHECK-LABEL: gpu.func @rows(
  // CHECK-SAME:  %arg0: !llvm.ptr<1> {warp.multiple_of = 16 : i64},
  // CHECK-SAME:  %arg1: i64 {warp.within = array<i64: 1, 1073741824>},
  // CHECK-SAME:  %arg2: i64 {warp.within = array<i64: 1, 1073741824>},
  // CHECK-SAME:  %arg3: i64 {warp.multiple_of = 8 : i64})
  // CHECK-SAME:  warp.fallback = @rows_general
  // CHECK:       gpu.func @rows_general(%arg0: !llvm.ptr<1>, %arg1: i64, %arg2: i64, %arg3: i64)
  gpu.func @rows(%p: !llvm.ptr<1>, %rows: i64, %columns: i64, %stride: i64) kernel {
    %c0 = arith.constant 0 : i64
    %x = tile.view %p[%rows, %columns] strides[%stride] : !llvm.ptr<1> -> !matrix
    %row = tile.load %x[%c0, %c0 +: %columns] : !matrix -> tensor<64xbf16>
    gpu.return
  }

  // A kernel that reduces leaves the tails of rows to a variant of their own.
  // CHECK-LABEL: gpu.func @sum(
  // CHECK-SAME:  %arg1: i64 {warp.multiple_of = 8 : i64})
  // CHECK-SAME:  warp.fallback = @sum_ragged
  // CHECK:       gpu.func @sum_ragged(%arg0: !llvm.ptr<1> {warp.multiple_of = 16 : i64}, %arg1: i64)
  // CHECK-SAME:  warp.fallback = @sum_general
  // CHECK:       gpu.func @sum_general(%arg0: !llvm.ptr<1>, %arg1: i64)
  gpu.func @sum(%p: !llvm.ptr<1>, %n: i64) kernel {
    %c0 = arith.constant 0 : i64
    %x = tile.view %p[%n] strides[] : !llvm.ptr<1> -> !tile.tensor<?xbf16>
    %row = tile.load %x[%c0 +: %n] : !tile.tensor<?xbf16> -> tensor<64xbf16>
    %wide = tile.convert %row : tensor<64xbf16> -> tensor<64xf32>
    %sum = tile.reduce sum %wide axis 0 : tensor<64xf32> -> f32
    gpu.return
  }

  // No alignment speeds up a column, so there is one variant.
  // CHECK-LABEL: gpu.func @column(%arg0: !llvm.ptr<1>, %arg1: i64)
  // CHECK-NOT:   general
  gpu.func @column(%p: !llvm.ptr<1>, %n: i64) kernel {
    %c0 = arith.constant 0 : i64
    %x = tile.view %p[%n, %n] strides[%n] : !llvm.ptr<1> -> !matrix
    %column = tile.load %x[%c0 +: %n, %c0] : !matrix -> tensor<64xbf16>
    gpu.return
  }
}
