"""Arrays in device memory, from the driver alone. PyTorch's or CuPy's serve as well on a GPU."""

import ctypes
import sys
from ctypes import byref, c_int, c_int64, c_size_t, c_uint8, c_uint16, c_uint64, c_void_p
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import kiln
import numpy as np
from numpy.typing import NDArray

# For the array API, through which Kiln allocates a workspace.
uint8 = np.uint8
COMPUTE_CAPABILITY = 75, 76
DLPACK_CUDA, DLPACK_CODES = 2, {"i": 0, "u": 1, "f": 2, "V": 4}


@cache
def driver() -> ctypes.CDLL:
    """NVIDIA's driver, or the simulator where there is none."""
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError:
        print("There is no NVIDIA driver, so this runs on the simulator.", file=sys.stderr)
        return ctypes.CDLL(str(Path(kiln.__file__).parent / "lib/sim/libcuda.so.1"))


def call(name: str, *arguments: Any) -> None:
    if code := driver()[name](*arguments):
        raise RuntimeError(f"{name} failed with CUDA error {code}")


@cache
def context_of(device: int) -> c_void_p:
    context = c_void_p()
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", byref(context), device)
    return context


def make_current(device: int) -> None:
    call("cuCtxSetCurrent", context_of(device))


def open_device() -> str:
    """Makes the first device current, and gives its architecture."""
    major, minor = c_int(), c_int()
    make_current(0)
    for number, attribute in zip((major, minor), COMPUTE_CAPABILITY, strict=True):
        call("cuDeviceGetAttribute", byref(number), attribute, 0)
    return f"sm_{major.value}{minor.value}"


class ManagedTensor(ctypes.Structure):
    """DLPack's DLManagedTensor."""

    _fields_ = (
        *(("data", c_void_p), ("device", c_int * 2), ("rank", c_int)),
        *(("code", c_uint8), ("bits", c_uint8), ("lanes", c_uint16)),
        *(("shape", ctypes.POINTER(c_int64)), ("strides", c_void_p), ("offset", c_uint64)),
        *(("owner", c_void_p), ("deleter", c_void_p)),
    )


make_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, ctypes.c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)


class Array:
    """A copy of a NumPy array on a device."""

    def __init__(self, values: NDArray[Any], device: int = 0) -> None:
        make_current(device)
        self.device = device
        values = np.ascontiguousarray(values)
        self.shape, self.dtype, self.size = values.shape, values.dtype, c_size_t(values.nbytes)
        self.address = c_void_p()
        call("cuMemAlloc_v2", byref(self.address), self.size)
        call("cuMemcpyHtoD_v2", self.address, c_void_p(values.ctypes.data), self.size)
        element = DLPACK_CODES[self.dtype.kind], 8 * self.dtype.itemsize, 1
        shape = (c_int64 * values.ndim)(*self.shape)
        place = self.__dlpack_device__()
        self.tensor = ManagedTensor(self.address, place, values.ndim, *element, shape)

    def __del__(self) -> None:
        if not sys.is_finalizing():
            driver().cuMemFree_v2(self.address)

    def get(self) -> NDArray[Any]:
        make_current(self.device)
        values = np.empty(self.shape, self.dtype)
        call("cuMemcpyDtoH_v2", c_void_p(values.ctypes.data), self.address, self.size)
        return values

    def __dlpack__(self, stream: int | None = None) -> Any:
        return make_capsule(ctypes.addressof(self.tensor), b"dltensor", None)

    def __dlpack_device__(self) -> tuple[int, int]:
        return DLPACK_CUDA, self.device

    def __array_namespace__(self) -> ModuleType:
        return sys.modules[__name__]


def empty(shape: tuple[int, ...], dtype: Any, device: int) -> Array:
    return Array(np.empty(shape, dtype), device)
