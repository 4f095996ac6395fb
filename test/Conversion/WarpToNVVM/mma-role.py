"""On sm_100a one thread issues the matmuls, for one SM or a pair, and the consumers read the results."""

# RUN: %python %s sim:sm_100a

import re

import numpy as np
from blackwell import compiled, matmul, small
from programs import run, run_tests, same


def issuer(source):
    """The number of blocks that share a matmul, and the stages in tensor memory."""
    plan = compiled(source, "warp")
    stages = re.findall(r"stages = (\d+) : i64, tensor_memory", plan)
    return 2 if "warp.paired" in plan else 1, *map(int, stages)


def test_a_pair_shares_each_instruction():
    # The last pair has one tile of rows, and the right operand's last half tile is empty.
    source, a, b = matmul((128, 256, 64)), small(300, 328), small(600, 328)
    same(run(source, a=a, b=b)["c"], a @ b.T)
    ptx = compiled(source, "ptx")
    # Nothing clears the accumulator. One commit releases each stage, and one hands the result on.
    assert [ptx.count(f"tcgen05.{each}.") for each in ("st", "mma", "commit")] == [0, 4, 2]
    assert "cta_group::1" not in ptx
    assert issuer(source) == (2, 2)


def test_a_pair_halves_a_transposed_operand():
    source = matmul(
        (256, 96, 32), "a[k, m].T", "b[k, n]", "f16", ("K, M", "K, N"), hints=", cluster=(2, 1)"
    )
    a, b = small(72, 520), small(72, 136)
    same(run(source, a=a, b=b)["c"], a.T @ b)
    assert issuer(source) == (2, 2)


def test_hints_decide_on_pairs():
    assert issuer(matmul((128, 256, 64), hints=", cluster=(1, 1)")) == (1, 2)
    assert issuer(matmul((128, 128, 64))) == (1, 2)
    # These blocks share the left operand, so the commit releases a multicast stage.
    source = matmul((128, 64, 64), hints=", cluster=(1, 2), stages=2")
    a, b = small(136, 328), small(136, 328)
    same(run(source, a=a, b=b)["c"], a @ b.T)
    assert issuer(source) == (1, 2)


def test_bands_of_64_rows_share_columns():
    source, a, b = matmul((192, 24, 32)), small(400, 72), small(56, 72)
    same(run(source, a=a, b=b)["c"], a @ b.T)
    assert issuer(source) == (1, 2)


def test_two_accumulators_and_a_loop_that_may_take_no_step():
    source = """
    def f[M, N, K](a: bf16[M, K], b: bf16[2, N, K], steps: i32[M], c: out[f32[M, N]]):
        for m, n in parallel(tiles(M, 128), tiles(N, 64)):
            first, second = zeros([m, n]), zeros([m, n])
            for step in range(steps[m.start]):
                k = step * 32
                rows = a[m, k : k + 32]
                first += rows @ b[0, n, k : k + 32].T
                second += rows @ b[1, n, k : k + 32].T
            c[m, n] = first - 2 * second
    """
    a, b, steps = small(384, 96), small(2, 72, 96), np.repeat([3, 0, 1], 128)
    kept = a * (np.arange(96) < steps[:, None] * 32)
    same(run(source, a=a, b=b, steps=steps)["c"], kept @ (b[0] - 2 * b[1]).T)
    assert issuer(source) == (1, 2)


def test_the_role_clears_the_tail_of_a_short_step():
    # The matmul is also transposed, to fill the instruction's rows.
    source = matmul((16, 128, 64)).replace("tiles(K, 64)", "tiles(K - 27, 64)")
    a, b = small(24, 200), small(136, 200)
    same(run(source, a=a, b=b)["c"], a[:, :173] @ b[:, :173].T)
    assert issuer(source) == (1, 2)


def test_each_step_hands_a_result_over():
    source = matmul((128, 64, 128), "abs(a[m, k]", "b[n, k].T)", "e4m3")
    a, b = small(136, 640), small(72, 640)
    expected = sum(abs(a[:, k : k + 128] @ b[:, k : k + 128].T) for k in range(0, 640, 128))
    same(run(source, a=a, b=b)["c"], expected)
    assert issuer(source) == (1, 2)


def test_the_role_and_the_consumers_each_issue_a_matmul():
    source = """
    def f[M, N](x: bf16[M, 32], up: bf16[N, 32], down: bf16[N, {D}], ends: i32[M], y: out[f32[M, {D}]]):
        for m in parallel(tiles(M, {rows})):
            rows, acc = x[m, :], zeros([m, {D}])
            for n in tiles(ends[m.start], {step}):
                acc = -acc + clip(rows @ up[n, :].T, 0, 9).to(bf16) @ down[n, :]
            y[m, :] = acc
    """
    # The second leaves room in tensor memory for only one result of the role.
    for rows, step, width, stages in (128, 64, 64, 2), (256, 96, 64, 1):
        program = source.format(rows=rows, step=step, D=width)
        x, up, down = small(3 * rows, 32), small(300, 32), small(300, width)
        ends = np.repeat([290, 0, 7], rows)
        hidden = np.clip(x @ up.T, 0, 9) * (np.arange(300) < ends[:, None])
        signs = 1 - ((ends[:, None] - 1) // step - np.arange(300) // step) % 2 * 2
        same(run(program, x=x, up=up, down=down, ends=ends)["y"], hidden * signs @ down)
        assert issuer(program) == (1, stages)


run_tests(globals())
