// RUN: kiln-opt %s --convert-gpu-host-to-llvm --split-input-file --verify-diagnostics

// expected-error @below {{already exports a function that ends in '_init'}}
func.func @init() { return }

// -----

func.func @f() attributes {tile.entry} { return }
// expected-error @below {{ends in '_f_dl'; rename 'f_dl'}}
func.func @f_dl() attributes {tile.entry} { return }

// -----

// expected-error @below {{'a.b' cannot be part of a C name}}
func.func @a.b() { return }

// -----

// expected-error @below {{starts with the reserved 'kiln_'}}
func.func private @kiln_launch() { return }

// -----

// expected-warning @below {{'f' is not exported, since a C function cannot take a 'memref<*xf32>'}}
func.func @f(%x: memref<*xf32>) { return }

// -----

// expected-warning @below {{cannot return a 'memref<4xf32>'}}
func.func @f(%x: memref<4xf32>) -> memref<4xf32> { return %x : memref<4xf32> }

// -----

func.func private @f(%x: memref<4xf32, strided<[2]>>) {
  // expected-error @below {{needs a memref without a layout}}
  gpu.memcpy %x, %x : memref<4xf32, strided<[2]>>, memref<4xf32, strided<[2]>>
  return
}

// -----

func.func @f(%x: memref<4xf64>, %value: f64) {
  // expected-error @below {{needs a value of 8, 16 or 32 bits}}
  gpu.memset %x, %value : memref<4xf64>, f64
  return
}

// -----

func.func @f(%device: i32) {
  // expected-error @below {{failed to legalize operation 'gpu.set_default_device'}}
  gpu.set_default_device %device
  return
}

// -----

func.func @f(%n: i64 {tile.name = "N", tile.size}) attributes {tile.entry} {
  // expected-error @below {{must be outlined first}}
  tile.parallel (%i) in (%n) {}
  return
}

// -----

func.func @f(%count: i64 {tile.name = "count"}) attributes {tile.entry} {
  // expected-error @below {{must follow from the sizes alone}}
  %spare = tile.scratch [%count] : !tile.tensor<?xf32>
  return
}

// -----

func.func @f(%x: !tile.tensor<1xf32> {tile.name = "x", tile.access = "in"}) attributes {tile.entry} {
  %c1 = arith.constant 1 : i64
  %last = scf.for %i = %c1 to %c1 step %c1 iter_args(%old = %x) -> !tile.tensor<1xf32> : i64 {
    // expected-error @below {{cannot be kept for a later step}}
    %new = tile.scratch [%c1] : !tile.tensor<1xf32>
    scf.yield %new : !tile.tensor<1xf32>
  }
  return
}

// -----

func.func @f() {
  // expected-error @below {{cannot stand in host code, which works on scalars}}
  %iota = tile.iota : tensor<4xi64>
  return
}
