# Each kernel is sound, and is reported once its one barrier, wait or fence is gone, whatever
# order the warps run in.
# RUN: for seed in 0 1 2; do KILN_SIM_SEED=$seed %python %s | FileCheck %s || exit 1; done
# RUN: KILN_SIM_HAZARDS=0 %python %s | FileCheck %s --check-prefix=OFF

from expect import READ, WRITE, Bench, read_thread
from ptx import wait

bench = Bench()
FULL = "[%smem+16384]"
INIT = f"@%p0 mbarrier.init.shared.b64 {FULL}, 1; barrier.sync 0;\n"
LOAD = f"""@%p0 mbarrier.arrive.expect_tx.shared.b64 _, {FULL}, 1024;
@%p0 cp.async.bulk.tensor.2d.shared::cta.global.mbarrier::complete_tx::bytes
  [%smem], [%map, {{0, 0}}], {FULL};\n"""
STORE = """@%p0 cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%map, {0, 0}], [%smem];
cp.async.bulk.commit_group;\n"""

# CHECK:      exchange without bar.sync: LAUNCH_FAILED
# CHECK-NEXT: shared-memory race: a {{read|write}} of shared address 0x{{.*}} of block (0,0,0)
# CHECK-NEXT: in kernel k, block (0,0,0), warp {{.}}, at demo.kiln:7:9 (PTX line {{.*}}.shared.u32)
# CHECK-NEXT: no barrier or wait orders it with the {{.*}} by block (0,0,0), warp {{.}}, lane
# OFF:        exchange without bar.sync: SUCCESS
bench.without("exchange", WRITE + "bar.sync 0;" + read_thread(32), "bar.sync 0;")

# Only those who wait at a barrier learn from it.
# CHECK: arrive orders the waiters: SUCCESS
# CHECK: arrive does not order the arrivers: LAUNCH_FAILED
HALVES = "setp.lt.u32 %p1, %t, 64; @%p1 bar.arrive 1, 128; @!%p1 bar.sync 1, 128;"
bench.run("arrive orders the waiters", WRITE + HALVES + "@%p1 ret;" + read_thread(64))
bench.run("arrive does not order the arrivers", WRITE + HALVES + read_thread(64))

# CHECK: one value from all: SUCCESS
# CHECK: neighbouring bytes: SUCCESS
# CHECK: atomics: SUCCESS
# CHECK: different values: LAUNCH_FAILED
bench.run("one value from all", "st.shared.u32 [%smem], 5;")
SPREAD = "and.b32 %r1, %t, 31; shr.u32 %r2, %t, 5; mad.lo.u32 %r1, %r1, 4, %r2;"
bench.run("neighbouring bytes", SPREAD + "add.u32 %r1, %r1, %smem; st.shared.u8 [%r1], %t;")
bench.run("atomics", "red.shared.add.u32 [%smem], 1;")
bench.run("different values", "st.shared.u32 [%smem], %t;")

# CHECK:      copy without cp.async.wait_group: LAUNCH_FAILED
# CHECK-NEXT: shared-memory race: a write
# CHECK-NEXT: cp.async.ca.shared.global)
# CHECK-NEXT: orders it with the read
COPY = "cp.async.ca.shared.global [%r100], [%data], 4; cp.async.commit_group;"
bench.without("copy", COPY + "cp.async.wait_group 0;" + READ, "cp.async.wait_group 0;")

# A copy lands no sooner than it must, so even unchecked the read finds poison.
# OFF: early read: SUCCESS
# OFF-NEXT: 0xffffffff
data = bench.run("early read", COPY + "cp.async.wait_group 1;" + READ + "st.u32 [%data+64], %r2;")
print(data is not None and hex(data[16]))

# CHECK: copy to a barrier: SUCCESS
ARRIVE = f"@%p0 mbarrier.init.shared.b64 {FULL}, 128; bar.sync 0; {COPY}"
ARRIVE += f"cp.async.mbarrier.arrive.noinc.shared.b64 {FULL};"
bench.run("copy to a barrier", ARRIVE + wait(FULL, 0) + read_thread(32))

# CHECK:      refill without bar.sync: LAUNCH_FAILED
# CHECK-NEXT: shared-memory race: a write
# CHECK-NEXT: cp.async.bulk.tensor.2d
# CHECK-NEXT: orders it with the read
REFILL = INIT + LOAD + wait(FULL, 0) + READ + "fence.proxy.async; bar.sync 0;" + LOAD
bench.without("refill", REFILL + "@!%p0 ret;" + wait(FULL, 1), "bar.sync 0;")

# CHECK: initialization without barrier.sync: LAUNCH_FAILED
# CHECK-NEXT: {{is not initialized|shared-memory race}}
bench.without("initialization", INIT + LOAD + wait(FULL, 0), "barrier.sync 0;")

# CHECK:      unawaited load: LAUNCH_FAILED
# CHECK-NEXT: the block exits while a copy into its shared memory is in flight
bench.run("unawaited load", INIT + LOAD)

# CHECK:      overwritten barrier: LAUNCH_FAILED
# CHECK-NEXT: the mbarrier at shared address 0x4400 of block (0,0,0) has been overwritten
bench.run("overwritten barrier", INIT + f"@%p0 st.shared.u32 {FULL}, 0; bar.sync 0;" + LOAD)

# CHECK:      store without fence.proxy.async: LAUNCH_FAILED
# CHECK-NEXT: missing proxy fence: an asynchronous read of shared address 0x400
# CHECK-NEXT: cp.async.bulk.tensor.2d.global
# CHECK-NEXT: no fence.proxy.async comes between it and the write by {{.*}} st.shared.u32)
FENCE, DRAIN = "fence.proxy.async;", "cp.async.bulk.wait_group.read 0;"
bench.without("store", WRITE + FENCE + "bar.sync 0;" + STORE + DRAIN, FENCE)

# CHECK: fence after the barrier: SUCCESS
# CHECK: fence before the write: LAUNCH_FAILED
bench.run("fence after the barrier", WRITE + "bar.sync 0; @%p0 " + FENCE + STORE + DRAIN)
bench.run("fence before the write", FENCE + WRITE + "bar.sync 0;" + STORE + DRAIN)

# CHECK:      reuse without cp.async.bulk.wait_group.read: LAUNCH_FAILED
# CHECK-NEXT: shared-memory race: a read
# CHECK:      orders it with the write
REUSE = STORE + DRAIN + "bar.sync 0;" + WRITE + "cp.async.bulk.wait_group 0;"
bench.without("reuse", REUSE, DRAIN)

# CHECK:      exit without cp.async.bulk.wait_group.read: LAUNCH_FAILED
# CHECK-NEXT: the block exits while a bulk store may be reading its shared memory
bench.without("exit", STORE + DRAIN, DRAIN)

# CHECK:      visit without barrier.cluster.arrive.aligned: {{LAUNCH_FAILED|ILLEGAL_ADDRESS}}
# CHECK-NEXT: {{may exit before another has done|after that block has exited}}
MEET = "barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;"
VISIT = "xor.b32 %r1, %block, 1; mapa.shared::cluster.u32 %r1, %r100, %r1;"
VISIT += "barrier.cluster.arrive; barrier.cluster.wait; st.shared::cluster.u32 [%r1], %t;"
bench.without("visit", VISIT + MEET, MEET, blocks=2, cluster=2)

# Each block sends its threads' numbers to the other, and then reads what it has got.
# CHECK:      sent: SUCCESS
# CHECK-NEXT: 127
# CHECK:      sent but not awaited: LAUNCH_FAILED
# CHECK-NEXT: shared-memory race: a write
# CHECK-NEXT: st.async
SEND = f"""@%p0 mbarrier.init.shared.b64 {FULL}, 1;
@%p0 mbarrier.arrive.expect_tx.shared.b64 _, {FULL}, 512; {MEET}
xor.b32 %r1, %block, 1; add.u32 %r3, %smem, 16384;
mapa.shared::cluster.u32 %r3, %r3, %r1; mapa.shared::cluster.u32 %r1, %r100, %r1;
st.async.shared::cluster.mbarrier::complete_tx::bytes.b32 [%r1], %t, [%r3];"""
LAST = "ld.shared.u32 %r2, [%smem+508]; st.u32 [%data], %r2;"
data = bench.run("sent", SEND + wait(FULL, 0) + LAST, blocks=2, cluster=2)
print(data is not None and data[0])
bench.run("sent but not awaited", SEND + READ + wait(FULL, 0), blocks=2, cluster=2)
