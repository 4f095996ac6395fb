"""Loops, choices and calls. Where Python can run the same text, it is the reference."""

# RUN: %python %s

import textwrap

import numpy as np
from programs import close, normal, run, run_tests, same

HELPERS = """
def collatz(n):
    steps = 0
    while n > 1 and steps < 50:
        n, steps = 3 * n + 1 if n % 2 else n // 2, steps + 1
    return steps

def sign(n):
    if n > 3:
        if n % 2 == 0:
            return 2
        n -= 8
    if n < 0:
        return -1
    elif not n:
        return 0
    return 1

def guarded(n):
    bonus = 0
    if n > 0:
        if n % 5 == 0:
            return 50
        elif n == 7:
            return -n if n > 3 else n
        n, bonus = n + 3, 100
    if n < 9:
        if n == -2:
            if bonus:
                return 1
            return 2
        pair = (n, 2 * n)
    else:
        if n == 12:
            return n + bonus
        pair = (n - 1, n)
    if pair[0] % 2:
        if pair[1] > 11:
            return pair[0]
        n = -n
    return n * pair[1] + bonus

def ranges(n):
    total = 0
    for i in range(n, -3, -2):
        for j in range(1, i, abs(n) % 3 + 1):
            total += i * j
    for i in range(0, n, -1 if n < 0 else 3):
        total -= i
    return total

def swaps(n, extra=1):
    pair = (0, 1)
    for _ in range(n):
        pair = (pair[1], pair[0] + pair[1])
    a = b = pair[0]
    a += extra
    for weight in (1, 10):
        b = b * weight
    return a * 1000 + b

def logic(n):
    return (n and 5) + (n or 7) + (0 < n <= 4) + (n < 2 or n > 6) * 10 + swaps(2, extra=n)

def reuse(n):
    t = 0.5
    for i in range(n):
        t = i * 2
        n += t
    return n
"""


def test_helpers_mean_what_they_do_in_python():
    names = ["collatz", "sign", "guarded", "ranges", "swaps", "logic", "reuse"]
    stores = "".join(f"        y[{k}, i] = {name}(x[i])\n" for k, name in enumerate(names))
    x = np.arange(-5, 12)
    entry = f"def f[N](x: i64[N], y: out[i64[7, N]]):\n    for i in parallel(N):\n{stores}"
    python = {}
    exec(HELPERS, python)
    same(run(HELPERS + entry, x=x)["y"], [[python[f](n) for n in x.tolist()] for f in names])


def test_slices_of_tuples():
    slices = ["t[:2]", "t[-2:]", "t[1:99:2]", "t[::-1]", "t[3:1]", "()[:]"]
    checks = [f"    assert {each} == {eval(each, {'t': (5, 6, 7, 8)})}\n" for each in slices]
    header = "def f[M, N](x: f32[M, N, 3], y: out[i64[1]]):\n    t = 5, 6, 7, 8\n"
    body = "    for _ in parallel(1):\n        y[0] = x.shape[:2][-1]\n"
    same(run(header + "".join(checks) + body, M=1, N=4)["y"], [4])


def test_a_choice_merges_types_and_tiles():
    x = normal(4, 10, to="bf16")
    found = run(
        """
        def f[M, N](x: bf16[M, N], y: out[f32[M, N]], total: out[f64[M]]):
            for r, n in parallel(M, tiles(N, 16)):
                v, t = x[r, n], n
                if r == 1:
                    v = v * 1.01
                elif r == 2:
                    v = 0
                elif r == 3:
                    t = n + 1
                    v = x[r, t]
                y[r, n] = v + t.start
                s = 0.1
                for i in range(N):
                    s += x[r, i].to(f64)
                total[r] = s
        """,
        x=x,
    )
    close(found["y"], [x[0], x[1] * 1.01, x[2] * 0, np.append(x[3, 1:], 0) + 1])
    close(found["total"], x.sum(1) + 0.1, 1e-14)


def test_nested_parallel_loops():
    found = run(
        """
        def f[E, N](starts: i32[E + 1], y: inout[i32[N]]):
            for e in parallel(E):
                if e != 1:
                    first = starts[e]
                    for i in parallel(tiles(first, starts[e + 1], 4)):
                        y[i] = e * 100 + i.index - first + i.stop * 1000
        """,
        starts=np.array([0, 5, 7, 7, 9, 3]),
        y=np.full(10, -1),
    )
    same(found["y"], [4000, 4001, 4002, 4003, 5004, -1, -1, 9300, 9301, -1])


def test_host_code():
    program = textwrap.dedent("""
        def scale[N](x: f32[N], y: out[f32[N]], factor: f32):
            for i in parallel(tiles(N, 32)):
                y[i] = x[i] * factor

        def f[N](x: f32[N], y: out[f32[N]], rounds: i32, flip: bool):
            if N == 3:
                return
            a, b = scratch([N]), scratch([N], T=f32)
            with concurrent():
                half = 0.5
                scale(x, a, half)
                scale[N](x, b, factor=-1 if flip else 1)
            for step in range(rounds):
                for i in parallel(tiles(N, 32)):
                    a[i] += b[i] * step
            for part in tiles(N, 20):
                for _ in parallel(1):
                    y[part] = a[part]
        """)
    x = normal(50)
    close(run(program, "f", x=x, rounds=4, flip=True)["y"], x * (0.5 - 6))
    same(run(program, "f", N=3, y=7, rounds=4, flip=False)["y"], [7, 7, 7])
    assert run(program, "f", N=0, rounds=0, flip=False)["y"].shape == (0,)


run_tests(globals())
