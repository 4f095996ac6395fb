#!/usr/bin/env python3
"""Compares the compiled library with the interpreter on seeded random programs.

For a program that fails, it prints a small one that fails in the same way, as a test.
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

from choices import Choices, Key
from kinds import GROUPS, KINDS, choose_kind
from writer import Program

# The language lets a target refuse tiles that it has no room for.
NO_ROOM = re.compile(r"error: .*(shared memory|no room|registers)")
SOUND = ("passed", "no room", "not verified")


def run(program: Program, place: str, options: argparse.Namespace) -> tuple[str, str]:
    """Gives a verdict, which is the same for the same fault, and the whole output."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "f.kiln").write_text(program.source)
        command = [options.kiln, "run", "f.kiln", *program.arguments, *place.split()]
        try:
            done = subprocess.run(
                command,
                cwd=folder,
                env=os.environ | {"KILN_SIM_SEED": str(program.simulator_seed)},
                capture_output=True,
                text=True,
                timeout=options.timeout,
            )
        except subprocess.TimeoutExpired:
            return "timed out", ""
    if options.no_spills and "spills registers" in done.stderr and done.returncode == 0:
        return "spills", done.stderr
    if done.returncode == 0:
        return "passed", done.stdout
    if done.returncode < 0:
        return f"signal {-done.returncode}", done.stderr
    if "error: not verified" in done.stderr:
        return "not verified", done.stdout
    if NO_ROOM.search(done.stderr):
        return "no room", done.stderr
    first = next(iter(re.findall(r"error: (.*)", done.stderr)), done.stderr)
    return re.sub(r"[-\d.]+|'p\d+'", "#", first.split(";")[0])[:70], done.stderr


def shrink(seed: int, kind: str, place: str, verdict: str, options: argparse.Namespace) -> Program:
    forced: frozenset[Key] = frozenset()
    tried: set[Key] = set()
    deadline = time.monotonic() + options.shrink
    generate = KINDS[kind].generate
    best = generate(choices := Choices(seed))
    # The choices nearest the root decide the most.
    while time.monotonic() < deadline and (left := set(choices.simplifiable) - tried):
        tried.add(key := min(left, key=lambda each: (len(each), each)))
        candidate = generate(simpler := Choices(seed, forced | {key}))
        if len(candidate.source) > len(best.source) + 2 or candidate == best:
            continue
        if run(candidate, place, options)[0] == verdict:
            best, choices, forced = candidate, simpler, forced | {key}
    return best


def parse_options() -> argparse.Namespace:
    built = Path(__file__).resolve().parents[2] / "build/bin/kiln"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=100, help="how many programs")
    parser.add_argument(
        "--kinds",
        nargs="+",
        choices=[*KINDS, *GROUPS],
        default=["all"],
        metavar="KIND",
        help=f"write only these: {', '.join(KINDS)}; 'loops' is those from {GROUPS['loops'][0]} on",
    )
    parser.add_argument(
        "--on",
        nargs="+",
        default=["sim:sm_90a", "sim:sm_80", "sim:sm_90a", "sim:sm_89", "sim:sm_120"],
        help="as for kiln run, with any further options; the programs take turns among several",
    )
    parser.add_argument("--seconds", type=float, default=math.inf, help="then start no more")
    parser.add_argument("--jobs", type=int, default=1, help="programs at a time")
    parser.add_argument("--shrink", type=float, default=60, help="seconds to shrink each fault")
    parser.add_argument("--timeout", type=float, default=120, help="seconds for one program")
    parser.add_argument("--no-spills", action="store_true", help="count a spill warning as a fault")
    parser.add_argument("--kiln", default=shutil.which("kiln") or built)
    parser.add_argument("--show", action="store_true", help="print the programs and run nothing")
    return parser.parse_args()


def try_seed(seed: int, options: argparse.Namespace) -> tuple[str, str]:
    if time.monotonic() > options.deadline:
        return "not run", ""
    where = options.on[seed % len(options.on)]
    place = f"--on {where}" + ("" if where == "cpu" else " --verify")
    kind = choose_kind(seed, options.kinds)
    program = KINDS[kind].generate(Choices(seed))
    verdict, output = ("shown", "") if options.show else run(program, place, options)
    if verdict in SOUND:
        return verdict, output
    if options.shrink and verdict not in ("shown", "timed out"):
        program = shrink(seed, kind, place, verdict, options)
        output = run(program, place, options)[1]
    comments = "".join(f"# {line[:300]}\n" for line in output.splitlines()[:6])
    command = f"kiln run %s {' '.join(program.arguments)} {place}"
    if where.startswith("sim") and program.simulator_seed:
        command = f"env KILN_SIM_SEED={program.simulator_seed} {command}"
    heading = f"# Seed {seed} of --kinds {kind}: {verdict}\n# RUN: {command}\n"
    print(heading + program.source + comments, flush=True)
    return verdict, ""


def main() -> None:
    options = parse_options()
    options.kiln = Path(options.kiln).resolve()
    options.deadline = time.monotonic() + options.seconds
    seeds = range(options.first, options.first + options.count)
    with ThreadPoolExecutor(options.jobs) as pool:
        results = list(pool.map(lambda seed: try_seed(seed, options), seeds))
    verdicts = Counter(verdict for verdict, _ in results)
    output = "".join(text for _, text in results)
    compared = sum(map(int, re.findall(r"(\d+) elements of \S+ verified", output)))
    left_open = sum(map(int, re.findall(r"(\d+) not compared", output)))
    for verdict, count in verdicts.most_common():
        print(f"{count} {verdict}")
    print(f"{compared} elements compared, {left_open} left open by rounding or order")
    sys.exit(1 if set(verdicts) - {*SOUND, "shown", "not run"} else 0)


if __name__ == "__main__":
    main()
