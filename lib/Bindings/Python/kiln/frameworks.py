"""What differs between array libraries: allocating, and the stream to run on.

A library is used only once one of its arrays has been seen, so none is imported here.
"""

import sys
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from operator import attrgetter
from typing import Any

from kiln.native import binder
from kiln.signature import Signature

# NumPy's names, which the other libraries share.
DTYPES = {
    "f64": "float64",
    "f32": "float32",
    "f16": "float16",
    "bf16": "bfloat16",
    "e4m3": "float8_e4m3fn",
    "e5m2": "float8_e5m2",
    "e2m1": "uint8",
    "e8m0": "float8_e8m0fnu",
    "i64": "int64",
    "i32": "int32",
    "i16": "int16",
    "i8": "int8",
    "u32": "uint32",
    "u16": "uint16",
    "u8": "uint8",
    "i4": "uint8",
    "u4": "uint8",
    "bool": "bool",
}
# Four-bit types only travel as bytes.
ELEMENTS = {dtype: element for element, dtype in DTYPES.items()} | {"uint8": "u8"}
LEGACY_STREAM = 1  # in DLPack and in the driver alike
NO_SYNCHRONISATION = -1
# DLPack's types of device: pageable and pinned memory, and plain and managed memory.
ON_HOST, ON_CUDA = (1, 3), (2, 13)
# How many sets of shapes an entry remembers its outputs and workspace for.
REMEMBERED_SHAPES = 1024


class Framework:
    """Any library with DLPack and the array API. It tells of no stream, so a call waits."""

    # Calls whose tensors have equal descriptions need the same outputs and workspace.
    describe: Callable[[Any], Any] = staticmethod(
        lambda array: (array.__class__, array.shape, array.dtype, array.__dlpack_device__())
    )

    def device_of(self, array: Any) -> int | None:
        """The ordinal of its GPU, or None for the host's memory."""
        kind, ordinal = array.__dlpack_device__()
        if kind not in (*ON_HOST, *ON_CUDA):
            raise RuntimeError(f"an array is on a device of DLPack's type {kind}, not on CUDA")
        return int(ordinal) if kind in ON_CUDA else None

    def require_writable(self, signature: Signature, values: Mapping[str, Any]) -> None:
        pass

    def allocate(self, like: Any, shape: tuple[int, ...], element: str) -> Any:
        space = like.__array_namespace__()
        return space.empty(shape, dtype=getattr(space, DTYPES[element]), device=like.device)

    def share(self, array: Any) -> Any:
        """The array as TVM-FFI is to see it."""
        return sys.modules["tvm_ffi"].from_dlpack(array.__dlpack__(stream=LEGACY_STREAM))

    def stream(self, like: Any) -> int | None:
        """None leaves it to TVM-FFI."""
        return LEGACY_STREAM

    def finish(self, like: Any) -> None:
        binder().synchronize(like.__dlpack_device__()[1], LEGACY_STREAM)

    def to_numpy(self, array: Any) -> Any:
        """A view of an array in the host's memory."""
        import numpy

        return numpy.from_dlpack(array)

    def zeros_on_host(self, given: Sequence[Any], shape: tuple[int, ...], element: str) -> Any:
        array = self.allocate(given[0], shape, element)
        self.to_numpy(array)[...] = 0
        return array

    def values_of(self, array: Any) -> Any:
        """Its elements, in a type that NumPy can save."""
        view = self.to_numpy(array)
        if view.dtype.type.__module__ == "numpy":
            return view
        return view.astype("int8" if "int" in view.dtype.name else "float32")

    def assign(self, array: Any, values: Any) -> None:
        self.to_numpy(array)[...] = values


class NumPy(Framework):
    def device_of(self, array: Any) -> int | None:
        return None

    def to_numpy(self, array: Any) -> Any:
        return sys.modules["numpy"].asarray(array) if array.flags.writeable else read_only(array)

    def zeros_on_host(self, given: Sequence[Any], shape: tuple[int, ...], element: str) -> Any:
        import numpy

        dtype = DTYPES[element]
        # Arrays of ml_dtypes have the floats that NumPy lacks, and float32 holds them exactly.
        if not hasattr(numpy, dtype) and dtype != "bool":
            dtype = next((array.dtype for array in given if array.dtype.name == dtype), "float32")
        return numpy.zeros(shape, dtype)


def read_only(array: Any) -> Any:
    """A NumPy scalar would otherwise become a copy that takes writes and loses them."""
    return sys.modules["numpy"].broadcast_to(array, array.shape)


class Jax(Framework):
    def require_writable(self, signature: Signature, values: Mapping[str, Any]) -> None:
        for p in signature.outputs:
            if values[p.name] is not None:
                raise TypeError(f"{signature} writes '{p.name}', but that is immutable")


class Torch(Framework):
    # The library checks the element types itself.
    describe = attrgetter("__class__", "shape", "device")

    def allocate(self, like: Any, shape: tuple[int, ...], element: str) -> Any:
        return like.new_empty(shape, dtype=getattr(sys.modules["torch"], DTYPES[element]))

    def share(self, array: Any) -> Any:
        return array

    def stream(self, like: Any) -> int | None:
        return None

    def finish(self, like: Any) -> None:
        pass

    def _is_narrow(self, array: Any) -> bool:
        return bool(array.is_floating_point() and array.element_size() < 4)

    def to_numpy(self, array: Any) -> Any:
        """NumPy lacks most narrow floats, so those are seen as raw bytes."""
        if not self._is_narrow(array):
            return array.detach().numpy()
        bits = getattr(sys.modules["torch"], f"int{8 * array.element_size()}")
        return array.detach().view(bits).numpy().view(f"V{array.element_size()}")

    def zeros_on_host(self, given: Sequence[Any], shape: tuple[int, ...], element: str) -> Any:
        return self.allocate(given[0], shape, element).zero_()

    def values_of(self, array: Any) -> Any:
        return self.to_numpy(array.float() if self._is_narrow(array) else array)

    def assign(self, array: Any, values: Any) -> None:
        array.detach().copy_(sys.modules["torch"].as_tensor(values))


class CuPy(Framework):
    def allocate(self, like: Any, shape: tuple[int, ...], element: str) -> Any:
        with like.device:
            return sys.modules["cupy"].empty(shape, dtype=DTYPES[element])

    def share(self, array: Any) -> Any:
        with array.device:
            return sys.modules["tvm_ffi"].from_dlpack(array.__dlpack__(stream=NO_SYNCHRONISATION))

    def stream(self, like: Any) -> int | None:
        return int(sys.modules["cupy"].cuda.get_current_stream(like.device.id).ptr)

    def finish(self, like: Any) -> None:
        pass


NUMPY, TORCH, JAX, OTHER = NumPy(), Torch(), Jax(), Framework()
BY_PACKAGE = {"numpy": NUMPY, "torch": TORCH, "cupy": CuPy(), "jax": JAX, "jaxlib": JAX}


@cache
def framework_of_type(array_type: type) -> Framework:
    for base in reversed(array_type.__mro__):
        if (package := base.__module__.partition(".")[0]) in BY_PACKAGE:
            return BY_PACKAGE[package]
    if not hasattr(array_type, "__dlpack__"):
        raise TypeError(f"a tensor must be an array with __dlpack__, not a {array_type.__name__}")
    return OTHER


def framework_of(signature: Signature, arrays: Sequence[Any]) -> Framework:
    frameworks = {framework_of_type(array.__class__) for array in arrays}
    # JAX takes NumPy's arrays wherever it takes its own.
    if frameworks == {JAX, NUMPY}:
        return JAX
    if len(frameworks) > 1:
        raise TypeError(f"{signature} was given arrays of different libraries")
    return next(iter(frameworks), NUMPY)
