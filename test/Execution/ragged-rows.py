"""Rows that begin on 16 bytes take a vectorized kernel whatever their length.

The gaps between the rows are checked by `kiln run`, and the bounds by the simulator.
"""

# RUN: %python %s

import json
import os
import subprocess
import tempfile
from pathlib import Path

SOURCE = """
T = bf16

def add[M, N](x: T[M, N], y: T[N], z: out[T[M, N]]):
    for m, n in parallel(tiles(M, 4), tiles(N, 128)):
        z[m, n] = x[m, n] + y[n]

def centre[M, N](x: T[M, N], y: out[T[M, N]]):
    for m, n in parallel(tiles(M, 4), tiles(N, 128)):
        y[m, n] = x[m, n] - x[m, n].max(1)[:, None]

def matmul[M, N, K](a: T[M, K], b: T[N, K], bias: T[N], c: out[T[M, N]]):
    for m, n in parallel(tiles(M, 64), tiles(N, 128)):
        acc = zeros([m, n])
        for k in tiles(K, 64):
            acc += a[m, k] @ b[n, k].T
        c[m, n] = acc + bias[n]
"""


def launched(words, target="sm_90a"):
    with tempfile.TemporaryDirectory() as folder:
        trace, source = Path(folder, "trace"), Path(folder, "rows.kiln")
        source.write_text(SOURCE)
        command = ["kiln", "run", source, *words.split(), "--on", f"sim:{target}", "--verify"]
        subprocess.run(command, check=True, env=os.environ | {"KILN_SIM_TRACE": str(trace)})
        calls = map(json.loads, trace.read_text().splitlines())
        (name,) = {call["kernel"] for call in calls if "Launch" in call["call"]}
        return name


for element, width, pad in ("bf16", 127, 1), ("e4m3", 133, 11), ("f32", 5, 3), ("f64", 131, 1):
    assert launched(f"add -DT={element} M=5 N={width} --pad {pad}") == "add_kernel"
assert launched("add M=5 N=127") == "add_kernel_general"
assert launched("centre M=5 N=128") == "centre_kernel"
assert launched("centre M=5 N=125 --pad 3") == "centre_kernel_ragged"
# TMA would write the whole of the last 16 bytes.
assert launched("matmul M=70 N=127 K=71 --pad 1") == "matmul_kernel"
assert launched("matmul M=70 N=197 K=5 --pad 3") == "matmul_kernel"
# These rows are aligned to 8, 4 and 2 bytes.
for depth in 132, 130, 129:
    assert launched(f"matmul M=70 N=24 K={depth}", "sm_80") == "matmul_kernel_general"
