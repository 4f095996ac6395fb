"""Runs a built program many times through the CUDA driver, and checks every bit that it writes.

The first run's results for the distinct problems are compared with the interpreter's on the host.
Every item of every run is compared with those on the device, which spares the copies.
"""

import ctypes
import math
import os
from contextlib import ExitStack
from ctypes import byref, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from kernels import Program
from numpy.typing import NDArray
from values import BITS, Tensor

SM_COUNT = 16  # CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT
WATCHER = ctypes.CFUNCTYPE(None, c_void_p, ctypes.c_char_p)


@dataclass(frozen=True)
class Job:
    program: Program
    # Holds NAME.npy for each input and for the interpreter's outputs, with `problems` items each.
    folder: Path
    library: Path
    problems: int
    runs: int
    # How many elements past an aligned address each input begins.
    skew: int


class Status(ctypes.Structure):
    _fields_ = (("code", ctypes.c_int32), ("message", ctypes.c_char_p))


def encode(values: NDArray[Any], type: str) -> NDArray[Any]:
    """The bytes that a device takes for these small integers."""
    if type == "bf16":
        return (values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
    if type == "e4m3":
        minus_two_to_two = np.array([0xC0, 0xB8, 0x00, 0x38, 0x40], np.uint8)
        return minus_two_to_two[values.astype(np.int8) + 2]
    if type == "i4":
        codes = values.astype(np.uint8) & 15
        return codes[..., ::2] | codes[..., 1::2] << 4
    return values.astype({"f32": "<f4", "f16": "<f2", "i32": "<i4", "i8": "i1"}[type])


class Device:
    """Raises RuntimeError where the driver or the library fails, and is then of no more use."""

    def __init__(self, driver: str) -> None:
        self.driver = ctypes.CDLL(driver)
        device, count = c_int(), c_int()
        context, module, self.comparison = c_void_p(), c_void_p(), c_void_p()
        self.call("cuInit", 0)
        self.call("cuDeviceGet", byref(device), 0)
        self.call("cuDevicePrimaryCtxRetain", byref(context), device)
        self.call("cuCtxSetCurrent", context)
        self.call("cuDeviceGetAttribute", byref(count), SM_COUNT, device)
        self.sm_count = count.value
        ptx = Path(__file__).with_name("compare.ptx").read_bytes()
        self.call("cuModuleLoadData", byref(module), ptx)
        self.call("cuModuleGetFunction", byref(self.comparison), module, b"compare")

    def call(self, name: str, *arguments: Any) -> None:
        if code := getattr(self.driver, name)(*arguments):
            text = ctypes.c_char_p(b"an unknown error")
            self.driver.cuGetErrorName(code, byref(text))
            raise RuntimeError(f"{name} failed with {(text.value or b'').decode()}")

    def allocate(self, size: int, cleanup: ExitStack) -> int:
        self.call("cuMemAlloc_v2", byref(address := c_uint64()), c_size_t(size))
        cleanup.callback(self.driver.cuMemFree_v2, address)
        return address.value

    def copy(self, to: int, source: int, size: int) -> None:
        self.call("cuMemcpyDtoD_v2", c_uint64(to), c_uint64(source), c_size_t(size))

    def upload(self, values: NDArray[Any], size: int, cleanup: ExitStack, skew: int = 0) -> int:
        """Repeats the values until they fill `size` bytes."""
        offset = skew * values.itemsize
        address, data = self.allocate(offset + size, cleanup) + offset, values.tobytes()
        self.call("cuMemcpyHtoD_v2", c_uint64(address), data, c_size_t(filled := len(data)))
        while filled < size:
            self.copy(address + filled, address, min(filled, size - filled))
            filled *= 2
        return address

    def download(self, address: int, shape: list[int], type: str) -> NDArray[Any]:
        values = np.empty(shape, np.uint16 if type == "bf16" else np.uint32)
        pointer = c_void_p(values.ctypes.data)
        self.call("cuMemcpyDtoH_v2", pointer, c_uint64(address), c_size_t(values.nbytes))
        if type == "bf16":
            values = values.astype(np.uint32) << 16
        return values if type == "u32" else values.view(np.float32)

    def compare(self, found: int, size: int, expected: int, period: int, tally: int) -> None:
        values = [
            *map(c_uint64, (found, expected, tally)),
            c_uint32(size // 4),
            c_uint32(period // 4),
        ]
        pointers = (c_void_p * len(values))(*map(ctypes.addressof, values))
        grid, block = (2 * self.sm_count, 1, 1), (1024, 1, 1)
        self.call("cuLaunchKernel", self.comparison, *grid, *block, 0, None, pointers, None)

    def soak(self, job: Job) -> str:
        """Says what is wrong with the results, or nothing."""
        program, library, context = job.program, ctypes.CDLL(os.fspath(job.library)), c_void_p()
        batch = max(job.problems, math.ceil(program.waves * self.sm_count / program.tiles))
        outputs = [tensor for tensor in program.tensors if tensor.written]

        def call(name: str, *arguments: Any) -> None:
            function = library[f"soak_{name}"]
            function.restype = Status
            if (status := function(*arguments)).code:
                raise RuntimeError(status.message.decode())

        def size(tensor: Tensor, items: int) -> int:
            return items * math.prod(program.shape(tensor)) * BITS[tensor.type] // 8

        with ExitStack() as cleanup:
            call("init", byref(context))
            cleanup.callback(library.soak_finalize, context)
            call("prepare", context)
            at = {
                tensor: self.allocate(size(tensor, batch), cleanup)
                if tensor.written
                else self.upload(
                    encode(np.load(job.folder / f"{tensor.name}.npy"), tensor.type),
                    size(tensor, batch),
                    cleanup,
                    job.skew,
                )
                for tensor in program.tensors
            }
            first = {each: self.allocate(size(each, job.problems), cleanup) for each in outputs}
            measure = library.soak_soak_workspace
            measure.restype = c_size_t
            room = measure(*map(c_uint64, [batch, batch, *program.sizes.values()]))
            workspace = self.allocate(room, cleanup) if room else 0
            launched: set[bytes] = set()
            watcher = WATCHER(lambda _, kernel: launched.add(kernel))
            call("watch_launches", context, watcher, None)
            start = np.array([0, 2**32 - 1], np.uint32)
            tallies = self.upload(start, start.nbytes * len(outputs) * job.runs, cleanup)
            for run in range(job.runs):
                for each in outputs:
                    self.call("cuMemsetD8_v2", c_uint64(at[each]), 255, c_size_t(size(each, batch)))
                # What the run before has left would pass for a phase's fresh result.
                if room:
                    self.call("cuMemsetD8_v2", c_uint64(workspace), 255, c_size_t(room))
                # Blocks that share a few inputs find them in the L2. With a copy for each item,
                # they wait for DRAM instead, which gives the pipeline another rhythm.
                sizes = [batch, batch if run % 2 else job.problems, *program.sizes.values()]
                if program.tilings:
                    call("KILN_prefer_tiling", context, c_uint64(run % program.tilings + 1))
                arguments = [*at.values(), *sizes, workspace, room]
                call("soak", context, None, *map(c_uint64, arguments))
                for index, each in enumerate(outputs):
                    period = size(each, job.problems)
                    if run == 0:
                        self.copy(first[each], at[each], period)
                    tally = tallies + start.nbytes * (index * job.runs + run)
                    self.compare(at[each], size(each, batch), first[each], period, tally)

            faults = []
            if program.is_fused and launched != {b"soak_fused"}:
                faults.append("the loops were launched singly")
            counts = self.download(tallies, [len(outputs), job.runs, 2], "u32")
            for each, (words, lowest) in zip(outputs, counts.transpose(0, 2, 1), strict=True):
                expected = np.load(job.folder / f"{each.name}.npy")
                found = self.download(first[each], list(expected.shape), each.type)
                # What the program does not write is NaN on both sides.
                wrong = (found != expected) & ~(np.isnan(found) & np.isnan(expected))
                if wrong.any():
                    place = np.unravel_index(wrong.argmax(), wrong.shape)
                    faults.append(
                        f"{each.name}{list(map(int, place))} is {found[place]}, expected "
                        f"{expected[place]}; {wrong.sum()} of {wrong.size} elements are wrong"
                    )
                if words.any():
                    element = int(lowest.min()) * 32 // BITS[each.type]
                    place = np.unravel_index(element, [batch, *program.shape(each)])
                    faults.append(
                        f"{each.name} differs from the first results in"
                        f" {np.count_nonzero(words)} of {job.runs} runs, by up to {words.max()}"
                        f" words, from {list(map(int, place))} on"
                    )
            return "\n".join(faults)
