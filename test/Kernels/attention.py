"""The attention kernels of the kernel library."""

# RUN: %python %s sim:sm_80,sm_89,sm_90a,sm_120

import numpy as np
from programs import close, defines, normal, rng, run, run_tests
from references import BF16, KERNELS

FILE = KERNELS / "attention.kiln"


def attend(q, k, v, CAUSAL=False, WINDOW=0, SOFT_CAP=0, D=None):
    """One sequence, as [heads, positions, features]."""
    k, v = (each.repeat(len(q) // len(each), 0) for each in (k, v))
    scores = q @ k.mT * 0.1
    if SOFT_CAP:
        scores = SOFT_CAP * np.tanh(scores / SOFT_CAP)
    behind = np.arange(-q.shape[1], 0)[:, None] - np.arange(-k.shape[1], 0)
    weights = (
        np.exp(scores) * (behind >= (0 if CAUSAL else -np.inf)) * (behind < (WINDOW or np.inf))
    )
    return weights @ v / np.maximum(weights.sum(-1, keepdims=True), 1e-300)


def test_batched():
    for entry, queries, keys, options in [
        ("attention", 70, 140, {"D": 128}),
        ("causal_attention", 140, 135, {"D": 64, "CAUSAL": True}),
        ("attention", 20, 150, {"D": 256, "CAUSAL": True, "WINDOW": 40, "SOFT_CAP": 2.0}),
    ]:
        q = normal(1, 2, queries, options["D"], to="bf16")
        k, v = normal(2, 1, 1, keys, options["D"], to="bf16")
        found = run(FILE, entry, *defines(options), q=q, k=k, v=v, scale=0.1)
        close(found["o"][0], attend(q[0], k[0], v[0], **options), BF16, str(options))


def test_packed():
    options = {"D": 64, "CAUSAL": True}
    rows, keys = np.array([0, 1, 1, 40, 43]), np.array([0, 135, 140, 179, 179])
    q, (k, v) = normal(43, 4, 64, to="bf16"), normal(2, 179, 2, 64, to="bf16")
    # The keys of the sequence with no queries must not reach its neighbour's result.
    k[135:140] = v[135:140] = np.nan
    found = run(
        FILE,
        "packed_attention",
        *defines(options),
        q=q,
        k=k,
        v=v,
        q_starts=rows,
        k_starts=keys,
        scale=0.1,
    )
    for b in range(4):
        own, seen = slice(*rows[b : b + 2]), slice(*keys[b : b + 2])
        operands = (each.swapaxes(0, 1) for each in (q[own], k[seen], v[seen]))
        close(found["o"][own].swapaxes(0, 1), attend(*operands, **options), BF16)


def test_paged_decode():
    q, (k, v) = normal(3, 2, 4, 128, to="bf16"), normal(2, 60, 16, 2, 128, to="bf16")
    table, lengths = rng.permutation(60).reshape(3, 20), np.array([300, 0, 1])
    # By default only the long sequence has parts.
    for splits, options in (8, {}), (2, {"WINDOW": 70, "SOFT_CAP": 2.0}):
        found = run(
            FILE,
            "paged_decode",
            f"-DSPLITS={splits}",
            *defines(options),
            q=q,
            k=k,
            v=v,
            table=table,
            lengths=lengths,
            scale=0.1,
        )
        for b, length in enumerate(lengths):
            caches = (
                each[table[b]].reshape(320, 2, 128)[:length].swapaxes(0, 1) for each in (k, v)
            )
            expected = attend(q[b].reshape(8, 1, 128), *caches, **options)
            close(found["o"][b].reshape(8, 1, 128), expected, BF16)


def test_append_and_attend():
    """A sequence in parts, a first token, and a padding row whose page is negative."""
    q, (k, v) = normal(3, 2, 2, 64, to="bf16"), normal(2, 3, 2, 1, 64, to="bf16")
    caches, gains = normal(2, 60, 16, 2, 64, to="bf16"), normal(2, 64, to="bf16")
    table, lengths = rng.permutation(60).reshape(3, 20), np.array([305, 1, 1])
    table[2] = -1
    angles = np.arange(320)[:, None] * 10000 ** -(np.arange(32) / 32)
    found = run(
        KERNELS / "appending.kiln",
        "append_and_attend",
        *defines({"D": 64, "R": 2, "HEAD_NORM": True}),
        q=q,
        k=k,
        v=v,
        turns=np.stack([np.cos(angles), np.sin(angles)]),
        k_cache=caches[0],
        v_cache=caches[1],
        table=table,
        lengths=lengths,
        scale=0.1,
        head_norms=gains,
        eps=0.5,
    )

    def rotate(heads, gain, position):
        heads = heads * gain / np.sqrt((heads**2).mean(-1, keepdims=True) + 0.5)
        turned = (heads[..., :32] + 1j * heads[..., 32:]) * np.exp(1j * angles[position])
        return np.concatenate([turned.real, turned.imag], -1)

    for b, last in enumerate(lengths[:2] - 1):
        caches[:, table[b, last // 16], last % 16] = rotate(k[b, :, 0], gains[1], last), v[b, :, 0]
        seen = (each[table[b]].reshape(320, 2, 64)[: last + 1].swapaxes(0, 1) for each in caches)
        expected = attend(rotate(q[b], gains[0], last).reshape(4, 1, 64), *seen)
        close(found["o"][b].reshape(4, 1, 64), expected, BF16)
    close(np.stack([found["k_cache"], found["v_cache"]]), caches, BF16)


def test_values_outside_the_window():
    """Each query is spoilt by the NaN and infinite values of its own window, and by no others."""
    options = {"D": 16, "CAUSAL": True, "WINDOW": 3}
    q, (k, v) = normal(1, 10, 16, to="bf16"), normal(2, 1, 20, 16, to="bf16")
    expected = attend(q, k, v, **options)
    # The queries stand at 10 to 19, and none sees a key before 8.
    k[:, :8] = v[:, :8] = np.nan
    v[:, 9, 0], expected[:, :2, 0] = np.nan, np.nan
    v[:, 15, 1], expected[:, 5:8, 1] = np.inf, np.inf
    found = run(FILE, "attention", *defines(options), q=q[None], k=k[None], v=v[None], scale=0.1)
    close(found["o"][0], expected, BF16)

    tensors = {"q": q.swapaxes(0, 1), "k": k.swapaxes(0, 1), "v": v.swapaxes(0, 1)}
    starts = {"q_starts": "0,10", "k_starts": "0,20"}
    found = run(FILE, "packed_attention", *defines(options), **tensors, **starts, scale=0.1)
    close(found["o"].swapaxes(0, 1), expected, BF16)


def test_large_scores():
    """The best keys share all the weight. No error bound is of use on such scores."""
    # The best scaled score is 8 * large**2, just within the limit that the manual states.
    for type, large in ("f16", 3532), ("bf16", 3520):
        # With the first query the scores grow from small to huge, and with the second they shrink.
        q = np.array([large, -large, 0])[:, None] * np.ones(64)
        k, v = np.full((80, 64), 2.0**-10), normal(80, 64, to="bf16")
        k[70], k[[75, 77]] = large / 2, large
        expected = [v[[75, 77]].mean(0), np.delete(v, [70, 75, 77], 0).mean(0), v.mean(0)]
        options = defines({"T": type, "D": 64, "KEYS": 64, "R": 3, "SPLITS": 2})
        common = {"q": q[None, None], "scale": 0.125, "verify": False}
        found = run(FILE, "attention", *options, k=k[None, None], v=v[None, None], **common)
        close(found["o"][0, 0], expected, BF16, type)

        caches = {"k": k.reshape(5, 16, 1, 64), "v": v.reshape(5, 16, 1, 64)}
        found = run(
            FILE,
            "paged_decode",
            *options,
            **caches,
            table="0,1,2,3,4",
            SLOTS=5,
            lengths=80,
            **common,
        )
        close(found["o"][0, 0], expected, BF16, type)


run_tests(globals())
