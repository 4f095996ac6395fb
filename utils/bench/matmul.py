#!/usr/bin/env python3
"""Times docs/examples/matmul.kiln beside cuBLAS, in the code of several targets."""

import argparse
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from families.products import plain
from harness import Library, add_kiln_option, compile_program
from results import Reach
from row import Row, from_examples, measure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_kiln_option(parser)
    parser.add_argument("--targets", nargs="+", default=["sm_90a", "sm_80"])
    parser.add_argument("--sizes", nargs="+", default=["4096x4096x4096", "8192x8192x8192"])
    options = parser.parse_args()
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, bf16")
    for target in options.targets:
        program = replace(from_examples("matmul"), target=target)
        with tempfile.TemporaryDirectory() as folder:
            library = Library(compile_program(options.kiln, program, Path(folder)))
        for size in options.sizes:
            row = Row(size, {"Kiln": program}, partial(plain, *map(int, size.split("x"))), Reach())
            outcome = measure(row, {"Kiln": library}, skipped=["cuBLASLt", "Triton"], rounds=41)
            if outcome.errors:
                raise SystemExit(outcome.describe())
            ours, theirs = (outcome.flops / outcome.seconds[n] / 1e12 for n in ("Kiln", "cuBLAS"))
            print(f"{size} {target}: {ours:.0f} TFLOP/s, cuBLAS {theirs:.0f}, {ours / theirs:.3f}")


if __name__ == "__main__":
    main()
