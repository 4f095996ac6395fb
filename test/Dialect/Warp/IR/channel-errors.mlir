// RUN: kiln-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{is filled and read by one role only if that is the consumers}}
%ring = warp.ring {filler = 1, reader = 1, stages = 2}

// -----

// expected-error @+1 {{lies in tensor memory only if the MMA role fills it for the consumers}}
%ring = warp.ring {stages = 2, tensor_memory}

// -----

// expected-error @+1 {{is multicast only if a producer fills it}}
%ring = warp.ring {multicast, stages = 2}

// -----

// expected-error @+1 {{attribute 'stages' failed to satisfy constraint}}
%ring = warp.ring {stages = 0}

// -----

func.func @escaping_ring() -> !warp.ring {
  // expected-error @+1 {{is used only by channels}}
  %ring = warp.ring {stages = 2}
  return %ring : !warp.ring
}

// -----

func.func @hidden_ring(%ring: !warp.ring) {
  // expected-error @+1 {{takes its ring straight from a warp.ring}}
  %channel = warp.channel %ring : !warp.channel<<32xf32, plain 128>>
  return
}

// -----

!channel = !warp.channel<<32xf32, plain 128>>
func.func @hidden_from_commit(%channel: !channel) {
  // expected-error @+1 {{takes its channel straight from a warp.channel}}
  warp.commit %channel : !channel
  return
}
func.func @hidden_from_drain(%channel: !channel) {
  // expected-error @+1 {{takes its channel straight from a warp.channel}}
  warp.drain %channel : !channel
  return
}

// -----

!row = !warp.buffer<32xf32, plain 128>
!channel = !warp.channel<!row>

func.func @free_stage() {
  %ring = warp.ring {filler = 1, stages = 2}
  %channel = warp.channel %ring : !channel
  // expected-error @+1 {{must wait for the stage's empty mbarrier}}
  warp.acquire %channel {free} : !channel
  return
}

func.func @other_buffers() {
  %ring = warp.ring {stages = 2}
  %channel = warp.channel %ring : !channel
  // expected-error @+1 {{gives the buffers of its channel}}
  %a, %b = warp.wait %channel : !channel -> !row, !row
  return
}

func.func @all_pending() {
  %ring = warp.ring {stages = 2}
  %channel = warp.channel %ring : !channel
  // expected-error @+1 {{leaves fewer commits pending than its ring has stages}}
  %a = warp.wait %channel {pending = 2} : !channel -> !row
  return
}

func.func @all_kept() {
  %ring = warp.ring {stages = 2}
  %channel = warp.channel %ring : !channel
  // expected-error @+1 {{keeps fewer stages than its ring has}}
  warp.release %channel {keep = 2} : !channel
  return
}

func.func @send_within_role(%x: i32) {
  %ring = warp.ring {stages = 1}
  %channel = warp.channel %ring : !channel
  // expected-error @+1 {{needs a ring between two roles}}
  warp.send %x to %channel : i32, !channel
  return
}

func.func @receive_within_role() {
  %ring = warp.ring {stages = 1}
  %channel = warp.channel %ring : !channel
  // expected-error @+1 {{needs a ring between two roles}}
  %x = warp.receive %channel : !channel -> i32
  return
}

func.func @tail_of_columns(%row: !row, %n: i64) {
  // expected-error @+1 {{names an axis that the buffer lacks}}
  warp.clear_tail %row axis 1 from %n : !row
  return
}

func.func @read_other_type(%row: !row) {
  // expected-error @+1 {{needs the axes and the element type of its buffer}}
  %x = warp.read %row : !row -> tensor<32xi32>
  return
}

func.func @read_past_the_end(%row: !row) {
  // expected-error @+1 {{reaches outside its buffer}}
  %x = warp.read %row {origin = array<i64: 24>} : !row -> tensor<16xf32>
  return
}

func.func @share_too_much(%x: tensor<64xf32>) {
  // expected-error @+1 {{reaches outside its buffer}}
  %row = warp.share %x : tensor<64xf32> -> !row
  return
}

// -----

#rows = #warp.layout<rank 2 registers [(8, 1, 1), (4, 0, 16)] threads [(8, 1, 8), (16, 0, 1)]>
!matrix = !tile.tensor<?x?xbf16>
!channel = !warp.channel<<64x64xbf16, swizzled 128>>

func.func @second_buffer(%x: !matrix, %n: i64) {
  %ring = warp.ring {stages = 2}
  %channel = warp.channel %ring : !channel
  // expected-error @+1 {{names a buffer that the channel lacks}}
  warp.copy %x[%n +: %n, %n +: %n] to %channel[1] {capacities = array<i64: 64, 64>, layout = #rows}
      : !matrix, !channel
  return
}

func.func @no_engine(%x: !matrix, %n: i64) {
  %ring = warp.ring {stages = 2}
  %channel = warp.channel %ring : !channel
  // expected-error @+1 {{needs either a map or a layout}}
  warp.copy %x[%n +: %n, %n +: %n] to %channel[0] {capacities = array<i64: 64, 64>} : !matrix, !channel
  return
}

func.func @tma_without_mbarriers(%x: !matrix, %n: i64, %map: !llvm.ptr) {
  %ring = warp.ring {stages = 2}
  %channel = warp.channel %ring : !channel
  // expected-error @+1 {{uses TMA, which needs a ring with mbarriers}}
  warp.copy %x[%n +: %n, %n +: %n] to %channel[0] by %map : !llvm.ptr {capacities = array<i64: 64, 64>}
      : !matrix, !channel
  return
}

func.func @synchronous_producer(%x: !matrix, %n: i64) {
  %ring = warp.ring {filler = 1, stages = 2}
  %channel = warp.channel %ring : !channel
  // expected-error @+1 {{is made by a producer, and so must be asynchronous}}
  warp.copy %x[%n +: %n, %n +: %n] to %channel[0] {capacities = array<i64: 64, 64>, layout = #rows}
      : !matrix, !channel
  return
}

func.func @page_past_the_end(%x: !matrix, %n: i64, %map: !llvm.ptr) {
  %ring = warp.ring {filler = 1, stages = 2}
  %channel = warp.channel %ring : !channel
  // expected-error @+1 {{has a first row only if TMA copies rows that lie within the buffer}}
  warp.copy %x[%n +: %n, %n +: %n] to %channel[0] by %map : !llvm.ptr
      {capacities = array<i64: 16, 64>, first_row = 56} : !matrix, !channel
  return
}
