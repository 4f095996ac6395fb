"""The gated delta rule, Mamba-2 and the causal convolution, against loops over single tokens."""

# RUN: %python %s
# RUN: %python %s sim:sm_90a test_repeated_keys

import numpy as np
from programs import close, defines, normal, rng, rounded, run, run_tests, same
from references import BF16, KERNELS, silu

RECURRENT = KERNELS / "recurrent.kiln"
# Requests that go on, begin, have no tokens, are padding, and are shorter than the convolution.
PREFILL = {
    "starts": np.array([0, 135, 199, 199, 204, 206]),
    "slots": np.array([3, 0, 4, -1, 1]),
    "resumed": np.array([True, False, True, True, True]),
}
DECODE = {"slots": np.array([2, -1, 0])}
BATCHES = [("prefill", PREFILL, 206), ("decode", DECODE, 3)]
# As shares of the RMS. Prefill rounds the operands of up to three matmuls in a row.
TOLERANCES = {"prefill": 4 * BF16, "decode": BF16}


def token_by_token(step, states, slots, starts=None, resumed=None):
    """`step(state, t)` changes the state in place, and gives the token's output."""
    states, outputs = states.copy(), []
    for b, slot in enumerate(slots):
        state = states[slot] * (slot >= 0 and (resumed is None or resumed[b]))
        outputs += [step(state, t) for t in ([b] if starts is None else range(*starts[b : b + 2]))]
        if slot >= 0:
            states[slot] = state
    return np.array(outputs), states


def check(entry, step, batch, tensors, tolerance):
    heads, width, size = *tensors["v"].shape[1:], tensors["k"].shape[2]
    states = normal(5, heads, width, size)
    found = run(
        RECURRENT, entry, *defines({"D": size, "DV": width}), **tensors, **batch, states=states
    )
    for name, expected in zip(["o", "states"], token_by_token(step, states, **batch), strict=True):
        rms = np.sqrt((expected**2).mean())
        close(found[name] / rms, expected / rms, tolerance, f"{name} of {entry}")


def check_delta(phase, batch, q, k, v, log_decays, rates, tolerance):
    def step(state, t):
        query, key = (
            (x[t] / np.sqrt((x[t] ** 2).sum(1, keepdims=True) + 1e-6)).repeat(2, 0) for x in (q, k)
        )
        state *= np.exp(log_decays[t])[:, None, None]
        error = v[t] - np.einsum("hvk,hk->hv", state, key)
        state += np.einsum("h,hv,hk->hvk", rates[t], error, key)
        return np.einsum("hvk,hk->hv", state, query) * 0.5

    tensors = {"q": q, "k": k, "v": v, "log_decays": log_decays, "rates": rates, "scale": 0.5}
    check(f"gated_delta_{phase}", step, batch, tensors, tolerance)


def test_gated_delta():
    for phase, batch, count in BATCHES:
        (q, k), v = normal(2, count, 2, 32, to="bf16"), normal(count, 4, 48, to="bf16")
        # One head forgets so fast that the inverse of its decay overflows.
        log_decays = -rng.random((count, 4)) * [0, 0.02, 0.3, 20]
        check_delta(phase, batch, q, k, v, log_decays, rng.random((count, 4)), TOLERANCES[phase])


def test_repeated_keys():
    """The matrix that a chunk inverts is then a full triangle of ones, whose powers reach 10^17."""
    batch = {"starts": np.array([0, 70]), "slots": np.array([1]), "resumed": np.array([True])}
    k = rounded(normal(1, 1, 64) + 0.05 * normal(70, 1, 64), "bf16")
    q, v = rounded(k + normal(70, 1, 64), "bf16"), normal(70, 2, 64, to="bf16")
    # Each token undoes the one before, so the roundings of a whole chunk add up.
    check_delta("prefill", batch, q, k, v, np.zeros((70, 2)), np.ones((70, 2)), 16 * BF16)


def check_mamba(phase, batch, count):
    (q, k), v = normal(2, count, 2, 32, to="bf16"), normal(count, 4, 16, to="bf16")
    dt, (bias, skips), rates = (
        normal(count, 4, to="bf16"),
        normal(2, 4),
        -(10.0 ** np.arange(-2, 2)),
    )

    def step(state, t):
        steps = np.log1p(np.exp(dt[t] + bias))
        state *= np.exp(steps * rates)[:, None, None]
        state += np.einsum("h,hv,hk->hvk", steps, v[t], k[t].repeat(2, 0))
        return np.einsum("hvk,hk->hv", state, q[t].repeat(2, 0)) + skips[:, None] * v[t]

    tensors = {"q": q, "k": k, "v": v, "dt": dt, "dt_bias": bias, "rates": rates, "skips": skips}
    check(f"mamba_{phase}", step, batch, tensors, TOLERANCES[phase])


def test_mamba():
    for each in BATCHES:
        check_mamba(*each)


def check_convolution(entry, batch, count, taps):
    x, w, bias = (normal(*shape, 40, to="bf16") for shape in [(count,), (taps,), ()])
    states = normal(5, taps - 1, 40, to="bf16")

    def step(state, t):
        window = np.vstack([state, x[t]])
        state[:] = window[1:]
        return silu((window * w).sum(0) + bias)

    options = defines({"TAPS": taps, "BIAS": True})
    tensors = {"x": x, "w": w, "bias": bias, "states": states}
    found = run(KERNELS / "convolution.kiln", entry, *options, **tensors, **batch)
    y, states = token_by_token(step, states, **batch)
    close(found["y"], y, BF16)
    same(found["states"], states)


def test_convolution():
    for taps in 4, 2:
        check_convolution("causal_convolution", PREFILL, 206, taps)
        check_convolution("causal_convolution_decode", DECODE, 3, taps)


run_tests(globals())
