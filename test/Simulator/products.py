# What a warpgroup product holds, in registers and in shared memory, until its wait.
# RUN: for seed in 0 1; do KILN_SIM_SEED=$seed %python %s | FileCheck %s || exit 1; done

from expect import Bench

bench = Bench()
START = """shr.u32 %r20, %smem, 4; cvt.u64.u32 %d1, %r20;
add.u32 %r4, %t, 1; mov.b32 %r0, 0;
"""
FENCE = "wgmma.fence.sync.aligned;"
PRODUCT = """wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16
  {%r0, %r1, %r2, %r3}, {%r4, %r5, %r6, %r7}, %d1, 0, 1, 1, 0;
"""
COMMIT, WAIT = "wgmma.commit_group.sync.aligned;", "wgmma.wait_group.sync.aligned 0;"
ISSUE = START + FENCE + PRODUCT + COMMIT
USE = "st.global.b32 [%data], %r0;"

# CHECK:      use without wgmma.wait_group.sync.aligned: LAUNCH_FAILED
# CHECK-NEXT: accumulator register %r0 is read while its WGMMA is pending
# CHECK-NEXT: in kernel k, block (0,0,0), warp {{.}}, at demo.kiln:7:9 (PTX line {{.*}}st.global.b32)
# CHECK-NEXT: no wgmma.wait_group has covered the WGMMA at demo.kiln:7:9
bench.without("use", ISSUE + WAIT + USE, WAIT)

# CHECK: use without wgmma.commit_group.sync.aligned: LAUNCH_FAILED
# CHECK: one group too many: LAUNCH_FAILED
# CHECK: chain: SUCCESS
bench.without("use", ISSUE + WAIT + USE, COMMIT)
bench.run("one group too many", ISSUE + WAIT.replace(" 0", " 1") + USE)
bench.run("chain", ISSUE + PRODUCT + COMMIT + WAIT + USE)

# CHECK:      operand: LAUNCH_FAILED
# CHECK-NEXT: operand register %r5 is written while its WGMMA is pending
bench.run("operand", ISSUE + "add.u32 %r5, %t, 2;" + WAIT)

# CHECK:      cleared: LAUNCH_FAILED
# CHECK-NEXT: accumulator register %r1 is written while its WGMMA is pending
bench.run("cleared", ISSUE + "mov.b32 %r1, 0;" + WAIT)

# A copy of a pending register is pending too.
# CHECK:      copy without wgmma.wait_group.sync.aligned: LAUNCH_FAILED
# CHECK-NEXT: accumulator register %r30 is read
bench.without("copy", ISSUE + "mov.b32 %r30, %r0;" + WAIT + USE.replace("%r0", "%r30"), WAIT)

# CHECK:      start without wgmma.fence.sync.aligned: LAUNCH_FAILED
# CHECK-NEXT: no wgmma.fence comes before the first WGMMA
# CHECK:      late operand: LAUNCH_FAILED
# CHECK-NEXT: register %r6 was written after the last wgmma.fence
bench.without("start", ISSUE + WAIT, FENCE)
bench.run("late operand", START + FENCE + "add.u32 %r6, %t, 2;" + PRODUCT + COMMIT + WAIT)

# One warp's wait covers its own warpgroup, and no other.
# CHECK:      overwrite: SUCCESS
# CHECK:      overwrite without wgmma.wait_group.sync.aligned: LAUNCH_FAILED
# CHECK-NEXT: shared-memory race: a write
# CHECK:      orders it with the read by {{.*}}wgmma.mma_async
# CHECK:      two warpgroups: LAUNCH_FAILED
OVERWRITE = ISSUE + WAIT + "@%p0 st.shared.u32 [%smem], 1;"
bench.without("overwrite", OVERWRITE, WAIT)
bench.run("two warpgroups", OVERWRITE, threads=256)

# Every warp reads all of B.
# CHECK:      fill without bar.sync: LAUNCH_FAILED
# CHECK-NEXT: shared-memory race: a read
# CHECK:      fill without fence.proxy.async: LAUNCH_FAILED
# CHECK-NEXT: missing proxy fence
FILL = "st.shared.u32 [%r100], 0; fence.proxy.async; bar.sync 0;" + ISSUE + WAIT
bench.without("fill", FILL, "bar.sync 0;")
bench.without("fill", FILL, "fence.proxy.async;")

# CHECK:      descriptors: LAUNCH_FAILED
# CHECK-NEXT: the threads of the warpgroup give different matrix descriptors
# CHECK:      three warps: ILLEGAL_INSTRUCTION
bench.run("descriptors", START + "@%p0 add.u64 %d1, %d1, 2;" + FENCE + PRODUCT)
bench.run("three warps", ISSUE + WAIT, threads=96)
