"""The shortcuts for PyTorch's tensors give what the first call does. A stand-in plays PyTorch."""

# RUN: %kiln_python %s %S/Inputs/mixed.kiln %examples

import sys
from types import SimpleNamespace

import kiln
import numpy as np
from device_arrays import Array, on_device
from expect import raises
from numpy.testing import assert_array_equal as same


class Tensor(Array):
    __module__ = "torch"

    def new_empty(self, shape, dtype):
        return Tensor(np.full(shape, 77, dtype))

    def __dlpack__(self, **_):
        return super().__dlpack__()

    def get_device(self):
        return self.device

    def stride(self):
        return tuple(bytes // self.dtype.itemsize for bytes in self.part.strides)


def empty_strided(shape, strides, dtype):
    quickly_made.append(Tensor(np.full(shape, 77, dtype)))
    assert quickly_made[-1].stride() == strides
    return quickly_made[-1]


mixed, examples = sys.argv[1:]
sources = [mixed, f"{examples}/add_scalar.kiln", f"{examples}/fork_join.kiln"]
ops = kiln.compile(sources, targets="sm_90a")
# TVM-FFI has to be loaded first, or it would take the stand-in for the real one.
kiln.native.binder()
torch = SimpleNamespace(float32=np.float32, uint8=np.uint8, uint16=np.uint16, int32=np.int32)
torch.Tensor, torch.nn, torch.current = Tensor, SimpleNamespace(Parameter=Tensor), 0
torch._C = SimpleNamespace(_cuda_getDevice=lambda: torch.current)
torch._C._dynamo = SimpleNamespace(guards=SimpleNamespace(_empty_strided_cuda=empty_strided))
sys.modules["torch"], quickly_made = torch, []

with on_device(0):
    results = []
    for step, length in enumerate([10, 10, 4, 10]):
        x = np.arange(length, dtype="float32") + step
        results.append((ops.add_scalar(Tensor(x), 2.0), x + 2))
        y = Tensor(x)
        assert ops.add_scalar(Tensor(x), y, 3.0) is y
        results.append((y, x + 3))
        # This one needs a workspace, and the next a size that no tensor gives whole.
        results.append((ops.fork_join(Tensor(x), 2.0), x * x - 4))
        same(ops.widen(Tensor(np.array([[0xF0 + step]], "uint8"))).get(), [[step, -1]])
    for found, expected in results:
        same(found.get(), expected)
    # Each shape's later calls: two of add_scalar, and three of widen.
    assert len(quickly_made) == 5

    # The third call has another device current, so its two outputs must not be made there.
    for current in 0, 0, 1:
        torch.current = current
        _, codes = ops.halve(Tensor(np.full((1, 4), 0x42, "uint8")))
        same(codes.get(), [[2, 4] * 4])
    assert len(quickly_made) == 7

    with raises(RuntimeError, "'x' has the wrong type"):
        ops.add_scalar(Tensor(x.astype("float64")), 2.0)
