#!/usr/bin/env python3
"""Runs the speed table: Kiln through its generated library, and each peer beside it.

Every contender is checked against float64 before it is timed. The exit status is 1 if a kernel of
Kiln's failed to build, was wrong, faulted or hung. The compilers of --beside do not count.
"""

import argparse
import multiprocessing
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path

import results
import torch
from families import (
    activated,
    attention,
    bandwidth,
    batches,
    epilogues,
    experts,
    forms,
    four_bit,
    fused,
    images,
    inference,
    irregular,
    layers,
    linear,
    mixture,
    norms,
    pairs,
    passes,
    planes,
    products,
    projections,
    quantised,
    recurrent,
    rowwise,
    sampling,
    scaled,
    sequences,
    serving,
    softmaxes,
    steps,
    streaming,
    sweeps,
    tokens,
)
from harness import ROOT, Library, add_kiln_option, compile_program
from results import Outcome
from row import Row, measure

# A library, or the compiler's complaint, for the text of each program.
Builds = Mapping[str, Path | str]

SUITES = {
    # The kernel library, with its tuning.
    "library": (products, quantised, experts, attention, norms),
    # The library's kernels for serving, with no tuning.
    "engine": (batches, sampling, four_bit, mixture, recurrent),
    # Kernels that are written plainly, and not tuned.
    "general": (serving, layers, bandwidth, forms),
    # Plain kernels of other kinds, whose timings have guided changes to the compiler.
    "mended": (
        linear,
        fused,
        streaming,
        epilogues,
        sweeps,
        tokens,
        scaled,
        inference,
        rowwise,
        sequences,
        planes,
        activated,
        irregular,
        projections,
        softmaxes,
        images,
        steps,
    ),
    # Plain kernels of further kinds, for which no part of the compiler was written.
    "fresh": (pairs, passes),
}


def parse_beside(text: str) -> tuple[str, str]:
    name, _, compiler = text.partition("=")
    if not name or not shutil.which(compiler):
        raise argparse.ArgumentTypeError(f"'{text}' is not a name, '=' and an executable")
    return f"Kiln {name}", compiler


def select_rows(options: argparse.Namespace) -> list[Row]:
    rows = [row for family in SUITES[options.suite] for row in family.rows()]
    rows = [row for row in rows if any(re.search(pattern, row.name) for pattern in options.rows)]
    for row in rows:
        judged = next(iter(row.kernels.values()))
        for text in options.also:
            defines = {**judged.defines, **dict(d.split("=", 1) for d in text.split())}
            program = replace(judged, defines=defines, tuning=None)
            row.kernels = {**row.kernels, f"Kiln {text}": program}
        for name, compiler in options.beside:
            row.kernels = {**row.kernels, name: replace(judged, compiler=compiler)}
    return rows


def build_all(kiln: str, rows: Sequence[Row], folder: Path, timeout: float) -> Builds:
    programs = {repr(each): each for row in rows for each in row.kernels.values()}

    def build(index: int, key: str) -> Path | str:
        try:
            return compile_program(kiln, programs[key], folder / str(index), timeout)
        except subprocess.CalledProcessError as error:
            return f"kiln build ended with status {error.returncode}"
        except subprocess.TimeoutExpired:
            return f"kiln build did not end in {timeout:g} s"
        except OSError as error:
            return str(error)

    with ThreadPoolExecutor() as pool:
        return dict(zip(programs, pool.map(build, range(len(programs)), programs), strict=True))


def work(
    rows: Sequence[Row], builds: Builds, options: argparse.Namespace, pipe: Connection
) -> None:
    """Sends the machine, then each row's outcome. An exception ends the process."""
    # For a handful of kernels, a pool of compilers takes longer to start than it saves.
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
    torch.manual_seed(0)
    cudnn = f"cuDNN {torch.backends.cudnn.version()}"
    device = torch.cuda.get_device_name()
    pipe.send({"device": device, "pytorch": f"PyTorch {torch.__version__}", "cudnn": cudnn})
    for row in rows:
        built = {name: builds[repr(kernel)] for name, kernel in row.kernels.items()}
        errors = {name: error for name, error in built.items() if isinstance(error, str)}
        libraries = {}
        for name, path in built.items():
            if isinstance(path, Path):
                try:
                    libraries[name] = Library(path)
                except (OSError, RuntimeError) as error:
                    errors[name] = str(error)
        outcome = measure(row, libraries, options.skip, options.rounds)
        outcome.errors |= errors
        pipe.send(outcome)


def run_apart(
    rows: list[Row], builds: Builds, options: argparse.Namespace, machine: dict[str, str]
) -> Iterator[Outcome]:
    """Measures in a child process, so that a fault or a hang on the GPU costs only its row."""
    context = multiprocessing.get_context("fork")  # This process never touches CUDA.
    while rows:
        ours, theirs = context.Pipe(duplex=False)
        child = context.Process(target=work, args=(rows, builds, options, theirs))
        child.start()
        theirs.close()
        try:
            machine |= ours.recv()
        except EOFError:
            raise SystemExit("the table needs a GPU that PyTorch can use") from None
        try:
            while rows and ours.poll(options.timeout):
                yield ours.recv()
                rows = rows[1:]
            reason = f"no result in {options.timeout:g} s"
        except EOFError:
            reason = "its process ended"
        child.kill()
        child.join()
        if rows:
            row, *rows = rows
            yield replace(row.blank_outcome(), errors={"the row": reason})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add_kiln_option(parser)
    add("rows", nargs="*", default=[""], help="regular expressions that pick rows by name")
    add("--suite", choices=SUITES, default="library", help="which rows to pick from")
    add("--list", action="store_true", help="name the rows and stop")
    add("--skip", nargs="+", default=[], metavar="PEER", help="such as Triton or torch.compile")
    add("--also", nargs="+", default=[], metavar="'A=1 B=2'", help="time Kiln with these -D too")
    add(
        "--beside",
        action="append",
        type=parse_beside,
        default=[],
        metavar="NAME=KILN",
        help="time each row's program as this compiler builds it too; may be repeated",
    )
    add("--brief", action="store_true", help="print one line for each row")
    add("--rounds", type=int, help="timings of each contender: 31 for the library, otherwise 11")
    add("--timeout", type=float, default=120, help="seconds for one row, or for one build")
    add("-o", "--output", type=Path, default=ROOT / "build/bench", help="for table.{json,svg}")
    options = parser.parse_args()
    options.rounds = options.rounds or (31 if options.suite == "library" else 11)
    rows = select_rows(options)
    if not rows:
        parser.error("no row has such a name")
    if options.list:
        print("\n".join(row.name for row in rows))
        return 0

    options.output.mkdir(parents=True, exist_ok=True)
    machine = {"skipped": f"without {' '.join(options.skip)}"} if options.skip else {}
    outcomes: list[Outcome] = []
    with tempfile.TemporaryDirectory() as folder:
        builds = build_all(options.kiln, rows, Path(folder), options.timeout)
        for outcome in run_apart(rows, builds, options, machine):
            print(outcome.describe_briefly() if options.brief else outcome.describe(), flush=True)
            outcomes.append(outcome)
            results.save(options.output / "table.json", machine, outcomes)
    print(results.summarise(outcomes), f"({', '.join(machine.values())})")

    import chart  # Last, so that a machine without Matplotlib still gets its figures.

    chart.draw(options.output / "table.json", options.output / "table.svg")
    return any(
        set(row.kernels) - row.seconds.keys() - dict(options.beside).keys() for row in outcomes
    )


if __name__ == "__main__":
    sys.exit(main())
