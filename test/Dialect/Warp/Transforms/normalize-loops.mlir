// RUN: cat %S/../Inputs/targets.mlir %s | kiln-opt --warp-normalize-loops | FileCheck %s

!operand = tensor<64x64xbf16>
!sum = tensor<64x64xf32>

gpu.module @sm_90a attributes {warp.target = #sm_90a} {
  // The counter follows from the index, in the loop and after it.
  // CHECK-LABEL: gpu.func @counter
  // CHECK-SAME:  %[[N:arg1]]: i64, %[[START:arg2]]: i64
  // CHECK:       %[[STEPS:.*]] = tile.count %[[START]] to %[[N]] by 64
  // CHECK:       scf.for %[[I:.*]] = %c0{{.*}} to %[[STEPS]] step %c1
  // CHECK:         %[[OFFSET:.*]] = arith.muli %[[I]], %c64
  // CHECK-NEXT:    %[[K:.*]] = arith.addi %[[OFFSET]], %[[START]]
  // CHECK-NEXT:    tile.store %[[K]]
  // CHECK:       %[[SPAN:.*]] = arith.muli %[[STEPS]], %c64
  // CHECK-NEXT:  %[[END:.*]] = arith.addi %[[SPAN]], %[[START]]
  // CHECK-NEXT:  tile.store %[[END]]
  gpu.func @counter(%p: !llvm.ptr<1>, %n: i64, %start: i64) kernel {
    %c64 = arith.constant 64 : i64
    %y = tile.view %p[%n] strides[] : !llvm.ptr<1> -> !tile.tensor<?xi64>
    %end = scf.while (%k = %start) : (i64) -> i64 {
      %more = arith.cmpi slt, %k, %n : i64
      scf.condition(%more) %k : i64
    } do {
    ^step(%k: i64):
      tile.store %k, %y[%k] : i64 -> !tile.tensor<?xi64>
      %next = arith.addi %k, %c64 : i64
      scf.yield %next : i64
    }
    tile.store %end, %y[%start] : i64 -> !tile.tensor<?xi64>
    gpu.return
  }

  // A step that is not known to be positive gives no count.
  // CHECK-LABEL: gpu.func @unknown_step
  // CHECK:       scf.while
  gpu.func @unknown_step(%p: !llvm.ptr<1>, %n: i64, %start: i64) kernel {
    %y = tile.view %p[%n] strides[] : !llvm.ptr<1> -> !tile.tensor<?xi64>
    %end = scf.while (%k = %start) : (i64) -> i64 {
      %more = arith.cmpi slt, %k, %n : i64
      scf.condition(%more) %k : i64
    } do {
    ^step(%k: i64):
      tile.store %k, %y[%k] : i64 -> !tile.tensor<?xi64>
      %next = arith.addi %k, %start : i64
      scf.yield %next : i64
    }
    tile.store %end, %y[%start] : i64 -> !tile.tensor<?xi64>
    gpu.return
  }

  // A scalar loop finds the first step that multiplies, and another each next one.
  // CHECK-LABEL: gpu.func @skipped_steps
  // CHECK-NOT:   scf.if
  // CHECK:       %[[FIRST:.*]] = scf.while
  // CHECK:       scf.while (%{{.*}} = %[[FIRST]], %{{.*}} = %{{.*}}) : (i64, tensor<64x64xf32>)
  // CHECK-NOT:     scf.if
  // CHECK:         %[[MORE:.*]] = tile.dot
  // CHECK:         %[[NEXT:.*]] = scf.while
  // CHECK:         scf.yield %[[NEXT]], %[[MORE]]
  gpu.func @skipped_steps(%p: !llvm.ptr<1>, %n: i64, %a: !operand, %zeros: !sum) kernel {
    %c0 = arith.constant 0 : i64
    %c1 = arith.constant 1 : i64
    %c64 = arith.constant 64 : i64
    %y = tile.view %p[%n, %n] strides[%n] : !llvm.ptr<1> -> !tile.tensor<?x?xf32>
    %total = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %zeros) -> !sum : i64 {
      %bit = arith.andi %i, %n : i64
      %wanted = arith.cmpi ne, %bit, %c0 : i64
      %next = scf.if %wanted -> !sum {
        %more = tile.dot %a, %a, %sum : !operand, !operand -> !sum
        scf.yield %more : !sum
      } else {
        scf.yield %sum : !sum
      }
      scf.yield %next : !sum
    }
    tile.store %total, %y[%c0 +: %c64, %c0 +: %c64] : !sum -> !tile.tensor<?x?xf32>
    gpu.return
  }

  // These steps change the accumulator even when they do not multiply.
  // CHECK-LABEL: gpu.func @resetting_steps
  // CHECK:       scf.for
  // CHECK:         scf.if
  gpu.func @resetting_steps(%p: !llvm.ptr<1>, %n: i64, %a: !operand, %zeros: !sum) kernel {
    %c0 = arith.constant 0 : i64
    %c1 = arith.constant 1 : i64
    %c64 = arith.constant 64 : i64
    %y = tile.view %p[%n, %n] strides[%n] : !llvm.ptr<1> -> !tile.tensor<?x?xf32>
    %total = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %zeros) -> !sum : i64 {
      %bit = arith.andi %i, %n : i64
      %wanted = arith.cmpi ne, %bit, %c0 : i64
      %next = scf.if %wanted -> !sum {
        %more = tile.dot %a, %a, %sum : !operand, !operand -> !sum
        scf.yield %more : !sum
      } else {
        scf.yield %zeros : !sum
      }
      scf.yield %next : !sum
    }
    tile.store %total, %y[%c0 +: %c64, %c0 +: %c64] : !sum -> !tile.tensor<?x?xf32>
    gpu.return
  }

  // CHECK-LABEL:   gpu.func @few_steps
  // CHECK-NOT:     scf.for
  // CHECK-COUNT-3: tile.load
  // CHECK-NOT:     tile.load
  gpu.func @few_steps(%p: !llvm.ptr<1>, %n: i64, %zeros: tensor<64xf32>) kernel {
    %c0 = arith.constant 0 : i64
    %c1 = arith.constant 1 : i64
    %c3 = arith.constant 3 : i64
    %y = tile.view %p[%n, %n] strides[%n] : !llvm.ptr<1> -> !tile.tensor<?x?xf32>
    %total = scf.for %i = %c0 to %c3 step %c1 iter_args(%sum = %zeros) -> tensor<64xf32> : i64 {
      %row = tile.load %y[%i, %c0 +: %n] : !tile.tensor<?x?xf32> -> tensor<64xf32>
      %next = arith.addf %sum, %row : tensor<64xf32>
      scf.yield %next : tensor<64xf32>
    }
    tile.store %total, %y[%c3, %c0 +: %n] : tensor<64xf32> -> !tile.tensor<?x?xf32>
    gpu.return
  }
}
