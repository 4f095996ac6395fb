"""Attention for batches of requests: paged, ragged and latent, and its gradients."""

# RUN: %python %s
# RUN: %python %s sim:sm_90a test_fp8_cache

import numpy as np
from programs import close, defines, normal, rng, rounded, run, run_tests, same
from references import BF16, KERNELS

SERVING, SCALE = KERNELS / "serving.kiln", 0.125


def weigh(q, k, seen=None, sinks=-np.inf, CAUSAL=True, WINDOW=0, SOFT_CAP=0, **_):
    """One request's weights as [heads, queries, keys], and their log-sum-exp."""
    scores = np.einsum("qhd,khd->hqk", q, k.repeat(q.shape[1] // k.shape[1], 1)) * SCALE
    if SOFT_CAP:
        scores = SOFT_CAP * np.tanh(scores / SOFT_CAP)
    if seen is None:
        behind = np.arange(-len(q), 0)[:, None] - np.arange(-len(k), 0)
        seen = (behind >= (0 if CAUSAL else -np.inf)) & (behind < (WINDOW or np.inf))
    weights = np.exp(scores) * seen
    total = weights.sum(2) + np.exp(sinks)[..., None]
    with np.errstate(divide="ignore"):
        return weights / np.maximum(total, 1e-300)[..., None], np.log(total).T


def attend(q, k, v, **options):
    weights, lse = weigh(q, k, **options)
    return np.einsum("hqk,khd->qhd", weights, v.repeat(q.shape[1] // v.shape[1], 1)), lse


def spans(starts):
    return [slice(*starts[b : b + 2]) for b in range(len(starts) - 1)]


def in_pages(requests, page):
    """A shuffled cache and its table. What belongs to no request is NaN."""
    slots = max(-(-len(each) // page) for each in requests)
    table = np.random.default_rng(1).permutation(len(requests) * slots).reshape(-1, slots)
    cache = np.full((table.size, page, *requests[0].shape[1:]), np.nan)
    for pages, rows in zip(table, requests, strict=True):
        positions = np.arange(len(rows))
        cache[pages[positions // page], positions % page] = rows
    return cache, table


def check_paged(entry, counts, lengths, options, tree=None):
    size, heads, stored = options["D"], 2 * options["R"], options.get("KV", "bf16")
    starts = np.cumsum([0, *counts])
    q = normal(starts[-1], heads, size, to="bf16")
    keys = [normal(length, 2, size, to=stored) for length in lengths]
    values = [normal(length, 2, options.get("DV", size), to=stored) for length in lengths]
    (k, table), (v, _) = (in_pages(each, options.get("PAGE", 16)) for each in (keys, values))
    if options.get("HEADS_FIRST"):
        k, v = k.swapaxes(1, 2), v.swapaxes(1, 2)
    given = {"q": q, "k": k, "v": v, "table": table, "lengths": np.array(lengths), "scale": SCALE}
    given |= {"starts": starts} if entry == "paged_attention" else {}
    given |= {"tree": tree} if tree is not None else {}
    given |= {"sinks": normal(heads) + 3} if options.get("SINKS") else {}
    if stored != "bf16":
        given |= {"k_scales": np.array([0.5, 1.25]), "v_scales": np.array([2, 0.75])}
        keys = [each * given["k_scales"][:, None] for each in keys]
        values = [each * given["v_scales"][:, None] for each in values]
    found = run(SERVING, entry, *defines(options | {"LSE": True}), **given)
    for b, own in enumerate(spans(starts)):
        extras = {"sinks": given.get("sinks", -np.inf)}
        if tree is not None:
            seen = np.hstack([np.ones((counts[b], lengths[b] - counts[b]), bool), tree[b]])
            # A draft's position is its depth, so a window holds the last keys that it sees.
            extras["seen"] = seen & (seen[:, ::-1].cumsum(1)[:, ::-1] <= options["WINDOW"])
        o, lse = attend(q[own], keys[b], values[b], **options, **extras)
        close(found["o"][own], o, 2 * BF16, str(options))
        close(found["lse"][own], lse, 1e-3, str(options))


def test_mixed_batches():
    for options in [
        {"D": 32, "R": 3},
        {"D": 48, "DV": 16, "R": 1, "TOKENS": 4, "HEADS_FIRST": True, "PAGE": 1, "CAUSAL": False},
        {"D": 32, "R": 4, "TOKENS": 3, "WINDOW": 21, "SOFT_CAP": 2.0, "SINKS": True, "PAGE": 8},
    ]:
        check_paged("paged_attention", [1, 135, 0, 3, 1, 5], [150, 170, 7, 66, 0, 3], options)


def test_fp8_cache():
    check_paged("paged_attention", [1, 20], [150, 70], {"D": 64, "R": 4, "KV": "e4m3"})


def test_chunked_prefill():
    starts, lengths = np.array([0, 70, 70, 73]), np.array([150, 9, 3])
    keys, values = ([normal(length, 2, 32, to="bf16") for length in lengths] for _ in range(2))
    q, (k, table), (v, _) = normal(73, 4, 32, to="bf16"), in_pages(keys, 16), in_pages(values, 16)
    given = {"q": q, "k": k, "v": v, "table": table, "starts": starts, "lengths": lengths}
    found = run(KERNELS / "prefill.kiln", "paged_prefill", "-DD=32", **given, scale=SCALE)
    for b, own in enumerate(spans(starts)):
        close(found["o"][own], attend(q[own], keys[b], values[b])[0], 2 * BF16)


def test_tree_of_drafts():
    tree = np.tile(np.eye(6, dtype=bool), (2, 1, 1))
    for own in tree:
        for draft in range(1, 6):
            own[draft] |= own[rng.integers(draft)]
    options = {"D": 32, "R": 2, "TOKENS": 6, "TREE": True, "WINDOW": 40}
    check_paged("decode_attention", [6, 6], [131, 6], options, tree)


def test_append():
    (k, v), slots = normal(2, 4, 3, 16, to="bf16"), np.array([17, -1, 0, 47])
    scales = np.array([0.5, 1, 4])
    options = defines({"D": 16, "KV": "e4m3", "HEADS_FIRST": True})
    caches = {"k_cache": 1, "v_cache": 1, "PAGES": 3, "k_scales": scales, "v_scales": 1 / scales}
    found = run(SERVING, "append_to_cache", *options, k=k, v=v, slots=slots, **caches)
    for name, new in ("k_cache", k / scales[:, None]), ("v_cache", v * scales[:, None]):
        expected = np.ones((48, 3, 16))
        expected[slots[slots >= 0]] = rounded(new[slots >= 0], "e4m3")
        same(found[name].swapaxes(1, 2).reshape(48, 3, 16), expected)

    options, expected = defines({"LATENT": 16, "ROPE": 8, "PAGE": 16}), np.ones((48, 24))
    given = {"latents": k[:, 0], "rotated": v[:, 0, :8], "slots": slots, "cache": 1, "PAGES": 3}
    found = run(KERNELS / "latent.kiln", "append_latents", *options, **given)
    expected[slots[slots >= 0]] = np.hstack([k[:, 0], v[:, 0, :8]])[slots >= 0]
    same(found["cache"].reshape(48, 24), expected)


STARTS = {"starts": np.array([0, 70, 70, 75]), "k_starts": np.array([0, 140, 150, 153])}
REQUESTS = list(zip(*map(spans, STARTS.values()), strict=True))


def test_ragged():
    scales = {"q_scales": 0.5, "k_scales": 2, "v_scales": 0.25}
    for entry, type, extras in ("ragged_attention", "bf16", {}), ("fp8_attention", "e4m3", scales):
        q, k, v = (
            normal(75, 4, 96, to=type),
            normal(153, 2, 96, to=type),
            normal(153, 2, 64, to=type),
        )
        options = defines({"D": 96, "DV": 64, "LSE": True})
        found = run(SERVING, entry, *options, q=q, k=k, v=v, **STARTS, **extras, scale=SCALE)
        for own, seen in REQUESTS:
            o, lse = attend(q[own], k[seen], v[seen] * extras.get("v_scales", 1))
            close(found["o"][own], o, 2 * BF16, entry)
            close(found["lse"][own], lse, 1e-3, entry)


def test_merge():
    q, k, v = normal(3, 5, 2, 16, to="bf16")
    # The first two queries see none of the later keys.
    seen = np.tri(5, dtype=bool)
    (a, a_lse), (b, b_lse) = (attend(q, k[n], v[n], seen=seen[:, n]) for n in spans([0, 2, 5]))
    file = KERNELS / "online_softmax.kiln"
    found = run(file, "merge_attention", "-DD=16", a=a, a_lse=a_lse, b=b, b_lse=b_lse)
    o, lse = attend(q, k, v)
    close(found["o"], o, BF16)
    close(found["lse"], lse)


def test_latent():
    options = defines({"LATENT": 64, "ROPE": 32, "PAGE": 16, "TOKENS": 2, "LSE": True})
    # The first batch is split among blocks, and the second is not.
    for lengths in [150], [70, 1, 9] + [2] * 32:
        requests = [normal(length, 1, 96, to="bf16") for length in lengths]
        q, (cache, table) = normal(2 * len(lengths), 5, 96, to="bf16"), in_pages(requests, 16)
        given = {"q": q, "cache": cache[:, :, 0], "table": table, "lengths": np.array(lengths)}
        found = run(KERNELS / "latent.kiln", "latent_attention", *options, **given, scale=SCALE)
        for own, keys in zip(spans(range(0, len(q) + 1, 2)), requests, strict=True):
            o, lse = attend(q[own], keys, keys[..., :64])
            close(found["o"][own], o, 2 * BF16)
            close(found["lse"][own], lse, 1e-3)


def test_gradients():
    q, k, v, do = (
        normal(*shape, to="bf16")
        for shape in [(75, 4, 64), (153, 2, 64), (153, 2, 32), (75, 4, 32)]
    )
    for entry, causal in ("attention_backward", True), ("deterministic_attention_backward", False):
        o, lse, dq, dk, dv = map(np.zeros_like, (do, q[..., 0], q, k, v))
        for own, seen in REQUESTS:
            o[own], lse[own] = attend(q[own], k[seen], v[seen], CAUSAL=causal)
            p, _ = weigh(q[own], k[seen], CAUSAL=causal)
            dp = np.einsum("qhd,khd->hqk", do[own], v[seen].repeat(2, 1))
            ds = p * (dp - (p * dp).sum(2, keepdims=True)) * SCALE
            dq[own] = np.einsum("hqk,khd->qhd", ds, k[seen].repeat(2, 1))
            for gradient, left, right in (dk, ds, q), (dv, p, do):
                heads = np.einsum("hqk,qhd->khd", left, right[own])
                gradient[seen] = heads[:, 0::2] + heads[:, 1::2]
        given = {"q": q, "k": k, "v": v, "o": o, "lse": lse, "do": do, "scale": SCALE}
        options = defines({"D": 64, "DV": 32, "CAUSAL": causal})
        found = run(KERNELS / "backward.kiln", entry, *options, **given, **STARTS)
        for name, expected in ("dq", dq), ("dk", dk), ("dv", dv):
            close(found[name], expected, 3 * BF16, f"{name} of {entry}")


def test_rotate():
    positions, gains = np.array([4, 0, 2]), normal(2, 128, to="bf16")
    for size, rotated, interleaved, normed in (128, 64, 0, 1), (80, 20, 0, 0), (80, 20, 1, 1):
        turns = np.exp(1j * normal(5, rotated // 2))
        tensors = {"q": normal(3, 18, size, to="bf16"), "k": normal(3, 2, size, to="bf16")}
        norms = {"q_gains": gains[0, :size], "k_gains": gains[1, :size], "eps": 0.5}
        found = run(
            KERNELS / "rotary.kiln",
            "rotate",
            *defines({"D": size, "ROTATED": rotated}),
            *defines({"INTERLEAVED": bool(interleaved), "HEAD_NORM": bool(normed)}),
            **tensors,
            **(norms if normed else {}),
            positions=positions,
            cosines=turns.real,
            sines=turns.imag,
        )
        pairs = np.arange(rotated)
        first, second = pairs.reshape(-1, 2).T if interleaved else pairs.reshape(2, -1)
        for name, x in tensors.items():
            if normed:
                x *= norms[f"{name}_gains"] / np.sqrt((x**2).mean(2, keepdims=True) + 0.5)
            turned = (x[..., first] + 1j * x[..., second]) * turns[positions, None]
            x[..., first], x[..., second] = turned.real, turned.imag
            close(found[name], x, BF16)


run_tests(globals())
