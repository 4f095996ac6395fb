# PTX that the simulator or the target lacks is refused when it is loaded, reached or not.
# RUN: %python %s sm_90a | FileCheck %s
# RUN: KILN_SIM_DEVICE=sm_80 %python %s sm_80 | FileCheck %s --check-prefix=OLD

import sys

from data import noise
from expect import Bench
from ptx import entry, module

bench = Bench(sys.argv[1])

# CHECK:      mnemonic: INVALID_PTX
# CHECK-NEXT: kernel k, demo.kiln:7:9 (PTX line {{[0-9]+}}, frob.b32): unknown instruction
# CHECK:      the modifier '.sideways' is not simulated
# CHECK:      too many operands
# CHECK:      too few operands
# CHECK:      '%r160' is not declared
# CHECK:      there is no label 'inner'
# CHECK:      a vector has 2 elements instead of 4
# CHECK:      'printf' is not a function of this module
bench.run("mnemonic", "ret; frob.b32 %r1, %r2;")
bench.run("modifier", "add.sideways.u32 %r1, %r2, 1;")
bench.run("long", "add.u32 %r1, %r2, 1, 2;")
bench.run("short", "add.u32 %r1, %r2;")
bench.run("register", "mov.u32 %r160, 0;")
bench.run("scope", "bra inner; { inner: ret; }")
bench.run("vector", "ld.global.v4.u32 {%r1, %r2}, [%data];")
bench.run("call", "call.uni printf, ();")

# CHECK:      table: SUCCESS
# CHECK-NEXT: [10 20 30 10]
TABLE = """rem.u32 %r1, %t, 3; ways: .branchtargets a, b, c; mov.u32 %r2, 0; brx.idx %r1, ways;
c: add.u32 %r2, %r2, 10; b: add.u32 %r2, %r2, 10; a: add.u32 %r2, %r2, 10;
mad.wide.u32 %d1, %t, 4, %data; st.global.u32 [%d1], %r2;"""
print(bench.run("table", TABLE)[:4])

# OLD: sm_80 lacks the capability 'wgmma'
# OLD: sm_80 lacks the capability 'stmatrix'
# OLD: sm_80 lacks the capability 'clusters'
# OLD: sm_80 lacks the capability 'fp8_convert'
# OLD: sm_80 lacks the capability 'tma'
bench.run("wgmma", "wgmma.fence.sync.aligned;")
bench.run("stmatrix", "stmatrix.sync.aligned.m8n8.x1.shared.b16 [%smem], {%r1};", threads=32)
bench.run("cluster", "barrier.cluster.arrive;")
bench.run("fp8", "cvt.rn.satfinite.e4m3x2.f32 %h1, %r1, %r2;")
bench.run("bulk", "cp.async.bulk.commit_group;")

# Damaged text is refused or loaded, and never takes the process down.
# CHECK: damaged: ['INVALID_IMAGE', 'INVALID_PTX', 'SUCCESS']
text, outcomes = module(entry("k", "data map", TABLE), target=sys.argv[1]), set()
for bits in noise(600, 1).tolist():
    start, length = bits % len(text), bits >> 32 & 15
    damaged = text[:start] + "{}[];,%.<(-0"[(bits >> 40) % 12] * (bits >> 50 & 1)
    damaged += text[start + length :]
    outcomes.add(bench.driver.status("cuModuleLoadData", noise(1, 0), damaged.encode()))
print("damaged:", sorted(outcomes))
