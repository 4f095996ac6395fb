"""Matmuls on sm_100a accumulate in tensor memory, and give exact results for small integers."""

# RUN: %python %s sim:sm_100a

import re

import numpy as np
from blackwell import compiled, matmul, small
from programs import run, run_tests, same


def test_the_accumulator_stays_in_tensor_memory():
    # It starts from a tile, so the consumers issue the matmuls.
    source = matmul((128, 256, 64)).replace("zeros([m, n], f32)", "zeros([m, n]) + 3")
    a, b = small(140, 200), small(264, 200)
    same(run(source, a=a, b=b)["c"], a @ b.T + 3)
    ptx = compiled(source, "ptx")
    # It is written before the loop and read after it, and each step has four instructions.
    order = "".join(re.findall(r"tcgen05\.(st|mma|ld|commit)", ptx))
    assert re.fullmatch("(st)+(mma){4}commit(ld)+", order), order
    assert "mma.sync" not in ptx


def test_types():
    a, b = small(140, 144), small(80, 144)
    for types, tile, total in ("e4m3", (128, 64, 64), "f32"), ("i8", (64, 48, 32), "i32"):
        same(run(matmul(tile, types=types, total=total), a=a, b=b)["c"], a @ b.T, types)
    source = matmul((64, 24, 16), "tf32(a[m, k])", "tf32(b[n, k]).T", "f32")
    same(run(source, a=a, b=b)["c"], a @ b.T)


def test_transposed_operands():
    a, b = small(72, 264), small(72, 136)
    source = matmul((256, 64, 32), "a[k, m].T", "b[k, n]", "f16", ("K, M", "K, N"))
    same(run(source, a=a, b=b)["c"], a.T @ b)


def test_a_computed_left_operand():
    source, a, b = matmul((192, 64, 32), "bf16(abs(a[m, k]))"), small(200, 104), small(72, 104)
    same(run(source, a=a, b=b)["c"], abs(a) @ b.T)
    assert re.search(r"tcgen05\.mma\S+ \[\S+\], \[", compiled(source, "ptx"))


def chained(rows, width):
    return f"""
    def f[M, N](q: bf16[M, 32], k: bf16[N, 32], v: bf16[N, {width}], c: out[f32[M, {width}]]):
        for m in parallel(tiles(M, {rows})):
            acc, queries = zeros([m, {width}]), q[m, :]
            for n in tiles(N, 128):
                acc += bf16(max(queries @ k[n, :].T, 0)) @ v[n, :]
            c[m, :] = acc
    """


def test_one_matmul_feeds_the_next():
    for rows, width, has_room in (128, 64, True), (192, 144, False):
        source, q, k, v = chained(rows, width), small(200, 32), small(300, 32), small(300, width)
        same(run(source, q=q, k=k, v=v)["c"], np.maximum(q @ k.T, 0) @ v)
        assert ("room for only one at a time" not in compiled(source, "warp")) == has_room


run_tests(globals())
