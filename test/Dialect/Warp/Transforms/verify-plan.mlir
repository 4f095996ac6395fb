// The plans below are right. `plant` edits the lines of one that its script names by their
// comments, and expects an error.

// RUN: cat %S/../Inputs/targets.mlir %s > %t.mlir && kiln-opt %t.mlir --warp-verify-plan -o /dev/null
// RUN: plant() { sed -E "$1" %t.mlir | %exits 1 kiln-opt --warp-verify-plan 2>&1 | grep -F "error: $2"; }

// Filling a stage.
// RUN: plant '/: acquire$/d'        "'warp.copy' op has no acquired stage of its channel"
// RUN: plant '/: acquire$/p'        "'warp.acquire' op comes before the last stage has been committed"
// RUN: plant '/: commit$/p'         "'warp.commit' op has no acquired stage of its channel"
// RUN: plant '/: (commit once|drain gather)$/d' "'warp.acquire' op may never be committed"
// RUN: plant '/: second page$/d'    "'warp.commit' op follows copies of 32 of the 64 rows of buffer 1"
// RUN: plant 's/first_row = 32/first_row = 16/' "'warp.copy' op fills rows that another copy has filled"
// RUN: plant '/: drain gather$/d'   "'warp.ring' op may have copies in flight when its filler ends"

// Waits and releases.
// RUN: plant '/^ *warp.release/d'   "'warp.wait' op never ends, since all 2 stages of its ring may be held"
// RUN: plant '/: last release$/d'   "'warp.ring' op may have a stage held when its reader ends"
// RUN: plant '/: release$/s/\{keep = 1\}//; /: last release$/s/\{keep = 0\}//' \
// RUN:                              "'warp.release' op may find no held stage of its channel"

// A ring that barriers guard.
// RUN: plant '/: prologue$/s/to %%c2/to %%c0/' "'warp.wait' op may find no committed stage of its channel"
// RUN: plant '/: prologue$/s/to %%c2/to %%c1/' "'warp.wait' op leaves 1 commits pending, but only 0 may have"
// RUN: plant '/: prologue$/s/to %%c2/to %%n/'  "'warp.acquire' op finds no stage free, since all 3 are full or held"
// RUN: plant '/: barrier$/d'        "'warp.acquire' op is marked free, but no barrier has followed the release"
// RUN: plant '/: drain$/d'          "'warp.acquire' op finds no stage free"
// RUN: plant '/: release row$/s/release/drain/' "'warp.drain' op comes while a stage is being filled or is held"

// Buffers that are read too late.
// RUN: plant '/: read row$/{h;d}; /: release row$/G' "'warp.read' op uses a buffer whose stage may have been released"
// RUN: plant '/: carry$/s/%%next/%%last/'            "'warp.read' op uses a buffer whose stage may have been released"
// RUN: plant '/: second matmul$/s/%%second,/%%first,/' "'warp.dot' op uses a buffer that a later warp.share or ring may have"
// RUN: plant 's/1664/8192/; /: drain$/i %%v = arith.constant dense<0.0> : tensor<128xf32, #vector>\n%%b = warp.share %%v {offset = 128} : tensor<128xf32, #vector> -> !row' \
// RUN:                                               "'warp.share' op overwrites a ring that may be in use"

// Matmuls in flight.
// RUN: plant '/: wait for step$/s/1/2/'        "'warp.release' op frees a stage that a matmul in flight may read"
// RUN: plant '/: release$/s/keep = 1/keep = 0/' "'warp.release' op frees a stage that a matmul in flight may read"
// RUN: plant '/: use$/s/%%ready/%%total/'      "'arith.negf' op uses the result of an asynchronous matmul that has not"
// RUN: plant '/: wait for all$/s/0/1/'         "'warp.dot_wait' op gives the result of a matmul that it leaves pending"
// RUN: plant '/: wait for first$/d'            "'warp.share' op overwrites a buffer that a matmul in flight may read"
// RUN: plant '/: wait for second$/d'           "'warp.dot' op may still be in flight when its role ends"

// Turns.
// RUN: plant '/: take$/p'                      "'warp.take_turn' op may come before the warp.pass_turn of the one before"
// RUN: plant '/: take$/d'                      "'warp.pass_turn' op may have no warp.take_turn before it"
// RUN: plant '/: use$/a warp.take_turn'        "'warp.take_turn' op may have no warp.pass_turn after it"
// RUN: plant '/: take$/a warp.barrier'         "'warp.barrier' op holds a barrier within a ping-pong section"
// RUN: plant '/: barrier$/a warp.take_turn'    "'warp.take_turn' op needs roles, with several consumer warpgroups"

// Roles.
// RUN: plant '/: commit$/a warp.release %%pairs : !pairs' "'warp.release' op must stand in role 0"
// RUN: plant '/: use$/a warp.acquire %%pairs : !pairs'    "'warp.acquire' op must stand in role 1"
// RUN: plant '/: commit$/a warp.barrier'       "'warp.barrier' op needs a barrier or the scratch area"
// RUN: plant '/: commit once$/a %%i = tile.iota : tensor<128xi64, #vector>\n%%s = tile.reduce sum %%i axis 0 : tensor<128xi64, #vector> -> i64' \
// RUN:                                         "'tile.reduce' op needs a barrier or the scratch area"
// RUN: plant '/: commit$/a %%i = tile.iota : tensor<128xi64, #vector>' "'tile.iota' op gives a tile in a producer of one thread"
// RUN: plant '/: use$/a %%r = warp.ring {stages = 1}' "'warp.ring' op must be declared once, in the kernel's own block"
// RUN: plant 's/threads = 288/threads = 256/'  "'gpu.func' op must be launched with the 288 threads of its roles"
// RUN: plant 's/warps \[8, 1\]/warps [4, 1]/'  "'warp.roles' op needs the kernel's 8 compute warps for its consumers"
// RUN: plant '/: pairs$/s/filler = 1/filler = 2/' "'warp.ring' op names a role that the kernel lacks"

// A filler and a reader that disagree.
// RUN: plant '/: fill loop$/s/= %%c0/= %%c1/'  "'warp.wait' op never ends, since every other role has ended or waits too"
// RUN: plant '/: read loop$/s/= %%c0/= %%c1/'  "'warp.commit' op fills a stage that its reader never waits for"
// RUN: plant '/: own steps$/s/andi/addi/'      "'warp.acquire' op never ends, since every other role has ended or waits too"
// RUN: plant '/: send$/d'                      "'warp.wait' op never ends, since every other role has ended or waits too"
// RUN: plant '/: send$/{h;d}; /: use$/G'       "'warp.wait' op never ends, since every other role has ended or waits too"
// RUN: plant '/: send$/p'                      "'warp.send' op fills a stage that its reader never waits for"
// RUN: plant '/: read loop$/,/: use$/s/%%pairs/%%others/' "'warp.wait' op finds a stage of another channel in its ring"

// Shared memory.
// RUN: plant '/: pairs$/s/offset = 1024, //'            "'warp.ring' op lacks 'offset'"
// RUN: plant '/: pairs$/s/offset = 1024/offset = 512/'  "'warp.ring' op has 'offset' off a multiple of 1024 bytes"
// RUN: plant '/: pairs$/s/offset = 1024/offset = 2048/' "'warp.ring' op has 'offset' too high for 32768 bytes"
// RUN: plant '/: pairs$/s/barriers = 256/barriers = 1024/' "'warp.ring' op has 'barriers' in bytes that are live in another"
// RUN: plant '/: rows$/s/offset = 128/offset = 0/'      "'warp.ring' op has 'offset' before the end of the scratch area"
// RUN: plant 's/shared = 1664/shared = 8/'              "'gpu.func' op needs a scratch area of 16 bytes, and is launched with 8"

#accumulator = #warp.layout<rank 2 registers [(2, 1, 1), (8, 1, 8), (2, 0, 8)] threads [(4, 1, 2), (8, 0, 1), (4, 0, 16)]>
#halves = #warp.layout<rank 2 registers [(2, 1, 1), (4, 1, 8), (2, 0, 8)] threads [(4, 1, 2), (8, 0, 1), (4, 0, 16), (2, 1, 32)]>
#vector = #warp.layout<rank 1 registers [] threads [(128, 0, 1)]>
!matrix = !tile.tensor<?x?xbf16>
!array = !tile.tensor<?xf32>
!tile = !warp.buffer<64x64xbf16, swizzled 128>
!row = !warp.buffer<128xf32, plain 128>
!pairs = !warp.channel<!tile, !tile>
!rows = !warp.channel<!row>
!mail = !warp.channel<!warp.buffer<16xi64, plain 128>>
!sum = tensor<64x64xf32, #halves>

gpu.module @image attributes {warp.target = #sm_90a} {
  // A TMA producer is sent the number of steps, and the matmuls stay in flight.
  gpu.func @in_flight(%address: !llvm.ptr<1>, %n: i64, %map: !llvm.ptr, %zeros: !sum) kernel attributes {
      warp.compute_warps = 8,
      warp.launch = #warp.launch<threads = 288, shared = 33792, cluster = 1, persistent = true, dependent = false>} {
    %ring = warp.ring {filler = 1, stages = 2, offset = 1024, barriers = 256} //: pairs
    %pairs = warp.channel %ring : !pairs
    %others = warp.channel %ring : !pairs
    %box = warp.ring {reader = 1, stages = 2, offset = 0, barriers = 512}
    %mail = warp.channel %box : !mail
    %c0 = arith.constant 0 : i64
    %c1 = arith.constant 1 : i64
    %x = tile.view %address[%n, %n] strides[%n] : !llvm.ptr<1> -> !matrix
    %steps = tile.count %c0 to %n by 64
    warp.roles warps [8, 1] {
      warp.send %steps to %mail : i64, !mail //: send
      %total = scf.for %k = %c0 to %steps step %c1 iter_args(%sum = %zeros) -> !sum : i64 { //: read loop
        %a, %b = warp.wait %pairs : !pairs -> !tile, !tile
        warp.take_turn //: take
        %more = warp.dot "wgmma.bf16" %a, %b, %sum {asynchronous, depth = 64, layout = #halves} : !tile, !tile -> !sum
        warp.pass_turn
        warp.dot_wait pending 1 //: wait for step
        warp.release %pairs {keep = 1} : !pairs //: release
        scf.yield %more : !sum
      }
      %ready = warp.dot_wait %total pending 0 : !sum //: wait for all
      warp.release %pairs {keep = 0} : !pairs //: last release
      %negated = arith.negf %ready : !sum //: use
    }, {
      %count = warp.receive %mail : !mail -> i64
      scf.for %k = %c0 to %count step %c1 : i64 { //: fill loop
        warp.acquire %pairs : !pairs //: acquire
        warp.copy %x[%k +: %n, %k +: %n] to %pairs[0] by %map : !llvm.ptr {capacities = array<i64: 64, 64>} : !matrix, !pairs
        warp.copy %x[%k +: %n, %k +: %n] to %pairs[1] by %map : !llvm.ptr {capacities = array<i64: 32, 64>, first_row = 0} : !matrix, !pairs
        warp.copy %x[%n +: %n, %k +: %n] to %pairs[1] by %map : !llvm.ptr {capacities = array<i64: 32, 64>, first_row = 32} : !matrix, !pairs //: second page
        warp.commit %pairs : !pairs //: commit
      }
    }
    gpu.return
  }

  // The consumers copy two steps ahead, in each of several rounds.
  gpu.func @prefetched(%address: !llvm.ptr<1>, %n: i64) kernel attributes {
      warp.compute_warps = 4,
      warp.launch = #warp.launch<threads = 128, shared = 1664, cluster = 1, persistent = false, dependent = false>} {
    %ring = warp.ring {stages = 3, offset = 128} //: rows
    %rows = warp.channel %ring : !rows
    %c0 = arith.constant 0 : i64
    %c1 = arith.constant 1 : i64
    %c2 = arith.constant 2 : i64
    %x = tile.view %address[%n] strides[] : !llvm.ptr<1> -> !array
    scf.for %round = %c0 to %n step %c1 : i64 {
      warp.barrier //: barrier
      scf.for %k = %c0 to %c2 step %c1 : i64 { //: prologue
        warp.acquire %rows {free} : !rows
        warp.copy %x[%k +: %n] to %rows[0] {asynchronous, capacities = array<i64: 128>, layout = #vector} : !array, !rows
        warp.commit %rows : !rows
      }
      scf.for %k = %c0 to %n step %c1 : i64 {
        %row = warp.wait %rows {pending = 1} : !rows -> !row
        %ahead = arith.addi %k, %c2 : i64
        warp.acquire %rows {free} : !rows
        warp.copy %x[%ahead +: %n] to %rows[0] {asynchronous, capacities = array<i64: 128>, layout = #vector} : !array, !rows
        warp.commit %rows : !rows
        %values = warp.read %row : !row -> tensor<128xf32, #vector> //: read row
        warp.release %rows : !rows //: release row
        %sum = tile.reduce sum %values axis 0 : tensor<128xf32, #vector> -> f32
      }
      warp.drain %rows : !rows //: drain
    }
    gpu.return
  }

  // A warpgroup gathers, and a `while` hands each buffer on to its next step.
  gpu.func @carried(%address: !llvm.ptr<1>, %n: i64) kernel attributes {
      warp.compute_warps = 4,
      warp.launch = #warp.launch<threads = 256, shared = 2048, cluster = 1, persistent = true, dependent = false>} {
    %ring = warp.ring {filler = 1, stages = 2, offset = 512, barriers = 128}
    %rows = warp.channel %ring : !rows
    %c0 = arith.constant 0 : i64
    %c1 = arith.constant 1 : i64
    %x = tile.view %address[%n] strides[] : !llvm.ptr<1> -> !array
    warp.roles warps [4, 4] {
      %first = warp.wait %rows : !rows -> !row
      scf.while (%k = %c0, %held = %first) : (i64, !row) -> (i64, !row) {
        %goes_on = arith.cmpi slt, %k, %n : i64
        scf.condition(%goes_on) %k, %held : i64, !row
      } do {
      ^step(%k: i64, %last: !row):
        %next = warp.wait %rows : !rows -> !row
        %values = warp.read %last : !row -> tensor<128xf32, #vector>
        warp.release %rows : !rows
        %later = arith.addi %k, %c1 : i64
        scf.yield %later, %next : i64, !row //: carry
      }
      warp.release %rows : !rows
    }, {
      scf.for %k = %c0 to %n step %c1 : i64 {
        warp.acquire %rows : !rows
        warp.copy %x[%k +: %n] to %rows[0] {asynchronous, capacities = array<i64: 128>, layout = #vector} : !array, !rows
        warp.commit %rows : !rows
      }
      warp.acquire %rows : !rows
      warp.copy %x[%n +: %n] to %rows[0] {asynchronous, capacities = array<i64: 128>, layout = #vector} : !array, !rows
      warp.commit %rows : !rows //: commit once
      warp.drain %rows : !rows //: drain gather
    }
    gpu.return
  }

  // The producer draws a ticket, which decides in both roles whether there is work.
  gpu.func @ticket(%address: !llvm.ptr<1>, %n: i64, %map: !llvm.ptr) kernel attributes {
      warp.compute_warps = 4,
      warp.launch = #warp.launch<threads = 160, shared = 2048, cluster = 1, persistent = true, dependent = false>} {
    %ring = warp.ring {filler = 1, stages = 1, offset = 1024, barriers = 256}
    %rows = warp.channel %ring : !rows
    %box = warp.ring {filler = 1, stages = 1, offset = 128, barriers = 512}
    %mail = warp.channel %box : !mail
    %c0 = arith.constant 0 : i64
    %c1 = arith.constant 1 : i64
    %x = tile.view %address[%n] strides[] : !llvm.ptr<1> -> !array
    %counter = tile.view %address[%c1] strides[] : !llvm.ptr<1> -> !tile.tensor<?xi64>
    warp.roles warps [4, 1] {
      %ticket = warp.receive %mail : !mail -> i64
      %steps = arith.andi %ticket, %c1 : i64
      scf.for %k = %c0 to %steps step %c1 : i64 {
        %row = warp.wait %rows : !rows -> !row
        warp.release %rows : !rows
      }
    }, {
      %ticket = tile.atomic sum %c1, %counter[%c0] : i64 -> !tile.tensor<?xi64>
      warp.send %ticket to %mail : i64, !mail
      %steps = arith.andi %ticket, %c1 : i64 //: own steps
      scf.for %k = %c0 to %steps step %c1 : i64 {
        warp.acquire %rows : !rows
        warp.copy %x[%k +: %n] to %rows[0] by %map : !llvm.ptr {capacities = array<i64: 128>} : !array, !rows
        warp.commit %rows : !rows
      }
    }
    gpu.return
  }

  // Two buffers have the same bytes, one after the other.
  gpu.func @shared(%x: tensor<64x64xbf16, #accumulator>, %zeros: tensor<64x64xf32, #accumulator>) kernel attributes {
      warp.compute_warps = 4,
      warp.launch = #warp.launch<threads = 128, shared = 8192, cluster = 1, persistent = false, dependent = false>} {
    %first = warp.share %x {offset = 0} : tensor<64x64xbf16, #accumulator> -> !tile
    %p = warp.dot "wgmma.bf16" %x, %first, %zeros {asynchronous, depth = 64, layout = #accumulator}
        : tensor<64x64xbf16, #accumulator>, !tile -> tensor<64x64xf32, #accumulator>
    warp.dot_wait pending 0 //: wait for first
    %second = warp.share %x {offset = 0} : tensor<64x64xbf16, #accumulator> -> !tile
    %q = warp.dot "wgmma.bf16" %x, %second, %p {asynchronous, depth = 64, layout = #accumulator} //: second matmul
        : tensor<64x64xbf16, #accumulator>, !tile -> tensor<64x64xf32, #accumulator>
    warp.dot_wait pending 0 //: wait for second
    gpu.return
  }
}
