#!/usr/bin/env python3
"""Times Kiln beside its peers at sizes that are drawn from a seed, with no tuning file.

Every contender is checked against float64 before it is timed. The exit status is 1 if a kernel of
Kiln's was wrong.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import torch
from harness import ROOT, Library, add_kiln_option, compile_program
from row import Row, measure
from workloads import KINDS, draw_workload


def parse_options(description: str | None, output: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("kinds", nargs="*", metavar="KIND[=COUNT]", help=", ".join(KINDS))
    add_kiln_option(parser)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=200, help="sizes of each kind")
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--skip", action="append", default=[], metavar="PEER")
    parser.add_argument("--batch-invariant", action="store_true", help="build with that flag")
    parser.add_argument("-o", "--output", type=Path, default=ROOT / "build/bench" / output)
    options = parser.parse_args()
    for word in options.kinds:
        kind, _, count = word.partition("=")
        if kind not in KINDS or not (count or "1").isdigit():
            parser.error(f"expected one of {', '.join(KINDS)}, perhaps with =COUNT, not '{word}'")
    return options


def prepare(options: argparse.Namespace) -> list[tuple[str, Row, Library]]:
    """Each row with its group, and with the library of its kernel."""
    rows = []
    for word in options.kinds or KINDS:
        kind, _, count = word.partition("=")
        rows += draw_workload(kind, options.seed, int(count or options.count))
    flags = {"BATCH_INVARIANT": True} if options.batch_invariant else {}
    programs = {
        repr(program): replace(program, defines={**program.defines, **flags})
        for program in (row.kernels["Kiln"] for _, row in rows)
    }
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        builds = {
            text: pool.submit(compile_program, options.kiln, program, Path(folder, str(number)))
            for number, (text, program) in enumerate(programs.items())
        }
        libraries = {text: Library(build.result()) for text, build in builds.items()}
    return [(group, row, libraries[repr(row.kernels["Kiln"])]) for group, row in rows]


def main() -> int:
    options = parse_options(__doc__, "sizes.json")
    shares: dict[str, dict[str, float]] = {}
    is_wrong = False
    for group, row, library in prepare(options):
        outcome = measure(row, {"Kiln": library}, options.skip, options.rounds)
        other = outcome.best_peer() or outcome.best_copy()
        share = outcome.against(other)
        is_wrong |= "Kiln" in outcome.errors
        line = f"{group}  {row.name}  {outcome.seconds.get('Kiln', 0) * 1e6:.1f} us"
        if share:
            shares.setdefault(group, {})[row.name] = share
            line += f"  {share:.3f} of {other}"
        print(line, *(f"{name}: {error}" for name, error in outcome.errors.items()), flush=True)

    print()
    for group, by_size in shares.items():
        worst = min(by_size, key=by_size.__getitem__)
        print(
            f"{group}: {statistics.geometric_mean(by_size.values()):.3f} on {len(by_size)} sizes; "
            f"at worst {by_size[worst]:.3f}, at {worst}"
        )
    report = {"device": torch.cuda.get_device_name(), "seed": options.seed, "shares": shares}
    options.output.parent.mkdir(parents=True, exist_ok=True)
    options.output.write_text(json.dumps(report, indent=1))
    return int(is_wrong)


if __name__ == "__main__":
    sys.exit(main())
