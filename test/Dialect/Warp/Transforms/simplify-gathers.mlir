// RUN: cat %S/../Inputs/targets.mlir %s | kiln-opt --warp-simplify-gathers | FileCheck %s

!positions = tensor<64xi64>
!rows = tensor<64x8xf32>
!line = !tile.tensor<?xf32>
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

  // Each eight positions are equal, so eight rows are loaded and repeated.
  // CHECK-LABEL: gpu.func @repeated
  // CHECK:       %[[ROWS:.*]] = tile.count %c0{{.*}} to %arg1 by 8
  // CHECK:       tile.load %{{.*}} +: %[[ROWS]], {{.*}} -> tensor<8x8xf32>
  // CHECK:       tile.broadcast {{.*}} -> tensor<8x8x8xf32>
  // CHECK-NEXT:  tile.reshape {{.*}} -> tensor<64x8xf32>
  // A start that may lie within a run rules that out.
  // CHECK:       tile.load {{.*}} gathered
  gpu.func @repeated(%p: !llvm.ptr<1>, %n: i64, %start: i64) kernel {
    %c0 = arith.constant 0 : i64
    %c8 = arith.constant 8 : i64
    %x = tile.view %p[%n, %n] strides[%n] : !llvm.ptr<1> -> !matrix
    %lanes = tile.iota : !positions
    %eight = tile.splat %c8 : !positions
    %aligned = arith.floordivsi %lanes, %eight : !positions
    %a = tile.load %x[%aligned : !positions, %c0 +: %c8] gathered(%n) : !matrix -> !rows
    %shift = tile.splat %start : !positions
    %shifted = arith.addi %lanes, %shift : !positions
    %other = arith.floordivsi %shifted, %eight : !positions
    %b = tile.load %x[%other : !positions, %c0 +: %c8] gathered(%n) : !matrix -> !rows
    %both = arith.addf %a, %b : !rows
    tile.store %both, %x[%c0 +: %n, %c0 +: %c8] : !rows -> !matrix
    gpu.return
  }

  // The even and odd elements are exchanged by one load and one store. The last
  // load follows a store, and so joins neither of the first two.
  // CHECK-LABEL: gpu.func @interleaved
  // CHECK:       tile.load {{.*}} -> tensor<128xf32>
  // CHECK-NEXT:  %[[PAIRS:.*]] = tile.reshape {{.*}} -> tensor<64x2xf32>
  // CHECK-NEXT:  %[[EVEN:.*]] = tile.slice %[[PAIRS]] axis 1 at 0
  // CHECK-NEXT:  %[[ODD:.*]] = tile.slice %[[PAIRS]] axis 1 at 1
  // CHECK:       tile.stack %[[ODD]], %[[EVEN]]
  // CHECK:       tile.store {{.*}} : tensor<128xf32>
  // CHECK:       tile.load {{.*}} gathered
  gpu.func @interleaved(%p: !llvm.ptr<1>, %n: i64) kernel {
    %c0 = arith.constant 0 : i64
    %c1 = arith.constant 1 : i64
    %c2 = arith.constant 2 : i64
    %x = tile.view %p[%n] strides[] : !llvm.ptr<1> -> !line
    %lanes = tile.iota : !positions
    %one = tile.splat %c1 : !positions
    %two = tile.splat %c2 : !positions
    %even = arith.muli %lanes, %two : !positions
    %odd = arith.addi %even, %one : !positions
    %a = tile.load %x[%even : !positions] gathered(%n) : !line -> tensor<64xf32>
    %b = tile.load %x[%odd : !positions] gathered(%n) : !line -> tensor<64xf32>
    tile.store %a, %x[%odd : !positions] gathered(%n) : tensor<64xf32> -> !line
    tile.store %b, %x[%even : !positions] gathered(%n) : tensor<64xf32> -> !line
    %c = tile.load %x[%odd : !positions] gathered(%n) : !line -> tensor<64xf32>
    tile.store %c, %x[%c0 +: %n] : tensor<64xf32> -> !line
    gpu.return
  }
}
