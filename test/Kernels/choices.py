"""The kernels of the library that choose: experts and tokens."""

# RUN: %python %s sim:sm_80,sm_89,sm_90a,sm_120

import numpy as np
from programs import close, normal, rng, run, run_tests, same
from references import BF16, KERNELS, philox, softmax

EXPERTS, SAMPLING = KERNELS / "experts.kiln", KERNELS / "sampling.kiln"


def ranked(x):
    return np.argsort(-x, axis=-1, kind="stable")


def test_route():
    logits = normal(11, 60).round(1).astype(np.float32)
    best = ranked(logits)[:, :3]
    weights = np.take_along_axis(softmax(logits), best, 1)
    for renormalize in True, False:
        found = run(EXPERTS, "route", "-DTOP=3", f"-DRENORMALIZE={renormalize}", logits=logits)
        same(found["experts"], best)
        close(found["weights"], weights / (weights.sum(1, keepdims=True) if renormalize else 1))


def test_permute():
    x, experts = normal(520, 8, to="bf16"), rng.integers(-1, 4, (520, 2))
    found = run(EXPERTS, "permute", x=x, experts=experts, E=3, y=0)
    order = np.concatenate([np.flatnonzero(experts == e) for e in range(3)])
    rows = np.full(1040, -1)
    rows[order] = np.arange(len(order))
    same(found["rows"].ravel(), rows)
    same(found["starts"], np.cumsum([0, *((experts == e).sum() for e in range(3))]))
    same(found["y"][: len(order)], x[order // 2])


def test_grouped_matmul_and_combine():
    x, w = normal(140, 72, to="bf16"), normal(3, 40, 72, to="bf16")
    y = run(EXPERTS, "grouped_matmul", x=x, w=w, starts="0,9,9,140")["y"]
    close(y, np.vstack([x[:9] @ w[0].T, x[9:] @ w[2].T]), BF16)
    rows, weights = rng.permutation(140).reshape(70, 2) - 1, normal(70, 2)
    found = run(EXPERTS, "combine", x=y, rows=rows, weights=weights)
    close(found["y"], np.einsum("mtn,mt->mn", y[rows], weights * (rows >= 0)), BF16)


def test_argmax():
    logits = normal(4, 5000).round()
    logits[1], logits[2, [2500, 4500]], logits[3, -1] = -np.inf, np.nan, 9
    same(run(SAMPLING, "argmax", "-DSPLITS=2", logits=logits)["tokens"], logits.argmax(1))


def test_sample():
    logits, temperatures = normal(6, 700), np.array([0, 0.5, 1, 1, 2, 5])
    logits[3, 2:] = -np.inf
    given = {"logits": logits, "temperatures": temperatures}
    small = "-DTOP=8", "-DSPLITS=2", "-DSTEP=256"
    for entry, keys, counters in [
        ("sample", {"seed": 7, "step": 3}, [r + (3 << 64) for r in range(6)]),
        ("sample_sequences", {"seeds": 7, "steps": 9 - np.arange(6)}, range(9, 3, -1)),
    ]:
        tokens = run(SAMPLING, entry, *small, **given, **keys)["tokens"]
        for r, best in enumerate(ranked(logits)[:, :8]):
            chances = softmax(logits[r, best] / max(temperatures[r], 1e-9))
            draw = philox(7, counters[r])[0] / 2**32
            same(tokens[r], best[np.searchsorted(chances.cumsum(), draw)], entry)


run_tests(globals())
