"""Entries take NumPy arrays on the interpreter, and DLPack arrays on the device."""

# RUN: export KILN_SIM_DEVICE=sm_90a,sm_90a; %kiln_python %s %S/Inputs/mixed.kiln %examples

import pydoc
import sys
import warnings

import kiln
import ml_dtypes
import numpy as np
from device_arrays import Array
from expect import raises
from numpy.testing import assert_array_equal as same

mixed, examples = sys.argv[1:]
ops = kiln.compile([mixed, f"{examples}/fork_join.kiln"], targets="sm_90a")
x = np.arange(10, dtype="float32")

for put, get in [(np.array, np.asarray), (Array, Array.get)]:
    # Outputs are allocated, passed in their places, or named.
    same(get(ops.fork_join(put(x), 2)), x * x - 4)
    y = put(x)
    assert ops.fork_join(put(x), y, np.float32(3)) is y
    same(get(y), x * x - 9)
    assert ops.fork_join(put(x), scalar=1.0, y=y) is y
    same(get(y), x * x - 1)

    # A remembered call follows its own data and shapes.
    for some in x + 1, x[:4], x:
        same(get(ops.fork_join(put(some), 2)), some * some - 4)
        same(
            get(ops.split(put(some), 0, False, K=len(some) // 4)[1]),
            some[len(some) // 2 :][: len(some) // 4],
        )

    low, high = ops.split(put(x), -7, True, K=3)
    same(get(low), -x[:5])
    same(get(high), x[5:8] - 7)
    assert ops.bump(y, 0.5) is None
    same(get(y), x * x - 0.5)
    same(get(ops.widen(put(np.array([[0xF1], [0x78]], "uint8")))), [[1, -1], [-8, 7]])
    halves, codes = ops.halve(put(np.array([[0xF2, 0x46]], "uint8")))
    same(get(halves), [[0xD1, 0x24]])
    same(get(codes), [[2, 15, 6, 4]])

    with raises(RuntimeError, "too long"):
        ops.bump(put(np.zeros(100, "float32")), 1)
    with raises(RuntimeError, "'y' is written and overlaps 'x'"):
        ops.fork_join(y, y, 1)
    with raises(RuntimeError, "'y'"):
        ops.fork_join(put(x), put(x[:4]), 1)
    with raises(RuntimeError, "'x' has rank 2, not 1"):
        ops.fork_join(put(x.reshape(2, 5)), 1)
    with raises(RuntimeError, "N is 4, but a tensor makes it 10"):
        ops.fork_join(put(x), 1, N=4)
    with raises(TypeError, "needs the size K as a keyword"):
        ops.split(put(x), 0, False)

with raises(RuntimeError, "'y' holds int32, not floats"):
    ops.fork_join(x, x.astype("int32"), 1)
with raises(RuntimeError, "'y' is written, but its array is read-only"):
    ops.fork_join(x, np.broadcast_to(np.float32(0), 10), 1)
with raises(RuntimeError, "cannot read 'x': "):
    ops.fork_join(x.astype("complex64"), 1)
with raises(TypeError, "it needs x, scalar"):
    ops.fork_join(x)
with raises(TypeError, "has no parameter 'scale'"):
    ops.fork_join(x, scale=1)
with raises(TypeError, "different libraries"):
    ops.fork_join(x, Array(x), 1)
with raises(TypeError, "not a list"):
    ops.fork_join([1.0], 1)
with raises(AttributeError, "its entries are: split, halve, widen, bump, fork_join"):
    ops.matmul(x)
assert "low: out[f32[N // 2]]" in ops.split.__doc__ and "Two outputs" in ops.split.__doc__
assert "bump[N](x: inout[f32[N]], by: f64)" in pydoc.render_doc(ops)

# On the device nothing is converted, and a view is used where it lies.
with raises(RuntimeError, "mixed_fork_join: 'x' has the wrong type"):
    ops.fork_join(Array(x.astype("float64")), 1)
with raises(ValueError, "does not fit in an i32"):
    ops.split(Array(x), 1 << 31, False, K=1)
with raises(RuntimeError, "'workspace' is too small"):
    ops.fork_join(Array(x), 1, workspace=Array(np.zeros(256, "uint8")))
same(ops.fork_join(Array(x), 1, workspace=Array(np.zeros(512, "uint8"))).get(), x * x - 1)
y = Array(np.zeros((4, 6), "int32"), view=lambda whole: whole[::2, 1:5])
ops.widen(Array(np.array([[9, 0x21, 0x43], [9, 0x65, 0x07]], "uint8"), view=lambda w: w[:, 1:]), y)
same(y.get(), [[1, 2, 3, 4], [5, 6, 7, 0]])
assert y.whole.sum() == 28

same(ops.fork_join(Array(x, device=1), 1).get(), x * x - 1)
with raises(RuntimeError, "'y' is on device 1"):
    ops.fork_join(Array(x), Array(x, device=1), 1)

# A narrow float comes back as it went in, or as float32.
cast = kiln.compile(
    "def f[N](x: bf16[N], y: out[bf16[N]]):\n  for i in parallel(N): y[i] = x[i] + 256",
    targets=["sm_80"],
)
assert cast.f(x.astype(ml_dtypes.bfloat16)).dtype == ml_dtypes.bfloat16
same(cast.f(x[:4]), np.array([256, 256, 258, 260], "float32"), strict=True)
with warnings.catch_warnings(record=True) as caught:
    cast.f(np.ones(4, "uint16"))
assert "uint16, which is converted to bf16 by value" in str(caught[0].message)
