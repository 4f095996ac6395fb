#!/usr/bin/env python3
"""Measures the constants of the cost model, and prints them as a target document's `costs`.

Each comes from the times of two calls of one matmul, with fixed tiles, that differ in one kind of
work. The GPU must be of the architecture that --target names.
"""

import argparse
import json
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from harness import ROOT, Library, add_kiln_option, compare, count_copies
from row import empty, random

SOURCE = ROOT / "utils/bench/kernels/open_matmul.kiln"


@dataclass(frozen=True)
class Call:
    # M, N and K, of the tensors and of the tiles.
    sizes: tuple[int, int, int]
    tiles: tuple[int, int, int]
    stages: int = 0
    # Whether the tensors rotate past the L2.
    cold: bool = False

    def build(self, kiln: str, target: str, folder: Path) -> Path:
        hints = {"tiles": dict(zip("mnk", self.tiles, strict=True)), "split": 1}
        choice = {
            "entry": "open_matmul",
            "target": target,
            "sizes": dict(zip("MNK", self.sizes, strict=True)),
            "hints": hints | ({"stages": self.stages} if self.stages else {}),
        }
        folder.mkdir()
        (folder / "tuning.json").write_text(json.dumps({"version": 1, "choices": [choice]}))
        options = ["--target", target, "--tuning", "tuning.json", "--max-tilings", "1"]
        command = [kiln, "build", str(SOURCE), "--name", "ops", "-o", ".", *options]
        subprocess.run(command, check=True, cwd=folder)
        return folder / "libops.so"

    def time(self, path: Path) -> float:
        m, n, k = self.sizes
        sets = count_copies(2 * (m * k + n * k)) if self.cold else 1
        a, b, c, library = random(sets, m, k), random(sets, n, k), empty(m, n), Library(path)
        calls = {"": lambda i: library.call("open_matmul", [a[i], b[i], c], self.sizes)}
        return compare(calls, sets, rounds=21)[""]


def plan(sms: int) -> dict[str, tuple[Call | None, Call, float]]:
    """For each constant: a call, one with more of its kind of work, and how much more."""
    large, thin, tiny = (128, 128, 64), (16, 64, 128), (16, 64, 64)

    def deeper(call: Call) -> tuple[Call, Call]:
        m, n, k = call.sizes
        return call, replace(call, sizes=(m, n, 2 * k))

    return {
        "matmul_rate": (*deeper(Call((128, 128, 16384), large)), 2 * 128 * 128 * 16384),
        "sustained_matmul_rate": (
            *deeper(Call((4096, 64 * sms, 4096), (128, 256, 64))),
            2 * 4096 * 64 * 4096,
        ),
        "memory_rate": (*deeper(Call((16, 64 * sms, 8192), thin, cold=True)), 2 * 64 * 8192),
        "cache_rate": (*deeper(Call((64 * sms // 4, 256, 2048), (64, 64, 128))), 2 * 128 * 2048),
        "load_rate": (*deeper(Call((16, 64, 32768), thin)), 2 * 80 * 32768),
        "load_latency": (*deeper(Call((16, 64, 16384), tiny, stages=1, cold=True)), 16384 / 64),
        "launch_time": (None, Call((16, 64, 64), tiny), 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_kiln_option(parser)
    parser.add_argument("--target", default="sm_90a")
    options = parser.parse_args()
    device = torch.cuda.get_device_properties(0)
    sms = device.multi_processor_count
    experiments = plan(sms)
    calls = list({call for *pair, _ in experiments.values() for call in pair if call})
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor() as pool:
        builds = [
            pool.submit(call.build, options.kiln, options.target, Path(name, str(number)))
            for number, call in enumerate(calls)
        ]
        paths = [build.result() for build in builds]
        seconds = {call: call.time(path) for call, path in zip(calls, paths, strict=True)}

    facts = {"sm_count": (sms, "SMs"), "cache_size": (device.L2_cache_size // sms // 1024, "KiB")}
    for key, (less, more, amount) in experiments.items():
        gap = seconds[more] - (seconds[less] if less else 0)
        if key.endswith("rate"):
            facts[key] = round(amount / gap / 1e9), "GFLOP/s" if "matmul" in key else "GB/s"
        else:
            facts[key] = round(gap / amount * 1e9), "ns"
    print("[costs]")
    for key, (value, unit) in facts.items():
        print(f'{key} = {{ value = {value}, unit = "{unit}", source = "costs" }}')


if __name__ == "__main__":
    main()
