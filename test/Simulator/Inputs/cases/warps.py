"""Exchanges between lanes, atomics, barriers and the layout of shared addresses."""

from functools import partial

import numpy as np
from data import noise
from ptx import each_thread, entry, module

# Each body finds noise in %r0 and %r1, and leaves its results in %r2 and %r3.
ALL = "0xffffffff"
BODIES = {
    **{
        f"shfl.{mode} {limits:#x}": f"shfl.sync.{mode}.b32 %r2|%p1, %r0, %r1, {limits}, {ALL};"
        "selp.b32 %r3, 1, 0, %p1;"
        for mode in ["up", "down", "bfly", "idx"]
        for limits in [0, 0x1F, 0x181F, 0x1000]
    },
    **{
        f"vote.{mode}": f"setp.lt.u32 %p1, %t, 40; vote.sync.{mode}.pred %p2, !%p1, {ALL};"
        f"selp.b32 %r2, 1, 0, %p2; vote.sync.ballot.b32 %r3, %p1, {ALL};"
        for mode in ["all", "any", "uni"]
    },
    **{
        f"redux.{operation}": f"redux.sync.{operation} %r2, %r0, {ALL};"
        for operation in ["add.s32", "min.s32", "max.u32", "xor.b32"]
    },
    "match": f"and.b32 %r0, %r0, 3; match.any.sync.b32 %r2, %r0, {ALL};"
    f"shr.u32 %r4, %t, 5; match.all.sync.b32 %r3, %r4, {ALL};",
    "elect": f"elect.sync %r4|%p1, {ALL}; selp.b32 %r3, 1, 0, %p1;",
    "lop3": "lop3.b32 %r2, %r0, %r1, %t, 0xea; lop3.b32 %r3, %r0, %r1, %t, 0x1d;",
    "carry": "add.cc.u32 %r2, %r0, %r1; madc.hi.cc.u32 %r3, %r0, %r1, %r0; addc.u32 %r2, %r2, 0;",
    "borrow": "sub.cc.u32 %r2, %r0, %r1; subc.u32 %r3, %r1, %t;",
    "lanemask": "mov.u32 %r2, %lanemask_le; mov.u32 %r3, %lanemask_gt;",
    "bar.red": "setp.lt.s32 %p1, %r0, 0; bar.red.popc.u32 %r2, 1, %p1;"
    "bar.red.or.pred %p2, 2, 64, !%p1; selp.b32 %r3, 1, 0, %p2;",
    "cluster addresses": "mov.u32 %r2, %smem; mapa.shared::cluster.u32 %r3, %smem, 0;"
    "setp.eq.u32 %p1, %block, 0; @%p1 ret;",
    **{
        f"atom.{operation}": "mad.lo.u32 %r4, %t, 4, %smem; st.shared.b32 [%r4], %r0;"
        f"atom.shared.{operation} %r2, [%r4], {'%r0, ' * ('cas' in operation)}%r1;"
        "ld.shared.b32 %r3, [%r4];"
        for operation in [
            "add.u32",
            "min.s32",
            "max.u32",
            "inc.u32",
            "dec.u32",
            "and.b32",
            "exch.b32",
            "cas.b32",
        ]
    },
}


def run(name, driver):
    body = each_thread("ld", "in", 0, 2) + "mov.u32 %r2, 0; mov.u32 %r3, 0;\n"
    body += BODIES[name] + each_thread("st", "out", 2, 2)
    out, blocks = driver.buffer(np.zeros((64, 2), np.uint32)), 1 + ("cluster" in name)
    function = driver.function(module(entry("k", "in out", body)))
    driver.run(function, blocks, 64, driver.buffer(noise(64, 1)), out, shared=256, cluster=blocks)
    return out.read()


def cases():
    for name in BODIES:
        yield name.split(".")[0].replace(" ", "-"), name, partial(run, name)
