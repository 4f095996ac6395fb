// RUN: kiln-opt %s --split-input-file --verify-diagnostics

func.func @subscripts(%t: !tile.tensor<?x?xf32>, %i: i64) {
  // expected-error @+1 {{needs one subscript for each of the tensor's 2 dimensions}}
  %0 = tile.load %t[%i] : !tile.tensor<?x?xf32> -> f32
  return
}

// -----

func.func @axes(%t: !tile.tensor<?xf32>, %i: i64) {
  // expected-error @+1 {{needs a value and lengths of the 1 axes}}
  %0 = tile.load %t[%i +: %i] : !tile.tensor<?xf32> -> tensor<4x4xf32>
  return
}

// -----

func.func @gather(%t: !tile.tensor<?xf32>, %i: i64, %p: tensor<8xi64>) {
  // expected-error @+1 {{subscript 0 does not have the shape of the gathered axes}}
  %0 = tile.load %t[%p : tensor<8xi64>] gathered(%i) : !tile.tensor<?xf32> -> tensor<4xf32>
  return
}

// -----

func.func @element(%t: !tile.tensor<?xf32>, %i: i64) {
  // expected-error @+1 {{needs a value of the tensor's type}}
  tile.store %i, %t[%i] : i64 -> !tile.tensor<?xf32>
  return
}

// -----

func.func @unsigned_floats(%t: !tile.tensor<?xf32>, %i: i64, %x: f32) {
  // expected-error @+1 {{cannot compare floats as unsigned}}
  %0 = tile.atomic umax %x, %t[%i] : f32 -> !tile.tensor<?xf32>
  return
}

// -----

func.func @unsigned_sum(%x: tensor<4xf32>) {
  // expected-error @+1 {{cannot compare floats as unsigned}}
  %0 = tile.reduce umin %x axis 0 : tensor<4xf32> -> f32
  return
}

// -----

func.func @narrow_sum(%x: tensor<4xf16>) {
  // expected-error @+1 {{works on f32, f64, i32 and i64}}
  %0 = tile.reduce sum %x axis 0 : tensor<4xf16> -> f16
  return
}

// -----

func.func @axis(%x: tensor<4xf32>) {
  // expected-error @+1 {{has no axis 1}}
  %0 = tile.scan sum %x axis 1 : tensor<4xf32>
  return
}

// -----

func.func @no_axes(%x: f32) {
  // expected-error @+1 {{a tile with at least one axis and one lane}}
  %0 = tile.splat %x : tensor<f32>
  return
}

// -----

func.func @no_lanes(%x: f32) {
  // expected-error @+1 {{a tile with at least one axis and one lane}}
  %0 = tile.splat %x : tensor<4x0xf32>
  return
}

// -----

func.func @broadcast(%x: tensor<2xf32>) {
  // expected-error @+1 {{repeats only axes of capacity 1}}
  %0 = tile.broadcast %x : tensor<2xf32> -> tensor<4xf32>
  return
}

// -----

func.func @transpose(%x: tensor<2x2xf32>) {
  // expected-error @+1 {{needs a permutation of the input's axes}}
  %0 = tile.transpose %x [0, 2] : tensor<2x2xf32> -> tensor<2x2xf32>
  return
}

// -----

func.func @product(%a: tensor<2x2xf16>, %b: tensor<2x2xbf16>, %c: tensor<2x2xf32>) {
  // expected-error @+1 {{needs operands of one type}}
  %0 = tile.dot %a, %b, %c : tensor<2x2xf16>, tensor<2x2xbf16> -> tensor<2x2xf32>
  return
}

// -----

func.func @nest(%n: i64) {
  tile.parallel (%i) in (%n) {
    // expected-error @+1 {{must be the last op of the loop that it is nested in}}
    tile.parallel (%j) in (%n) {}
    %0 = arith.addi %i, %i : i64
  }
  return
}

// -----

func.func @write_before_nest(%t: !tile.tensor<?xi64>, %n: i64) {
  tile.parallel (%i) in (%n) {
    // expected-error @+1 {{cannot stand before a nested tile.parallel}}
    tile.store %i, %t[%i] : i64 -> !tile.tensor<?xi64>
    tile.parallel (%j) in (%n) {}
  }
  return
}

// -----

func.func @scratch_in_kernel(%n: i64) {
  tile.parallel (%i) in (%n) {
    // expected-error @+1 {{is host code}}
    %0 = tile.scratch [%n] : !tile.tensor<?xf32>
  }
  return
}

// -----

func.func @host_read(%t: !tile.tensor<4xf32> {tile.name = "t", tile.access = "in"})
    attributes {tile.entry} {
  %i = arith.constant 0 : i64
  // expected-error @+1 {{cannot stand in an entry's host code}}
  %0 = tile.load %t[%i] : !tile.tensor<4xf32> -> f32
  return
}

// -----

// expected-error @+1 {{argument 0 breaks the rule that sizes are i64 and come last}}
func.func @size_first(%n: i64 {tile.name = "N", tile.size}, %x: f32 {tile.name = "x"})
    attributes {tile.entry} {
  return
}

// -----

// expected-error @+1 {{argument 0 needs a 'tile.shape'}}
func.func @no_shape(%t: !tile.tensor<?xf32> {tile.name = "t", tile.access = "in"})
    attributes {tile.entry} {
  return
}

// -----

func.func @texts(%x: f32, %always: i1) {
  // expected-error @+1 {{needs one text more than it has values}}
  tile.debug.print ["x "] (%x : f32) if %always : i1
  return
}

// -----

func.func @shown(%x: tensor<8xf32>, %always: i1) {
  // expected-error @+1 {{needs scalars, or tiles of its condition's shape}}
  tile.debug.print ["", ""] (%x : tensor<8xf32>) if %always : i1
  return
}

// -----

func.func @saved(%x: f32, %step: i64, %always: i1) {
  // expected-error @+1 {{needs a name for each position}}
  tile.debug.save "x" [] %x : f32 at (%step : i64) if %always : i1
  return
}
