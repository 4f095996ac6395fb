"""The halves of a layer on two simulated devices, whose parts the host adds up."""

# RUN: rm -rf %t && env KILN_CACHE_DIR=%t/cache LD_LIBRARY_PATH=%sim KILN_SIM_DEVICE=sm_80,sm_80 \
# RUN:   PYTHONPATH=%build/python:%root/test/Inputs:%examples/decoder %python %s %t host

import sys
from ctypes import c_void_p
from pathlib import Path

import numpy as np
from device import call, make_current
from sharded import ShardedLayers
from tiny_model import TinyModel


def add_on_the_host(parts):
    assert [part.device for part in parts] == [0, 1]
    total = sum(part.get().astype(np.float32) for part in parts).astype(parts[0].dtype)
    for part in parts:
        make_current(part.device)
        call("cuMemcpyHtoD_v2", part.address, c_void_p(total.ctypes.data), part.size)


def check(ranks, all_reduce):
    tiny, ids = TinyModel("qwen3"), list(range(50, 70))
    found = ShardedLayers(tiny.save(Path(sys.argv[1]) / "qwen"), ranks).run(ids, all_reduce)
    # The states have a standard deviation of about 1.5, and every activation is rounded to bf16.
    np.testing.assert_allclose(found.astype(np.float64), tiny.hidden(ids), atol=0.08)


if sys.argv[2] == "host":
    check(2, add_on_the_host)
else:
    # PyTorch loads the NCCL that it came with.
    import torch  # noqa: F401
    from nccl import Group

    group = Group(1)
    check(1, group.all_reduce)
    group.close()
