"""The codes with which the driver refuses calls, and with which kernels fault."""

import ctypes as c
from functools import partial

import numpy as np
from driver import MAX_DYNAMIC_SHARED, DriverError
from ptx import entry, module

EMPTY = module(entry("k", "", ""), entry("bounded", "", "", ".maxntid 64"))


def launch(driver, grid=1, block=32, name="k", **options):
    driver.launch(driver.function(EMPTY, name), grid, block, **options)


def encode(driver, offset=0, sizes=(64, 64), strides=(128,), box=(64, 8), **options):
    address = driver.buffer(np.zeros(8192, np.uint8)).address + offset
    driver.tensor_map(address, 1, sizes, strides, box, **options)


def allow_shared(driver, size):
    function = driver.function(EMPTY, "bounded")
    driver.call("cuFuncSetAttribute", function, MAX_DYNAMIC_SHARED, size)


def without_context(driver, action):
    driver.call("cuCtxPopCurrent_v2", None)
    try:
        action()
    finally:
        driver.call("cuCtxPushCurrent_v2", driver.context)


def capturing(driver, action):
    """Runs `action` on a capturing stream, another stream and an event."""
    streams = [driver.make("cuStreamCreate", flags) for flags in (0, 1)]
    event, earlier = driver.make("cuEventCreate", 2), driver.make("cuEventCreate", 2)
    driver.call("cuEventRecord", earlier, streams[1])
    driver.call("cuStreamBeginCapture_v2", streams[0], 0)
    driver.call("cuEventRecord", event, streams[0])
    during = outcome(lambda: action(*streams, event, earlier))
    after = driver.status("cuStreamEndCapture", streams[0], c.byref(c.c_void_p()))
    raise DriverError(f"{during} {after}")


def outcome(action):
    try:
        action()
    except DriverError as error:
        return str(error)
    return "SUCCESS"


def attempts(d):
    def fork(other, event):
        d.call("cuStreamWaitEvent", other, event, 0)
        launch(d, stream=other)

    def copy_past_end():
        address = d.buffer(np.zeros(1 << 21, np.uint8)).address
        d.call("cuMemcpyHtoD_v2", address + (1 << 21) - 8, np.zeros(16, np.uint8), 16)

    def elsewhere(action):
        function, stream = d.function(EMPTY), d.make("cuStreamCreate", 1)
        other = d.make("cuCtxCreate_v2", 0, 0)
        try:
            action(function, stream)
        finally:
            d.call("cuCtxDestroy_v2", other)

    return {
        "empty grid": lambda: launch(d, grid=0),
        "tall grid": lambda: launch(d, grid=(1, 65536)),
        "large block": lambda: launch(d, block=1025),
        "deep block": lambda: launch(d, block=(1, 1, 65)),
        "block past its bound": lambda: launch(d, block=96, name="bounded"),
        "48 KB shared": lambda: launch(d, shared=49152),
        "shared without opting in": lambda: launch(d, shared=49153),
        "all shared": lambda: allow_shared(d, 232448),
        "too much shared": lambda: allow_shared(d, 232449),
        "cluster that does not divide": lambda: launch(d, grid=3, cluster=2),
        "cluster of 16": lambda: launch(d, grid=16, cluster=16),
        "cluster of 3": lambda: launch(d, grid=6, cluster=3),
        "unknown kernel": lambda: d.function(EMPTY, "absent"),
        "newer target": lambda: d.function(module(entry("k", "", ""), target="sm_100")),
        "empty allocation": lambda: d.make("cuMemAlloc_v2", 0),
        "huge allocation": lambda: d.make("cuMemAlloc_v2", 1 << 42),
        "free inside": lambda: d.call("cuMemFree_v2", d.make("cuMemAlloc_v2", 1024) + 256),
        "copy past the end": copy_past_end,
        "good map": lambda: encode(d, swizzle=3),
        "misaligned map": lambda: encode(d, offset=8),
        "empty map": lambda: encode(d, sizes=(64, 0)),
        "odd stride": lambda: encode(d, strides=(136,)),
        "zero stride": lambda: encode(d, strides=(0,)),
        "short stride": lambda: encode(d, strides=(16,)),
        "long box": lambda: encode(d, box=(64, 257)),
        "odd box": lambda: encode(d, box=(12, 8)),
        "box past the swizzle": lambda: encode(d, swizzle=2),
        "box past the tensor": lambda: encode(d, sizes=(8, 2)),
        "huge box": lambda: encode(d, sizes=(64, 8, 8), strides=(128, 1024), box=(256, 256, 2)),
        "integers filled with NaN": lambda: encode(d, fill=1),
        "allocate without a context": lambda: without_context(
            d, lambda: d.make("cuMemAlloc_v2", 8)
        ),
        "function of another context": lambda: elsewhere(lambda f, s: d.launch(f, 1, 32)),
        "stream of another context": lambda: elsewhere(
            lambda f, s: d.call("cuEventRecord", d.make("cuEventCreate", 2), s)
        ),
        **{
            f"capture: {name}": partial(capturing, d, action)
            for name, action in {
                "launch": lambda own, *_: launch(d, stream=own),
                "allocate": lambda *_: d.make("cuMemAlloc_v2", 8),
                "synchronize": lambda own, *_: d.call("cuStreamSynchronize", own),
                "synchronize another": lambda _, other, *__: d.call("cuStreamSynchronize", other),
                "launch on another": lambda _, other, *__: launch(d, stream=other),
                "legacy stream": lambda *_: launch(d),
                "no join": lambda _, other, event, __: fork(other, event),
                "outside event": lambda own, _, __, old: d.call("cuStreamWaitEvent", own, old, 0),
                "query event": lambda _, __, event, ___: d.call("cuEventQuery", event),
                "begin twice": lambda own, *_: d.call("cuStreamBeginCapture_v2", own, 0),
            }.items()
        },
    }


def run(name, driver):
    return np.array([outcome(attempts(driver)[name])])


def cases():
    for name in attempts(None):
        yield "capture" if name.startswith("capture") else "calls", name, partial(run, name)
