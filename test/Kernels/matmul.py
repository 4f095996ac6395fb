"""The linear layers of the kernel library."""

# RUN: %python %s sim:sm_80,sm_89,sm_90a,sm_120

import math

import numpy as np
from programs import close, normal, rng, rounded, run, run_tests
from references import BF16, KERNELS, silu

MATMUL, QUANTIZED = KERNELS / "matmul.kiln", KERNELS / "quantized.kiln"
# Hopper sums fp8 products in fewer bits.
FP8 = 2**-5
# For entries whose many tilings would be slow to build for each of the targets.
ONE_TILING = "--max-tilings=1"


def test_each_tile_shape():
    for m, n, k, share in (3, 70, 1100, 1), (3, 136, 200, 0), (70, 130, 72, 1), (130, 300, 24, 0):
        x, w, bias = normal(m, k, to="bf16"), normal(n, k, to="bf16"), normal(n, to="bf16")
        options = "-DACTIVATION=relu", f"-DUNDERFILLED={share}"
        found = run(MATMUL, "matmul_bias", *options, x=x, w=w, bias=bias)
        close(found["y"], np.maximum(x @ w.T + bias, 0), BF16)


def test_f16_and_gelu():
    x, w = normal(20, 8, to="f16"), normal(24, 8, to="f16")
    z = x @ w.T
    exact = z * (1 + np.vectorize(math.erf)(z / math.sqrt(2))) / 2
    close(run(MATMUL, "matmul_f16", "-DACTIVATION=gelu", x=x, w=w)["y"], exact, 2**-10)
    close(run(MATMUL, "matmul_f16", "-DACTIVATION=gelu_tanh", x=x, w=w)["y"], exact, 2**-9)


def test_gated():
    x, (gate, up) = normal(130, 72, to="bf16"), normal(2, 136, 72, to="bf16")
    found = run(MATMUL, "gated_matmul", x=x, gate=gate, up=up)
    close(found["y"], silu(x @ gate.T) * (x @ up.T), BF16)


def test_norm_residual_and_wide_result():
    """The first size splits K where a target can."""
    for m, n, k in (3, 72, 1104), (70, 136, 200):
        x, (w, up), gains = (
            normal(m, k, to="bf16"),
            normal(2, n, k, to="bf16"),
            normal(k, to="bf16"),
        )
        normed = rounded(x * gains, "bf16") / np.sqrt((x**2).mean(1, keepdims=True) + 0.25)
        options, norm = ("-DPRE_NORM=True", "-DRESULT=f32"), {"gains": gains, "eps": 0.25}
        residual = normal(m, n)
        found = run(
            MATMUL, "matmul", *options, "-DADD_RESIDUAL=True", x=x, w=w, residual=residual, **norm
        )
        close(found["y"], normed @ w.T + residual, 1e-3)
    found = run(MATMUL, "gated_matmul", *options, x=x, gate=w, up=up, **norm)
    close(found["y"], silu(normed @ w.T) * (normed @ up.T), 1e-3)


def test_fp8():
    x, w = normal(70, 272, to="e4m3"), normal(136, 272, to="e4m3")
    found = run(QUANTIZED, "fp8_matmul", x=x, w=w, x_scale=0.5, w_scale=0.25)
    close(found["y"], x @ w.T / 8, FP8)
    a, b = normal(70) / 4, normal(136) / 4
    found = run(QUANTIZED, "fp8_matmul_rows", x=x, w=w, x_scales=a, w_scales=b)
    close(found["y"], (x * a[:, None]) @ (w.T * b), FP8)
    a, b = normal(70, 3) / 4, normal(2, 3) / 4
    found = run(QUANTIZED, "fp8_matmul_blocks", ONE_TILING, x=x, w=w, x_scales=a, w_scales=b)
    rows, columns = np.ogrid[:136, :272]
    close(found["y"], (x * a[:, columns[0] // 128]) @ (w * b[rows // 128, columns // 128]).T, FP8)


def test_narrow_weights():
    for m in 5, 40:
        x, w, scales = normal(m, 160, to="bf16"), normal(72, 160, to="e4m3"), normal(72)
        close(run(QUANTIZED, "mixed_matmul", x=x, w=w, scales=scales)["y"], x @ w.T * scales, BF16)
        w, points = rng.integers(0, 16, (72, 160)), rng.integers(0, 16, (2, 72))
        scales, groups = normal(2, 72, to="bf16"), np.arange(160) // 128
        found = run(QUANTIZED, "int4_matmul", ONE_TILING, x=x, w=w, scales=scales, points=points)
        close(found["y"], x @ ((w.T - points[groups]) * scales[groups]), BF16)


def test_repacked_weights():
    w, points = rng.integers(0, 16, (160, 672)), rng.integers(0, 16, (6, 160))
    scales, groups = normal(6, 160, to="bf16"), np.arange(672) // 128
    repacked = w.reshape(-1, 4, 8).transpose(0, 2, 1).reshape(w.shape)
    np.testing.assert_array_equal(run(QUANTIZED, "repack_int4", w=w)["y"], repacked)
    for m in 5, 40:
        x = normal(m, 672, to="bf16")
        tensors = {"x": x, "w": repacked, "scales": scales, "points": points}
        found = run(QUANTIZED, "int4_matmul_repacked", ONE_TILING, **tensors)
        close(found["y"], x @ ((w.T - points[groups]) * scales[groups]), BF16)


run_tests(globals())
