"""The mixture-of-experts layer, against a loop over each token's experts."""

# RUN: %python %s
# RUN: %python %s sim:sm_90a test_grouped_fp8

import numpy as np
from programs import close, defines, normal, rng, rounded, run, run_tests, same
from references import BF16, KERNELS, silu, softmax

FILE = KERNELS / "mixture.kiln"


def test_routing():
    logits, corrections = normal(9, 24), 0.1 * normal(24)
    for options in [
        {},
        {"RENORMALIZE": False, "GROUPS": 4, "TOP_GROUPS": 2},
        {"SIGMOID": True, "CORRECTED": True, "GROUPS": 8, "TOP_GROUPS": 3},
    ]:
        extras = {"corrections": corrections} if "CORRECTED" in options else {}
        constants = defines(options | {"EXPERTS": 24, "TOP": 5})
        found = run(KERNELS / "routing.kiln", None, *constants, logits=logits, **extras, scale=2.5)
        scores = 1 / (1 + np.exp(-logits)) if "SIGMOID" in options else softmax(logits)
        groups = (scores + extras.get("corrections", 0)).reshape(9, options.get("GROUPS", 1), -1)
        worth = np.sort(groups)[..., -2 if extras else -1 :].sum(2)
        groups[(-worth).argsort().argsort() >= options.get("TOP_GROUPS", 1)] = -np.inf
        experts = np.argsort(-groups.reshape(9, 24))[:, :5]
        weights = np.take_along_axis(scores, experts, 1)
        total = 1 if "RENORMALIZE" in options else weights.sum(1, keepdims=True)
        same(found["experts"], experts)
        close(found["weights"], 2.5 * weights / total)


def through_fp8(x):
    blocks = np.split(x, range(128, len(x), 128))
    return np.hstack([rounded(b * 448 / abs(b).max(), "e4m3") * abs(b).max() / 448 for b in blocks])


def without_ties(x):
    """Sets the last bit of each bf16 value. No quotient in `through_fp8` then lies on a tie, which
    a GPU's division may round either way."""
    return (x.astype(np.float32).view(np.uint32) | 1 << 16).view(np.float32).astype(np.float64)


def make_matrices(type, n, k):
    """Three experts' weights as the entry takes them, their scales, and their values."""
    if type == "bf16":
        w = rounded(normal(3, n, k) / 8, type)
        return w, None, w
    w = normal(3, n, k, to=type)
    if type == "e4m3":
        scales = (0.5 + rng.random((3, -(-n // 128), -(-k // 128)))) / 8
        return w, scales, w * scales.repeat(128, 1).repeat(128, 2)[:, :n, :k]
    scales = 2.0 ** rng.integers(-3, 0, (3, n, k // 32))
    repacked = w.reshape(3, n, -1, 4, 8).swapaxes(3, 4).reshape(w.shape)
    return repacked, scales.mT, w * scales.repeat(32, 2)


def clamped_swiglu(gate, up):
    return silu(1.702 * np.minimum(gate, 7)) / 1.702 * (np.clip(up, -7, 7) + 1)


def check_layer(entry, type, tokens):
    is_biased, narrow = type == "e2m1", through_fp8 if type == "e4m3" else lambda x: x
    x, weights = without_ties(normal(tokens, 192, to="bf16")), rng.random((tokens, 2))
    # The experts -1 and 3 are on other devices.
    experts = rng.integers(-1, 4, (tokens, 2))
    given, layers = {"x": x, "experts": experts, "weights": weights}, []
    for name, n, k in ("gate", 160, 192), ("up", 160, 192), ("down", 192, 160):
        given[name], scales, values = make_matrices(type, n, k)
        bias = normal(3, n, to="bf16") * is_biased
        given |= {} if scales is None else {f"{name}_scales": scales}
        given |= {f"{name}_bias": bias} if is_biased else {}
        layers.append(lambda e, row, w=values, bias=bias: w[e] @ narrow(row) + bias[e])
    gate, up, down = layers
    activate = clamped_swiglu if is_biased else lambda gates, ups: silu(gates) * ups
    expected = np.zeros_like(x)
    for (t, choice), e in np.ndenumerate(experts):
        if 0 <= e < 3:
            expected[t] += weights[t, choice] * down(e, activate(gate(e, x[t]), up(e, x[t])))
    options = {"TOP": 2, "CHOICES": 64} | (
        {"BIAS": True, "GLU": "clamped_swiglu"} if is_biased else {}
    )
    found = run(FILE, entry, *defines(options), **given)
    rms = np.sqrt((expected**2).mean())
    # A hidden value near a tie of fp8 may round the other way.
    close(found["y"] / rms, expected / rms, 8 * BF16 if type == "e4m3" else 3 * BF16, entry)


def test_layers():
    for entry, type in ("mixture", "bf16"), ("fp8_mixture", "e4m3"), ("mxfp4_mixture", "e2m1"):
        # One count for each size of tile.
        for tokens in (5, 12, 40, 100) if type == "e2m1" else (5, 40, 100):
            check_layer(entry, type, tokens)


def check_grouped_fp8(starts):
    (w, w_scales, values), count = make_matrices("e4m3", 136, 144), starts[-1]
    x, x_scales = normal(count, 144, to="e4m3"), rng.random((count, 2))
    scales = {"x_scales": x_scales, "w_scales": w_scales}
    found = run(FILE, "grouped_fp8_matmul", x=x, w=w, **scales, starts=np.array(starts))
    groups = np.split(x * x_scales.repeat(128, 1)[:, :144], starts[1:-1])
    close(found["y"], np.vstack([x @ w.T for x, w in zip(groups, values, strict=True)]), BF16)


def test_grouped_fp8():
    check_grouped_fp8([0, 5, 5, 21])


def test_long_fp8_groups():
    check_grouped_fp8([0, 1000, 1003, 1550])


run_tests(globals())
