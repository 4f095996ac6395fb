# Work runs as late as streams allow and in a seeded order, so a missing dependency shows.
# RUN: %python %s | FileCheck %s
# RUN: for seed in 0 1 2 3 4 5 5; do KILN_SIM_SEED=$seed %python %s order || exit 1; done > %t
# RUN: sort -u %t | FileCheck %s --check-prefix=ORDER
# RUN: tail -n 2 %t | uniq | count 1

import ctypes as c
import sys

import numpy as np
from driver import Driver, DriverError
from ptx import entry, module

APPEND = "ld.global.u64 %d1, [%out]; mad.lo.u64 %d1, %d1, 10, %digit; st.global.u64 [%out], %d1;"
IMAGE = module(
    entry("append", "out digit", APPEND),
    entry("patient", "out digit", "griddepcontrol.wait;" + APPEND),
)
d = Driver()
first, second = d.make("cuStreamCreate", 1), d.make("cuStreamCreate", 1)
event, out = d.make("cuEventCreate", 0), d.buffer(np.zeros(1, np.uint64))


def append(digit, stream, name="append", **options):
    d.launch(d.function(IMAGE, name), 1, 1, out, np.uint64(digit), stream=stream, **options)


def order(before, after):
    d.call("cuEventRecord", event, before)
    d.call("cuStreamWaitEvent", after, event, 0)


def show(name, stream):
    d.call("cuStreamSynchronize", stream)
    print(name, out.read()[0])
    d.call("cuCtxSynchronize")
    d.call("cuMemsetD8_v2", out.address, 0, 8)


# ORDER: 12
# ORDER-NEXT: 21
if sys.argv[1:]:
    append(1, first)
    append(2, second)
    d.call("cuCtxSynchronize")
    print(out.read()[0])
    sys.exit()

# CHECK: not joined 2{{$}}
append(1, second)
append(2, first)
show("not joined", first)

# CHECK: joined 123
append(1, first)
order(first, second)
append(2, second)
order(second, first)
append(3, first)
show("joined", first)

# CHECK: legacy 123
blocking = d.make("cuStreamCreate", 0)
append(1, blocking)
append(2, 0)
append(3, blocking)
d.call("cuStreamDestroy_v2", blocking)
show("legacy", 0)

# CHECK: NOT_READY NOT_READY
# CHECK: held 21
d.call("kilnSimHoldStream", first)
append(1, first)
append(2, second)
print(d.status("cuStreamQuery", first), d.status("cuStreamQuery", first))
show("held", first)

# CHECK: NOT_READY SUCCESS
d.call("kilnSimHoldStream", first)
append(1, first)
d.call("kilnSimReleaseStream", first)
print(d.status("cuStreamQuery", first), d.status("cuStreamQuery", first))
show("released", first)

# A graph keeps its arguments and its edges, and nothing runs until it is launched.
# CHECK: nodes 3 edges 3 before 0
# CHECK: replayed 123123
d.call("cuStreamBeginCapture_v2", first, 0)
append(1, first)
order(first, second)
append(2, second)
order(second, first)
append(3, first)
graph, nodes, edges = c.c_int64(), c.c_int64(), c.c_int64()
d.call("cuStreamEndCapture", first, c.byref(graph))
d.call("cuGraphGetNodes", graph, None, c.byref(nodes))
d.call("cuGraphGetEdges_v2", graph, None, None, None, c.byref(edges))
d.call("cuCtxSynchronize")
print("nodes", nodes.value, "edges", edges.value, "before", out.read()[0])
executable = d.make("cuGraphInstantiateWithFlags", graph, 0)
d.call("cuGraphDestroy", graph)
d.call("cuGraphLaunch", executable, second)
d.call("cuGraphLaunch", executable, second)
show("replayed", second)

# CHECK: dependent 12
# CHECK: LAUNCH_FAILED race with the previous kernel: a read of global address
append(1, first)
append(2, first, "patient", early=1)
show("dependent", first)
append(1, first)
append(2, first, early=1)
try:
    show("impatient", first)
except DriverError as error:
    print(error, d.report())

# The fault came at a later call, and stays.
# CHECK: LAUNCH_FAILED LAUNCH_FAILED
print(d.status("cuStreamSynchronize", second), d.status("cuMemsetD8_v2", out.address, 0, 8))

# A capture that is still open goes with its context.
# CHECK: graphs left 0
d.call("cuGraphExecDestroy", executable)
d.restart()
d.call("cuStreamBeginCapture_v2", d.make("cuStreamCreate", 1), 0)
d.restart()
print("graphs left", d.library.kilnSimLiveCount(b"graphs"))
