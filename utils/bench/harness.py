"""Builds Kiln programs, calls them on PyTorch tensors, and times them beside their peers."""

import argparse
import ctypes
import os
import random
import statistics
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import torch

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "docs" / "examples"
Argument: TypeAlias = torch.Tensor | int | float


def add_kiln_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--kiln", default=str(ROOT / "build/bin/kiln"), help="the compiler")


@dataclass
class Program:
    source: Path
    target: str = os.environ.get("KILN_BENCH_TARGET", "sm_90a")
    defines: Mapping[str, object] = field(default_factory=dict)
    tuning: Path | None = None
    # The only entry to build.
    entry: str | None = None
    # Another compiler than the one under test.
    compiler: str | None = None


class Status(ctypes.Structure):
    _fields_ = (("code", ctypes.c_int32), ("message", ctypes.c_char_p))


class Library:
    """A library that `kiln build` wrote, on PyTorch's current device."""

    def __init__(self, path: Path) -> None:
        torch.zeros(1, device="cuda")  # Makes the context that the library borrows.
        self.code = ctypes.CDLL(str(path))
        self.context = ctypes.c_void_p()
        self._check("init", ctypes.byref(self.context))
        self._check("prepare", self.context)

    def _check(self, name: str, *arguments: object) -> None:
        function = getattr(self.code, f"ops_{name}")
        function.restype = Status
        status = function(*arguments)
        if status.code != 0:
            raise RuntimeError(status.message.decode())

    def prefer_tiling(self, number: int) -> None:
        """Tilings count from 1, and 0 leaves the choice to the cost model."""
        self._check("KILN_prefer_tiling", self.context, ctypes.c_int64(number))

    def time_phases(self, timers: torch.Tensor | None) -> None:
        """Makes fused kernels add the nanoseconds of each loop of their entry to `timers`."""
        address = None if timers is None else timers.data_ptr()
        self._check("KILN_time_phases", self.context, ctypes.c_void_p(address))

    def call(self, entry: str, parameters: Sequence[Argument], sizes: Sequence[int]) -> None:
        """Enqueues an entry on the current stream. A float is an f32, an int an i64."""
        counts = [ctypes.c_int64(size) for size in sizes]
        measure = getattr(self.code, f"ops_{entry}_workspace")
        measure.restype = ctypes.c_size_t
        workspace = torch.empty(measure(*counts), dtype=torch.uint8, device="cuda")
        self._check(
            entry,
            self.context,
            ctypes.c_void_p(torch.cuda.current_stream().cuda_stream),
            *map(_as_c, parameters),
            *counts,
            ctypes.c_void_p(workspace.data_ptr()),
            ctypes.c_size_t(workspace.numel()),
        )


def _as_c(argument: Argument) -> object:
    if isinstance(argument, float):
        return ctypes.c_float(argument)
    if isinstance(argument, int):
        return ctypes.c_int64(argument)
    return ctypes.c_void_p(argument.data_ptr())


def compile_program(
    kiln: str, program: Program, output: Path, timeout: float | None = None
) -> Path:
    compiler = program.compiler or kiln
    command = [compiler, "build", str(program.source), "-o", str(output), "--name", "ops"]
    command += [f"-D{name}={value}" for name, value in program.defines.items()]
    if program.entry:
        command += ["--entry", program.entry]
    if program.tuning:
        command += ["--tuning", str(program.tuning)]
    subprocess.run([*command, "--target", program.target], check=True, timeout=timeout)
    return output / "libops.so"


def count_copies(footprint: int) -> int:
    """How many sets of tensors of this many bytes to rotate through, to leave the L2 behind."""
    return min(1 + 3 * int(torch.cuda.get_device_properties(0).L2_cache_size) // footprint, 64)


def trimmed_mean(times: Sequence[float]) -> float:
    """At its power limit a GPU jumps between clocks, and a median would jump with it."""
    tenth = len(times) // 10
    return statistics.fmean(sorted(times)[tenth : len(times) - tenth])


def time_once(function: Callable[[int], object]) -> float:
    """The seconds of a single call, which include the host's time to launch it."""
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    function(0)
    stop.record()
    stop.synchronize()
    return float(start.elapsed_time(stop)) / 1e3


def compare(
    contenders: Mapping[str, Callable[[int], object]], copies: int, rounds: int
) -> dict[str, float]:
    """The seconds of a call, for functions that take the number of a set of tensors.

    Each contender is a CUDA graph of back-to-back calls. Each round runs them in a new order,
    since a GPU at its power limit is slower after a contender that draws more.
    """
    calls = copies * -(-8 // copies)
    graphs = {}
    for name, function in contenders.items():
        function(0)
        graphs[name] = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graphs[name]):
            for call in range(calls):
                function(call % copies)
        graphs[name].replay()

    names = list(graphs)
    times: dict[str, list[float]] = {name: [] for name in names}
    order = random.Random(0)
    for _ in range(rounds):
        for name in order.sample(names, len(names)):
            start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            graphs[name].replay()  # Keeps the GPU busy while the timed replay is queued.
            start.record()
            graphs[name].replay()
            stop.record()
            stop.synchronize()
            times[name].append(start.elapsed_time(stop) / 1e3 / calls)
    return {name: trimmed_mean(values) for name, values in times.items()}
