#!/usr/bin/env python3
"""Looks for races on a GPU, by running seeded random kernels that fill it, many times each.

Every run must give the interpreter's results exactly. A failure is printed with its seed.
"""

import argparse
import math
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue

import numpy as np

HERE = Path(__file__).resolve().parent
sys.path.insert(1, str(HERE.parent / "fuzz"))

from chains import generate_chain  # noqa: E402
from device import Job  # noqa: E402
from kernels import Program, generate  # noqa: E402
from programs import NO_ROOM  # noqa: E402
from splits import generate_split  # noqa: E402
from workers import Worker  # noqa: E402

# sm_90a without WGMMA, where TMA feeds mma.sync as it does on Blackwell.
TMA_MMA = "tma_mma"
UNTRIED = ("not run", "no room", "no fence")
COMPILE_SECONDS = 120
KINDS = {"loops": generate, "splits": generate_split, "chains": generate_chain}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--first", type=int, default=0, help="the first seed")
    add("--count", type=int, default=100, help="how many programs")
    add("--kind", choices=KINDS, help="of all programs; by default each seed has its own")
    add("--on", default="gpu", help="gpu, or sim:ARCH, which takes small sizes")
    add(
        "--target",
        nargs="+",
        help=f"each program is built for each of these; {TMA_MMA} is sm_90a without WGMMA. "
        f"The default is the simulated architecture, or sm_90a and {TMA_MMA}",
    )
    add("--runs", type=int, help="of each library; the default is 50, or 2 on the simulator")
    add(
        "--without-fence",
        action="store_true",
        help="the control: removes the proxy fence before each release of a stage, and succeeds "
        "only if some program then fails on each target",
    )
    add("--seconds", type=float, default=math.inf, help="then start no more")
    add("--jobs", type=int, default=os.cpu_count(), help="programs that compile at a time")
    add("--contexts", type=int, default=2, help="processes that use the device")
    add("--timeout", type=float, help="seconds for one library's runs: 10, or 300 if simulated")
    add("--keep", type=Path, help="a folder for the source of each program that fails")
    add("--kiln", default=shutil.which("kiln") or HERE.parents[1] / "build/bin/kiln")
    add("--show", action="store_true", help="print the programs and run nothing")
    options = parser.parse_args()
    options.simulated = options.on.startswith("sim:")
    if not options.simulated and options.on != "gpu":
        parser.error(f"--on takes gpu or sim:ARCH, not '{options.on}'")
    if options.runs is None:
        options.runs = 2 if options.simulated else 50
    if min(options.count, options.jobs, options.contexts, options.runs) < 1:
        parser.error("--count, --jobs, --contexts and --runs must be positive")
    if not options.show and not shutil.which(options.kiln):
        parser.error(f"there is no program {options.kiln}")
    options.kiln = Path(shutil.which(options.kiln) or options.kiln).resolve()
    options.target = options.target or (
        [options.on[4:]] if options.simulated else ["sm_90a", TMA_MMA]
    )
    options.timeout = options.timeout or (300 if options.simulated else 10)
    return options


def choose_kind(seed: int, options: argparse.Namespace) -> str:
    return options.kind or {5: "chains", 9: "chains", 13: "splits"}.get(seed % 16, "loops")


def write_program(seed: int, options: argparse.Namespace) -> Program:
    return KINDS[choose_kind(seed, options)](seed, options.simulated)


def choose_skew(seed: int, options: argparse.Namespace) -> int:
    """Unaligned inputs send a call to the general variant. A fused kernel has none."""
    return 1 << seed % 3 if seed % 7 == 6 and choose_kind(seed, options) != "chains" else 0


class Soak:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options, self.folder = options, folder
        self.deadline = time.monotonic() + options.seconds
        # A persistent block must meet another problem in each tile, or stale data would pass for
        # fresh. So the number of problems divides no usual number of SMs.
        self.problems = 3 if options.simulated else 5
        self.environment = dict(os.environ)
        if TMA_MMA in options.target:
            text = self.kiln("target", "show", "sm_90a", "--toml").stdout
            text = re.sub(r"(?m)^name = .*", f'name = "{TMA_MMA}"', text)
            (folder / f"{TMA_MMA}.toml").write_text(re.sub(r"(?m)^wgmma.*", "", text))
        report = self.kiln("doctor").stdout
        for tool in ("ptxas", "fatbinary"):
            if not (path := re.search(rf"ok +{tool} +(.*?)(, version.*)?$", report, re.MULTILINE)):
                raise RuntimeError(f"kiln doctor finds no {tool}")
            self.environment[f"REAL_{tool.upper()}"] = path[1]
            self.environment[f"KILN_{tool.upper()}"] = str(HERE / "edit-ptx")
        driver = "libcuda.so.1"
        if options.simulated:
            driver = str(options.kiln.parents[1] / "lib/sim" / driver)
            os.environ["KILN_SIM_DEVICE"] = options.on[4:]
        self.idle: SimpleQueue[Worker] = SimpleQueue()
        for _ in range(options.contexts):
            self.idle.put(Worker(driver))

    def kiln(self, *words: str | Path, **variables: str) -> subprocess.CompletedProcess[str]:
        command = [self.options.kiln, *words]
        try:
            return subprocess.run(
                command,
                env=self.environment | variables,
                capture_output=True,
                text=True,
                timeout=COMPILE_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return subprocess.CompletedProcess(command, 1, "", f"kiln {words[0]} timed out")

    def interpret(self, program: Program, seed: int, folder: Path) -> str:
        """Writes the inputs and the expected outputs, or says why it cannot."""
        random = np.random.default_rng(seed)
        sizes = {"B": self.problems, "P": self.problems, **program.sizes}
        words = [f"{name}={size}" for name, size in sizes.items()]
        for tensor in program.tensors:
            if tensor.written:
                words.append(f"{tensor.name}=nan")
                continue
            values = random.integers(
                tensor.low,
                program.evaluate(tensor.high),
                [self.problems, *program.shape(tensor)],
                np.int16,
                endpoint=True,
            )
            np.save(path := folder / f"{tensor.name}.npy", values)
            words.append(f"{tensor.name}={path}")
        done = self.kiln("run", folder / "soak.kiln", *words, "--on", "cpu", "-o", folder)
        return done.stderr or f"exit status {done.returncode}" if done.returncode else ""

    def try_target(self, program: Program, folder: Path, target: str, skew: int) -> tuple[str, str]:
        built, removed = folder / target, folder / f"{target}.removed"
        documents = ["--target-dir", str(self.folder)] if target == TMA_MMA else []
        # Without PTX there are no line tables to compile either.
        brief = [] if self.options.simulated or target not in ("sm_90a", TMA_MMA) else ["--no-ptx"]
        words = ["-o", str(built), "--target", target, *documents, *brief]
        words += ["--max-tilings", str(program.tilings)] * (program.tilings > 0)
        mark = str(removed) if self.options.without_fence else ""
        unaligned = "1" if skew else ""
        done = self.kiln("build", folder / "soak.kiln", *words, REMOVED=mark, UNALIGNED=unaligned)
        if done.returncode:
            return "no room" if NO_ROOM.search(done.stderr) else "not compiled", done.stderr
        if self.options.without_fence and not removed.exists():
            return "no fence", ""
        job = Job(program, folder, built / "libsoak.so", self.problems, self.options.runs, skew)
        worker = self.idle.get()
        try:
            return worker.run(job, self.options.timeout)
        finally:
            self.idle.put(worker)

    def try_seed(self, seed: int) -> list[str]:
        """Gives a verdict for each target."""
        if time.monotonic() > self.deadline:
            return ["not run"] * len(self.options.target)
        program, verdicts = write_program(seed, self.options), []
        (folder := self.folder / str(seed)).mkdir()
        (folder / "soak.kiln").write_text(program.source)
        refusal = self.interpret(program, seed, folder)
        for target in self.options.target:
            verdict, details = (
                ("not interpreted", refusal)
                if refusal
                else self.try_target(program, folder, target, choose_skew(seed, self.options))
            )
            verdicts.append(verdict)
            if verdict not in ("passed", *UNTRIED):
                lines = "".join(f"  {line[:200]}\n" for line in details.splitlines()[:4])
                print(f"seed {seed} on {target}: {verdict}\n{lines}", end="", flush=True)
                if self.options.keep:
                    self.options.keep.mkdir(parents=True, exist_ok=True)
                    (self.options.keep / f"{seed}.kiln").write_text(program.source)
        shutil.rmtree(folder)
        return verdicts


def main() -> int:
    options = parse_options()
    seeds = range(options.first, options.first + options.count)
    if options.show:
        for seed in seeds:
            program = write_program(seed, options)
            sizes = " ".join(f"{name}={size}" for name, size in program.sizes.items())
            print(f"# Seed {seed}: {sizes}\n{program.source}")
        return 0
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(options.jobs) as pool:
        try:
            results = list(pool.map(Soak(options, Path(folder)).try_seed, seeds))
        except RuntimeError as error:
            pool.shutdown(cancel_futures=True)
            sys.exit(f"error: {error}")
    succeeded = True
    for target, column in zip(options.target, zip(*results, strict=True), strict=True):
        verdicts = Counter(column)
        print(
            f"{target}: " + ", ".join(f"{count} {name}" for name, count in verdicts.most_common())
        )
        if options.without_fence:
            succeeded &= bool(verdicts["wrong"] or verdicts["faulted"])
        else:
            succeeded &= set(verdicts) - set(UNTRIED) == {"passed"}
    return 0 if succeeded else 1


if __name__ == "__main__":
    sys.exit(main())
