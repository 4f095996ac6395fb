"""Calls an entry as an operation of JAX, which `jax.jit` can trace.

On a GPU that is a custom call to lib/Bindings/Xla.cpp, and on the CPU a callback to the
interpreter.
"""

import ctypes
import struct
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import jax
import numpy

from kiln.entry import Entry
from kiln.frameworks import DTYPES, JAX, NUMPY
from kiln.native import binder
from kiln.signature import Parameter, Signature

TARGET = "kiln_entry"
# How a scalar lies in the eight bytes of a `kiln_value`.
LAYOUTS = {"f32": "f4x", "f64": "d", "i32": "i4x", "i64": "q", "bool": "?7x"}


def is_needed(signature: Signature, arrays: Sequence[Any]) -> bool:
    """Otherwise the arrays are on a GPU, where a call costs no compilation by XLA."""
    return any(p.kind == "inout" for p in signature.tensors) or any(
        not isinstance(array, jax.Array)
        or isinstance(array, jax.core.Tracer)
        or JAX.device_of(array) is None
        for array in arrays
    )


@cache
def register_handler() -> None:
    handler = ctypes.CFUNCTYPE(None)(binder().xla_handler().value)
    jax.ffi.register_ffi_target(TARGET, jax.ffi.pycapsule(handler), platform="CUDA")


def checked(signature: Signature, p: Parameter, value: Any, sizes: Mapping[str, int]) -> Any:
    """The dense form of an entry sees only addresses, so this is the check of its tensors."""
    dtypes = ("uint8", "int8") if p.has_nibbles else (DTYPES[p.type],)
    array, shape = jax.numpy.asarray(value), signature.shape_of(p, sizes)
    if array.dtype.name not in dtypes:
        raise RuntimeError(f"{signature}: '{p.name}' holds {array.dtype}, not {dtypes[0]}")
    if array.shape != shape and (array.shape, shape) != ((), (1,)):
        raise RuntimeError(f"{signature}: '{p.name}' has the shape {array.shape}, not {shape}")
    return array


def scalar_bits(signature: Signature, p: Parameter, value: Any) -> int:
    if isinstance(value, jax.core.Tracer):
        raise TypeError(
            f"{signature}: the scalar '{p.name}' is traced, but a launch needs its value; make it "
            f"a static argument of jax.jit, or declare it as {p.type}[1]"
        )
    try:
        return int(struct.unpack("=q", struct.pack("=" + LAYOUTS[p.type], value))[0])
    except (struct.error, OverflowError):
        raise ValueError(f"{signature}: {value!r} does not fit in '{p.name}'") from None


def call(entry: Entry, values: dict[str, Any]) -> Any:
    """Returns the `out` tensors and the new values of the `inout` ones, in the entry's order."""
    signature = entry.signature
    JAX.require_writable(signature, values)
    for p in (*signature.parameters, *signature.sizes):
        if not p.is_tensor and values.get(p.name) is not None:
            scalar_bits(signature, p, values[p.name])
    sizes = signature.find_sizes(values)
    read = [p for p in signature.tensors if p.kind != "out"]
    written = [p for p in signature.tensors if p.kind != "in"]
    operands = {p.name: checked(signature, p, values[p.name], sizes) for p in read}
    results = [
        jax.ShapeDtypeStruct(operands[p.name].shape, operands[p.name].dtype)
        if p.kind == "inout"
        else jax.ShapeDtypeStruct(signature.shape_of(p, sizes), jax.numpy.dtype(DTYPES[p.type]))
        for p in written
    ]
    for p, result in zip(written, results, strict=True):
        if jax.dtypes.canonicalize_dtype(result.dtype) != result.dtype:
            raise RuntimeError(f"{signature}: '{p.name}' needs the option jax_enable_x64")
    scalars = {p.name: values[p.name] for p in signature.parameters if not p.is_tensor} | sizes
    gpus = [device.local_hardware_id for device in jax.local_devices() if device.platform == "gpu"]

    def interpret_on_host(*arrays: Any) -> list[Any]:
        # Each array is copied, since the interpreter writes in place.
        given = {
            p.name: numpy.zeros(r.shape, r.dtype) for p, r in zip(written, results, strict=True)
        }
        given |= zip(operands, map(numpy.array, arrays), strict=True)
        entry.program.interpret(signature, given | scalars, NUMPY)
        return [given[p.name] for p in written]

    def on_cpu(*arrays: Any) -> Any:
        return jax.pure_callback(interpret_on_host, results, *arrays, vmap_method="sequential")

    def on_gpu(*arrays: Any) -> Any:
        key, workspace = prepare(entry, gpus, list(sizes.values()))
        buffers = {p.name: number for number, p in enumerate([*read, *written])}
        numbers = [key, workspace]
        for p in (*signature.parameters, *signature.sizes):
            is_buffer = p.name in buffers
            numbers += (
                [buffers[p.name], 0]
                if is_buffer
                else [-1, scalar_bits(signature, p, scalars[p.name])]
            )
        custom_call = jax.ffi.ffi_call(
            TARGET,
            [*results, jax.ShapeDtypeStruct((workspace,), numpy.uint8)],
            input_output_aliases={read.index(p): written.index(p) for p in read if p in written},
            vmap_method="sequential",
        )
        return list(custom_call(*arrays, call=numpy.array(numbers, numpy.int64))[:-1])

    if gpus:
        found = jax.lax.platform_dependent(*operands.values(), cuda=on_gpu, cpu=on_cpu)
    else:
        found = on_cpu(*operands.values())
    return found[0] if len(found) == 1 else tuple(found) or None


def prepare(entry: Entry, gpus: Sequence[int], sizes: Sequence[int]) -> tuple[int, int]:
    """Loads the entry on each GPU. Gives its key, and the workspace that is enough for all."""
    register_handler()
    natives = {gpu: entry.native_on(gpu) for gpu in gpus}
    # It is the same in every process, as JAX's cache of executables needs.
    key = natives[gpus[0]].key_of(entry.__name__)
    for gpu, native in natives.items():
        function = native.address_of(f"{entry.__name__}_packed")
        binder().add_xla_entry(key, gpu, function, native.context_on(gpu))
    return key, max(native.workspace_bytes(entry.__name__, sizes) for native in natives.values())
