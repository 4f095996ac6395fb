// RUN: kiln-opt %s --verify-diagnostics

#accumulator = #warp.layout<rank 2 registers [(2, 1, 1), (8, 1, 8), (2, 0, 8)] threads [(4, 1, 2), (8, 0, 1), (4, 0, 16)]>
!buffer = !warp.buffer<64x64xbf16, swizzled 128>
!sum = tensor<64x64xf32, #accumulator>

func.func @depth(%a: !buffer, %c: !sum) {
  // expected-error @+1 {{needs a depth that is a multiple of the instruction's}}
  %d = warp.dot "wgmma.bf16" %a, %a, %c {depth = 24, layout = #accumulator} : !buffer, !buffer -> !sum
  return
}

func.func @asynchronous(%a: !buffer, %c: !sum) {
  // expected-error @+1 {{is asynchronous only on a warpgroup}}
  %d = warp.dot "mma.sync.bf16" %a, %a, %c {asynchronous, depth = 64, layout = #accumulator}
      : !buffer, !buffer -> !sum
  return
}

func.func @origin(%a: !buffer, %c: !sum) {
  // expected-error @+1 {{takes a row and a column as the origin of a buffer}}
  %d = warp.dot "wgmma.bf16" %a, %a, %c {depth = 64, layout = #accumulator, lhs_origin = array<i64: 0>}
      : !buffer, !buffer -> !sum
  return
}

func.func @joined(%a: !buffer, %c: !sum) {
  // expected-error @+1 {{is joined to no matmul that its instruction reaches}}
  %d = warp.dot "wgmma.bf16" %a, %a, %c {asynchronous, depth = 64, joined, layout = #accumulator}
      : !buffer, !buffer -> !sum
  return
}

func.func @pending(%c: !sum) {
  // expected-error @+1 {{attribute 'pending' failed to satisfy constraint}}
  %d = warp.dot_wait %c pending -1 : !sum
  return
}

func.func @scales_of_a_plain_instruction(%a: !buffer, %c: !sum, %s: tensor<64x2xf8E8M0FNU>) {
  // expected-error @+1 {{needs scales for both operands if its instruction is block-scaled, and otherwise none}}
  %d = warp.dot "wgmma.bf16" %a, %a, %c scales %s, %s : tensor<64x2xf8E8M0FNU>, tensor<64x2xf8E8M0FNU>
      {depth = 64, layout = #accumulator} : !buffer, !buffer -> !sum
  return
}

func.func @scales_of_another_type(%a: !buffer, %c: !sum, %s: tensor<64x4xf8E8M0FNU>) {
  // expected-error @+1 {{needs scales of its instruction's type, for multiples of 16 terms}}
  %d = warp.dot "tcgen05.nvfp4" %a, %a, %c scales %s, %s : tensor<64x4xf8E8M0FNU>, tensor<64x4xf8E8M0FNU>
      {depth = 64, layout = #accumulator} : !buffer, !buffer -> !sum
  return
}

func.func @accumulator_in_shared_memory() {
  %ring = warp.ring {filler = 1, stages = 2}
  %channel = warp.channel %ring : !warp.channel<!warp.buffer<128x64xf32, plain 64>>
  // expected-error @+1 {{needs a buffer of a ring in tensor memory}}
  %zeros = warp.accumulator %channel[0] : <!warp.buffer<128x64xf32, plain 64>> -> !sum
  return
}
