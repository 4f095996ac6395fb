"""Kernels whose tile sizes the compiler chooses give NumPy's results with every tiling."""

# RUN: %python %s
# RUN: %python %s sim:sm_90a

import subprocess
import tempfile
import textwrap
from pathlib import Path

import numpy as np
from programs import WHERE, close, normal, rng, run, run_tests, same


def tiled(source, split, **sizes):
    """The program with these sizes, and with its loops shared among `split` blocks."""
    folder = Path(tempfile.mkdtemp(dir=SCRATCH))
    (folder / "f.kiln").write_text(textwrap.dedent(source))
    subprocess.run(["kiln", "build", "f.kiln", "--emit", "tile", "-o", "."], check=True, cwd=folder)
    values = ", ".join(f"{name} = {size}" for name, size in sizes.items())
    hints = f") attributes {{tile.sizes = {{{values}}}, tile.split = {split}}} {{"
    lines = (folder / "f.tile.mlir").read_text().splitlines()
    lines = [line.replace(") {", hints) if "tile.parallel" in line else line for line in lines]
    (folder / "f.mlir").write_text("\n".join(lines))
    plan = subprocess.check_output(["kiln", "explain", "f.mlir", "--target", "sm_90a"], cwd=folder)
    assert (b" split" in plan) == (split > 1), plan.decode()
    return folder / "f.mlir"


def test_split_matmul_with_an_epilogue():
    source = """
        def f[M, N, K](a: bf16[M, K], b: bf16[N, K], s: f32[M], c: inout[f32[M, N]]):
            for m, n in parallel(tiles(M), tiles(N)):
                scales, acc = s[m] + m.index, full([m, n], 1.0)
                for k in tiles(K):
                    acc += a[m, k] @ b[n, k].T
                c[m, n] += acc * scales[:, None]
        """
    # The last has more parts than steps.
    for rows, split, m, k in (70, 3, 64, 456), (5, 8, 16, 200):
        a, b = normal(rows, k, to="bf16"), normal(72, k, to="bf16")
        s, c = normal(rows), normal(rows, 72)
        found = run(tiled(source, split, m=m, n=64, k=64), a=a, b=b, s=s, c=c)
        close(found["c"], c + (a @ b.T + 1) * (s + np.arange(rows))[:, None], 1e-3)


def test_split_steps_of_a_fixed_size():
    source = """
        def f[M, N, K](a: bf16[M, K], b: bf16[N, K], s: f32[cdiv(K, 64), N], c: out[f32[M, N]]):
            for m, n in parallel(tiles(M), tiles(N)):
                acc = zeros([n, m])
                for group in range(len(s)):
                    k = group * 64
                    acc += b[n, k : k + 64] @ a[m, k : k + 64].T * s[group, n][:, None]
                c[m, n] = acc.T
        """
    a, b, s = normal(20, 296, to="bf16"), normal(72, 296, to="bf16"), normal(5, 72)
    found = run(tiled(source, 3, m=16, n=64), a=a, b=b, s=s)
    close(found["c"], a @ (b.T * s.repeat(64, 0)[:296]), 1e-3)


def test_split_with_a_masked_last_step():
    source = """
        def f[M, N, K](a: bf16[M, K], b: bf16[N, K], c: out[f32[M, N]]):
            for m, n in parallel(tiles(M), tiles(N)):
                acc = zeros([m, n])
                for k in tiles(K, 64):
                    acc += (1 / a[m, k]).to(bf16) @ b[n, k].T
                c[m, n] = acc
        """
    # Only the last part has the short step, and in the second call the first has none at all.
    for split, k in (2, 296), (3, 72):
        a, b = 2.0 ** rng.integers(-2, 3, (20, k)), normal(24, k, to="bf16")
        close(run(tiled(source, split, m=64, n=32), a=a, b=b)["c"], 1 / a @ b.T, 1e-3)


def test_blocks_that_share_weights_stand_in_pairs():
    source = """
        def f[M, N, K](a: bf16[M, K], b: bf16[N, K], c: out[f32[M, N]]):
            for m, n in parallel(tiles(M), tiles(N)):
                acc = zeros([m, n])
                for k in tiles(K):
                    acc += a[m, k] @ b[n, k].T
                c[m, n] = acc
        """
    program = tiled(source, 1, m=64, n=64, k=64)
    for rows, is_paired in (100, True), (130, False):
        sizes = [f"M={rows}", "N=200", "K=136"]
        plan = subprocess.check_output(["kiln", "explain", program, "--target", "H100", *sizes])
        assert (b"in clusters of 2" in plan) == is_paired, plan.decode()
    a, b = normal(100, 136, to="bf16"), normal(200, 136, to="bf16")
    close(run(program, a=a, b=b)["c"], a @ b.T, 1e-3)


def test_split_reductions():
    source = """
        def f[M, N](x: i32[M, N], sums: out[i32[N]], top: out[i32[N]]):
            for n in parallel(tiles(N)):
                total, best = full([n], 7, i32), full([n], -5, i32)
                for m in tiles(M):
                    total += x[m, n].sum(0)
                    best = max(best, x[m, n].max(0))
                sums[n], top[n] = total, best
        """
    x = rng.integers(-1000, 3, (90, 40))
    found = run(tiled(source, 5, m=8, n=32), x=x)
    same(found["sums"], x.sum(0) + 7)
    same(found["top"], np.maximum(x.max(0), -5))


def test_rows_in_one_pass():
    source = """
        def f[M, N](x: inout[f32[M, N]]):
            for r in parallel(M):
                total = 0.0
                for n in tiles(N):
                    total += abs(x[r, n]).sum()
                for n in tiles(N):
                    x[r, n] /= total
        """
    for width, split in (200, 1), (700, 1), (700, 3), (4000, 2):
        x = normal(3, width)
        close(run(tiled(source, split, n=256), x=x)["x"], x / abs(x).sum(1, keepdims=True))


def test_two_exchanges_over_rows_that_end_within_a_tile():
    source = """
        def f[M, N](x: f32[M, N], y: out[f32[M, N]]):
            for r in parallel(tiles(M)):
                top, total = full([r], -inf), zeros([r])
                for n in tiles(N):
                    top = max(top, x[r, n].max(1))
                for n in tiles(N):
                    total += (top[:, None] - x[r, n] + 1).sum(1)
                for n in tiles(N):
                    y[r, n] = x[r, n] / total[:, None]
        """
    # A lane past the end that was taken for 0 would be the largest.
    for width in 1028, 1030:
        x = -1 - abs(normal(6, width))
        total = (x.max(1, keepdims=True) - x + 1).sum(1, keepdims=True)
        close(run(tiled(source, 5, r=4, n=256), x=x)["y"], x / total, 1e-4)


def test_a_tail_may_overwrite_what_other_parts_have_read():
    source = """
        def f[M, N](x: inout[f32[M, N]]):
            for r in parallel(M):
                total = 0.0
                for n in tiles(N):
                    total += x[r, n].sum()
                x[r, N - 1] = total
        """
    x = rng.integers(-9, 9, (3, 1024))
    found = run(tiled(source, 4, n=256), x=x)["x"]
    same(found, np.column_stack([x[:, :-1], x.sum(1)]))


def test_a_constant_axis_may_equal_a_placeholder():
    source = """
        def f[M](x: f32[M, 61], y: out[f32[M]]):
            for m in parallel(tiles(M)):
                y[m] = (x[m, :] * arange(61)).sum(1)
        """
    x = normal(100, 61)
    close(run(source, x=x)["y"], x @ np.arange(61), 1e-4)


def test_a_scan_carries_on_from_tile_to_tile():
    source = """
        def f[M, N](x: i32[M, N], y: out[i32[M, N]]):
            for m in parallel(tiles(M)):
                before = zeros([m], i32)
                for n in tiles(0, N, auto):
                    y[m, n] = before[:, None] + x[m, n].cumsum(1)
                    before += x[m, n].sum(1)
        """
    x = rng.integers(-9, 9, (5, 1500))
    same(run(source, x=x)["y"], x.cumsum(1))


def test_a_combining_function_needs_a_size():
    source = """
        def add(a, b):
            return a + b

        def f[N](x: f32[N], y: out[f32[N]]):
            for _ in parallel(1):
                for n in tiles(N):
                    y[n] = scan(add, x[n])
        """
    path = Path(SCRATCH, "scan.kiln")
    path.write_text(textwrap.dedent(source))
    said = subprocess.run(["kiln", "run", path, "N=9", "--on", WHERE], capture_output=True)
    assert b"depends on the size of a tile, which is left open" in said.stderr, said.stderr


with tempfile.TemporaryDirectory() as SCRATCH:
    run_tests(globals())
