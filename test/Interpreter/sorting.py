"""`sort`, `argsort` and `topk` order as NumPy's stable sort does."""

# RUN: %python %s

import numpy as np
from programs import TYPES, normal, rng, rounded, run, run_tests, same


def descending(x, axis=-1):
    """Positions from the largest down, with NaN first and equals in their order."""
    last = x.shape[axis] - 1
    return last - np.flip(np.argsort(np.flip(x, axis), axis, kind="stable"), axis)


def with_ties(shape, element):
    if element == "bool":
        return rng.integers(0, 2, shape).astype(bool)
    if element[0] in "iu":
        return rng.choice(rng.integers(-(2**62), 2**62, 9).astype(TYPES[element]), shape)
    values = [0.0, -0.0, np.nan, -np.nan, *normal(9)]
    return rounded(rng.choice(values + [np.inf, -np.inf] * (element != "e4m3"), shape), element)


def test_every_width_of_key():
    elements = ["f32", "f64", "bf16", "e4m3", "i64", "u32", "i8", "bool"]
    inputs = {f"x_{name}": with_ties((3, 21), name) for name in elements}
    parameters = "".join(
        f"x_{name}: {name}[M, N], y_{name}: out[{name}[2, M, N]], at_{name}: out[i64[2, M, N]], "
        for name in elements
    )
    calls = "".join(f"        both(x_{name}, y_{name}, at_{name}, m, n)\n" for name in elements)
    found = run(
        "def both(x, y, at, m, n):\n"
        "    y[0, m, n], at[0, m, n] = sort(x[m, n]), argsort(x[m, n], kind='stable')\n"
        "    y[1, m, n], at[1, m, n] = sort(x[m, n], 0), argsort(x[m, n], descending=True)\n"
        f"def f[M, N]({parameters}):\n"
        f"    for m, n in parallel(tiles(M, 4), tiles(N, 24)):\n{calls}",
        **inputs,
    )
    for name in elements:
        x = inputs[f"x_{name}"]
        same(found[f"y_{name}"], [np.sort(x), np.sort(x, 0)], name)
        same(found[f"at_{name}"], [np.argsort(x, kind="stable"), descending(x)], name)


def top(x, capacity, k, hint=""):
    found = run(
        f"""
        def f[M, N](x: f32[M, N], values: out[f32[M, {k}]], places: out[i32[M, {k}]]):
            for r, n in parallel(M, tiles(N, {capacity}){hint}):
                values[r, :], places[r, :] = topk(x[r, n], {k})
        """,
        x=x,
    )
    order = descending(x)[:, :k]
    same(found["places"], order, f"{k} of {capacity}")
    expected = np.take_along_axis(x, order, 1)
    same(found["values"], expected)
    same(np.signbit(found["values"][expected == 0]), np.signbit(expected[expected == 0]))


def test_topk_across_warps():
    top(with_ties((2, 1000), "f32"), 1024, 1000)
    top(normal(2, 2000), 2048, 40)
    top(normal(2, 700), 768, 1, ", warps=3")


def test_long_topk():
    """A device selects these by their digits, and sorts only what it keeps."""
    top(np.vstack([with_ties((1, 3500), "f32"), normal(1, 3500)]), 4096, 300, ", warps=16")
    for element in "bf16", "i8":
        x = with_ties((1, 4096), element)
        found = run(
            f"""
            def f(x: {element}[1, 4096], values: out[f64[300]], places: out[i32[300]]):
                for r in parallel(1, warps=16):
                    values[:], places[:] = topk(x[r, :], 300)
            """,
            x=x,
        )
        same(found["places"], descending(x)[0, :300], element)
        same(found["values"], x[0, found["places"]], element)


def test_topk_of_many_long_lines():
    """Each line has its own digits, along either axis and for every width."""
    for element, shape, axis in ("f32", (4, 2048), 1), ("i64", (1500, 3), 0), ("f64", (2, 2048), 1):
        x = with_ties(shape, element)
        kept = [*shape]
        kept[axis] = 260
        found = run(
            f"""
            def f(x: {element}{[*shape]}, values: out[{element}{kept}], places: out[i32{kept}]):
                for _ in parallel(1, warps=16):
                    values[:, :], places[:, :] = topk(x[:, :], 260, {axis})
            """,
            x=x,
        )
        same(found["places"], descending(x, axis).take(range(260), axis), element)
        same(found["values"], np.take_along_axis(x, found["places"], axis), element)


def test_topk_of_a_matmul():
    x, w = rng.integers(-3, 4, (2, 64, 32)).astype(float)
    found = run(
        """
        def f(x: bf16[64, 32], w: bf16[64, 32], values: out[f32[64, 6]], at: out[i32[64, 6]]):
            for _ in parallel(1):
                values[:, :], at[:, :] = topk(x[:, :] @ w[:, :].T, 6)
        """,
        x=x,
        w=w,
    )
    same(found["at"], descending(x @ w.T)[:, :6])
    same(found["values"], -np.sort(-x @ w.T)[:, :6])


run_tests(globals())
