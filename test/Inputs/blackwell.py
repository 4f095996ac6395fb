"""Programs and helpers for the tests of Blackwell's own matmuls."""

import subprocess
import tempfile
import textwrap
from pathlib import Path

from programs import rng


def small(*shape):
    return rng.integers(-2, 3, shape)


def compiled(source, stage, target="sm_100a"):
    """The aligned variant of the kernel."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "f.kiln").write_text(textwrap.dedent(source))
        command = ["kiln", "build", "f.kiln", "-o", "out", "--target", target, "--emit", stage]
        subprocess.run(command, cwd=folder, check=True)
        return next(Path(folder, "out").iterdir()).read_text().split("_general(")[0]


def matmul(
    tile,
    left="a[m, k]",
    right="b[n, k].T",
    types="bf16",
    shapes=("M, K", "N, K"),
    total="f32",
    hints="",
):
    return f"""
    def f[M, N, K](a: {types}[{shapes[0]}], b: {types}[{shapes[1]}], c: out[{total}[M, N]]):
        for m, n in parallel(tiles(M, {tile[0]}), tiles(N, {tile[1]}){hints}):
            acc = zeros([m, n], {total})
            for k in tiles(K, {tile[2]}):
                acc += {left} @ {right}
            c[m, n] = acc
    """
