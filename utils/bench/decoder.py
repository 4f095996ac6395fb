#!/usr/bin/env python3
"""Times the kernel library's decoder on random weights, with and without `fused`.

A decode step is held against the time to read its weights and KV cache, at the bandwidth that this
run measures. A prefill is held against PyTorch.
"""

import argparse
import statistics
import tempfile
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import torch
from decoder_model import MODELS, PAGE, Sequences, Shape, Weights, random_weights
from decoder_peer import BACKENDS, prefill_in_pytorch
from harness import ROOT, Library, Program, add_kiln_option, compile_program

CONTEXT, PROMPT = 1024, 2048
# A round replays this many steps, whose contexts are CONTEXT long on average.
STEPS = 16
BUILDS = {"fused": ("decode", True), "single": ("decode", False), "prefill": ("prefill", False)}


def build(kiln: str, folder: Path, model: str, name: str) -> Path:
    output = folder / f"{model}-{name}"
    if (output / "libops.so").exists():
        return output / "libops.so"
    entry, is_fused = BUILDS[name]
    defines = MODELS[model].constants() | {"GREEDY": True, "FUSED": is_fused}
    program = Program(ROOT / "lib/Kernels/decoder.kiln", defines=defines, entry=entry)
    return compile_program(kiln, program, output)


def time_replays(step: Callable[[], object], rewind: Callable[[], object], replays: int) -> float:
    """The median seconds of a step in a CUDA graph. `rewind` runs before each round."""
    rewind()
    step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    times = []
    for _ in range(8):
        start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        rewind()
        start.record()
        for _ in range(replays):
            graph.replay()
        stop.record()
        stop.synchronize()
        times.append(start.elapsed_time(stop) / 1e3 / replays)
    return float(statistics.median(times[1:]))


def measure_bandwidth(kiln: str) -> float:
    """The bytes a second of a sum over 4 GB, by PyTorch or by Kiln if that is faster."""
    values, sums = torch.zeros(1 << 17, 8192, device="cuda"), torch.empty(1 << 17, device="cuda")
    with tempfile.TemporaryDirectory() as folder:
        program = Program(ROOT / "utils/bench/kernels/read.kiln")
        library = Library(compile_program(kiln, program, Path(folder)))
    readers = values.sum, partial(library.call, "read", [values, sums], [len(sums)])
    return int(values.nbytes) / min(time_replays(each, lambda: None, 4) for each in readers)


def time_decode(library: Library, shape: Shape, weights: Weights, batch: int) -> float:
    sequences = Sequences(shape, weights, batch, CONTEXT + STEPS)
    rewind = partial(sequences.lengths.fill_, CONTEXT - STEPS // 2)
    return time_replays(partial(sequences.decode, library), rewind, STEPS)


def time_phases(library: Library, shape: Shape, weights: Weights, batch: int) -> list[float]:
    """The microseconds that a step spends in each phase. There are none if it is not fused."""
    sequences = Sequences(shape, weights, batch, CONTEXT + STEPS)
    sequences.lengths.fill_(CONTEXT - STEPS // 2)
    timers = torch.zeros(64, dtype=torch.int64, device="cuda")
    library.time_phases(timers)
    for _ in range(STEPS):
        sequences.decode(library)
    library.time_phases(None)
    return [round(total / STEPS / 1e3, 1) for total in timers.tolist() if total]


def time_prefill(library: Library, shape: Shape, weights: Weights, ids: torch.Tensor) -> float:
    sequences = Sequences(shape, weights, 1, PROMPT + PAGE)
    starts = torch.tensor([0, PROMPT], dtype=torch.int32, device="cuda")

    def step() -> None:
        sequences.lengths.zero_()
        sequences.prefill(library, ids, starts)

    return time_replays(step, lambda: None, 2)


def report(model: str, builds: dict[str, Future[Path]], options: argparse.Namespace) -> None:
    shape = MODELS[model]
    weights, bandwidth = random_weights(shape), measure_bandwidth(options.kiln)
    ids = torch.randint(shape.vocabulary, (PROMPT,), dtype=torch.int32, device="cuda")
    # PyTorch compiles while Kiln does.
    backends = () if options.no_peer else BACKENDS
    peers = [prefill_in_pytorch(shape, weights, ids, each) for each in backends]
    best = min((time_replays(each, lambda: None, 2) for each in peers), default=None)
    libraries = {name: Library(path.result()) for name, path in builds.items()}
    print(f"{model} on {torch.cuda.get_device_name()}, which reads {bandwidth / 1e12:.2f} TB/s")
    for batch in options.batches:
        limit = shape.count_step_bytes(batch, CONTEXT) / bandwidth
        for name in "fused", "single":
            seconds = time_decode(libraries[name], shape, weights, batch)
            print(
                f"  batch {batch:3} {name:6} {seconds * 1e3:7.3f} ms {batch / seconds:7.0f} "
                f"tokens/s, {limit / seconds:.2f} of the limit"
            )
        phases = time_phases(libraries["fused"], shape, weights, batch)
        print(f"    microseconds in each phase: {phases}" if phases else "    launched singly")
    seconds = time_prefill(libraries["prefill"], shape, weights, ids)
    against = f", {best / seconds:.2f} of PyTorch's speed" if best else ""
    print(f"  prefill of {PROMPT} {seconds * 1e3:7.3f} ms{against}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_kiln_option(parser)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--batches", nargs="+", type=int, default=[1, 8, 64])
    parser.add_argument("--no-peer", action="store_true", help="leave PyTorch's prefill out")
    parser.add_argument("--keep", type=Path, help="keep the libraries here, and reuse them")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
        make = partial(build, options.kiln, options.keep or Path(scratch))
        builds = {
            model: {name: pool.submit(make, model, name) for name in BUILDS}
            for model in options.models
        }
        for model in options.models:
            report(model, builds[model], options)


if __name__ == "__main__":
    main()
