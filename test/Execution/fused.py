"""A `with fused()` block gives what its loops give one by one, in a single launch."""

# RUN: env KILN_SIM_SMS=12 %python %s sim:sm_90a
# RUN: %python %s sim:A100 test_layers
# RUN: env KILN_SIM_SMS=12 %python %s sim:sm_100a test_layers test_tiles_of_both_kinds_of_matmul

import os
import re
import tempfile
from pathlib import Path

import numpy as np
from programs import WHERE, close, normal, rng, rounded, run, run_tests, same

EXAMPLES = Path(__file__).parents[2] / "docs/examples/fused"
PARTS = """
from kiln.kernels.matmul import matmul


def add[N](x: f32[N], y: out[f32[N]], amount: f32):
    "Reversed, so that each block reads what another has written."
    for n in parallel(tiles(N, 64)):
        y[n] = x[N - 1 - n.index] + amount
"""


def run_fused(program, entry, *options, launches=1, **arguments):
    """The outputs of a call that makes this many launches, which are fused if they are one."""
    if not isinstance(program, Path):
        program = PARTS + re.sub(r"\n {8}", "\n", program)
    with tempfile.NamedTemporaryFile("r") as trace:
        os.environ["KILN_SIM_TRACE"] = trace.name
        found = run(program, entry, "--max-tilings=1", *options, **arguments)
        kernels = re.findall(r'cuLaunchKernelEx.*"kernel": "(\w+)"', trace.read())
    if WHERE.startswith("sim"):
        assert len(kernels) == launches and ("_fused" in kernels[0]) == (launches == 1), kernels
    return found


def test_stencil():
    """The odd width takes the phase's general variant. Nine steps use every counter again."""
    for shape in (40, 136), (20, 131):
        u = normal(2, *shape)
        plate = u[0]
        for _ in range(9):
            p = np.pad(plate, 1)
            plate = (
                plate + (p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:] - 4 * plate) / 8
            )
        close(
            run_fused(EXAMPLES / "stencil.kiln", "diffuse", u=u, rate=0.125, steps=9)["u"][1], plate
        )


def test_solver():
    root, b = normal(40, 40) / 20, normal(40)
    a = rounded(root @ root.T + np.eye(40), "f32")
    found = run_fused(EXAMPLES / "solver.kiln", "solve", a=a, b=b, iterations=7, verify=False)
    close(found["x"], np.linalg.solve(a, b), 1e-4)


def test_layers():
    """Weights that change with the step stream ahead, while the input waits for its phase."""
    program = """
        def f[L, M](w: bf16[L, 2, 192, 192], gains: bf16[L, 192], h: inout[bf16[M, 192]]):
            with fused():
                for l in range(L):
                    inner = scratch([M, 192], bf16)
                    specialize(matmul, PRE_NORM=True)(h, w[l, 0], inner, gains=gains[l], eps=0.5)
                    specialize(matmul, ADD_RESIDUAL=True)(inner, w[l][1], h, residual=h)
        """
    w, gains = normal(3, 2, 192, 192, to="bf16") / 16, normal(3, 192, to="bf16")
    expected = h = normal(3, 192, to="bf16")
    for (first, second), gain in zip(w, gains, strict=True):
        x = expected * gain / np.sqrt((expected**2).mean(1, keepdims=True) + 0.5)
        expected = expected + x @ first.T @ second.T
    close(run_fused(program, "f", w=w, gains=gains, h=h)["h"], expected, 0.05)


def test_tiles_of_both_kinds_of_matmul():
    """WGMMA with two warpgroups and stores by TMA, then a phase without producers."""
    program = """
        def square[N](x: bf16[N, N], w: bf16[N, N], y: out[bf16[N, N]]):
            for m, n in parallel(tiles(N, 128), tiles(N, 64)):
                acc = zeros([m, n])
                for k in tiles(N, 64):
                    acc += x[m, k] @ w[n, k].T
                y[m, n] = acc

        def f[N](x: inout[bf16[N, N]], w: bf16[N, N], steps: i32):
            y = scratch([N, N], bf16)
            with fused():
                for _ in range(steps):
                    square(x, w, y)
                    square(y, y, x)
                    for m, n in parallel(tiles(N, 64), tiles(N, 128)):
                        x[m, n] = x[m, n] % 3 - 1
        """
    x, w = rng.integers(-1, 2, (136, 136)), np.eye(136)[rng.permutation(136)]
    expected = x
    for _ in range(2):
        expected = (expected @ w.T) @ (expected @ w.T).T % 3 - 1
    same(run_fused(program, "f", x=x, w=w, steps=2, verify=False)["x"], expected)


def test_host_control_flow():
    """Carried scalars, branches, phases that wait for nothing, and offsets along a row."""
    program = """
        def f[N](x: f32[N], y: out[f32[4 * N]], z: out[f32[N]], flag: i32):
            a, b = scratch([N]), scratch([N])
            with fused():
                with concurrent():
                    add(x, a, 0)
                    add(x, b, 100)
                step, amount = 0, 1.0
                while step < 4:
                    if step % 2 == 0:
                        add(a, y[step * N : (step + 1) * N], amount)
                    else:
                        add(y[(step - 1) * N : step * N], a, amount)
                        add(a, y[step * N : (step + 1) * N], 0)
                    step, amount = step + 1, amount * 2
                if flag:
                    add(b, z, amount)
                else:
                    add(a, z, 0)
        """
    x = rng.integers(0, 9, 201)
    for flag, z in (1, x + 116), (0, x + 15):
        found = run_fused(program, "f", x=x, flag=flag)
        same(found["y"], np.concatenate([x + 1, x + 3, x + 7, x + 15]))
        same(found["z"], z)


def test_single_launches_where_fusing_is_slower_or_impossible():
    twice = """
        def f[N](x: inout[f32[N]]):
            with fused():
                y = scratch([N])
                add(x, y, 1)
                add(y, x, 2)
        """
    x = rng.integers(0, 9, 64 * 400)
    same(run_fused(twice, "f", x=x, launches=2)["x"], x + 3)
    shrinking = """
        def f[N](x: f32[N], y: out[f32[N]]):
            with fused():
                for i in range(3):
                    add(x[i:], y[i:], i)
        """
    found = run_fused(shrinking, "f", x=np.arange(5), launches=3)
    same(found["y"], [4, 5, 6, 5, 4])


run_tests(globals())
