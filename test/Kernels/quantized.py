"""Matmuls on four-bit and int8 numbers, the loaders of their weights, and the quantisers."""

# RUN: %python %s
# RUN: %python %s sim:sm_90a test_mxfp4_quantizer

import numpy as np
from programs import close, defines, normal, rng, rounded, run, run_tests, same
from references import BF16, KERNELS

MICROSCALED, INTEGERS = KERNELS / "microscaled.kiln", KERNELS / "integers.kiln"
QUANTIZED, QUANTIZERS = KERNELS / "quantized.kiln", KERNELS / "quantizers.kiln"
# One for each kernel that the host picks.
ROWS = 3, 12, 70, 140


def test_fp4_weights():
    w = rounded(3 * normal(80, 160), "e2m1")
    for name, block, type, repack in (
        ("mxfp4", 32, "e8m0", "repack_fp4"),
        ("nvfp4", 16, "e4m3", "repack_nvfp4"),
    ):
        scales = rounded(0.01 + rng.random((80, 160 // block)), type)
        whole = {"w_scale": 0.3} if name == "nvfp4" else {}
        weights = w * scales.repeat(block, 1) * whole.get("w_scale", 1)
        repacked = run(MICROSCALED, repack, w=w, scales=scales)
        forms = {"": (w, scales), "_repacked": (repacked["new_w"], repacked["new_scales"])}
        for rows in ROWS:
            x = normal(rows, 160, to="bf16")
            for suffix, (codes, factors) in forms.items():
                entry = f"{name}_matmul{suffix}"
                found = run(MICROSCALED, entry, x=x, w=codes, scales=factors, **whole)
                close(found["y"], x @ weights.T, BF16, entry)


def test_one_scale_for_a_row():
    w, points = rng.integers(0, 16, (70, 300)), rng.integers(0, 16, (1, 70))
    scales = 2.0 ** rng.integers(-6, 0, (1, 70))
    for rows in ROWS:
        x = normal(rows, 300, to="bf16")
        found = run(
            QUANTIZED, "int4_matmul", "-DGROUP=4096", x=x, w=w, scales=scales, points=points
        )
        close(found["y"], x @ ((w - points.T) * scales.T).T, BF16)


def test_rounded_int4_weights():
    w, points = rng.integers(0, 16, (70, 300)), rng.integers(0, 16, (3, 70))
    x, scales = normal(140, 300, to="bf16"), normal(3, 70, to="bf16")
    found = run(QUANTIZED, "int4_matmul", "-DROUNDED=True", x=x, w=w, scales=scales, points=points)
    groups = np.arange(300) // 128
    close(found["y"], x @ rounded((w.T - points[groups]) * scales[groups], "bf16"), BF16)


def test_int8():
    x, w = rng.integers(-128, 128, (5, 300)), rng.integers(-128, 128, (70, 300))
    x_scales, w_scales, bias = normal(5) / 128, normal(70) / 128, normal(70, to="bf16")
    scales = {"x_scales": x_scales, "w_scales": w_scales}
    found = run(INTEGERS, "int8_matmul", "-DBIAS=True", x=x, w=w, **scales, bias=bias)
    close(found["y"], x @ w.T * np.outer(x_scales, w_scales) + bias, BF16)


def in_words(codes, order=range(8)):
    """Each run of 8 along the last axis, with `order[i]` in the word's field i."""
    fields = codes.reshape(len(codes), -1, 8)[..., list(order)].astype(np.uint32)
    return (fields << 4 * np.arange(8, dtype=np.uint32)).sum(2, np.uint32).view(np.int32)


def test_checkpoints():
    codes, points = rng.integers(0, 16, (96, 72)), rng.integers(1, 16, (3, 72))
    x, scales = normal(3, 96, to="bf16"), normal(3, 72, to="bf16")
    groups, awq = np.arange(96) // 32, [0, 2, 4, 6, 1, 3, 5, 7]

    def check(loaded, inputs, g_idx):
        entry = "int4_matmul_repacked"
        found = run(QUANTIZED, entry, "-DGROUP=32", x=inputs, scales=scales, **loaded)
        close(found["y"], x @ ((codes - points[g_idx]) * scales[g_idx]), BF16)

    packed = {"qweight": in_words(codes, awq), "qzeros": in_words(points, awq), "N": 72, "K": 96}
    check(run(INTEGERS, "load_awq", "-DGROUP=32", **packed), x, groups)
    packed |= {"qweight": in_words(codes.T).T, "qzeros": in_words(points - 1)}
    check(run(INTEGERS, "load_gptq", "-DGROUP=32", **packed), x, groups)

    g_idx = rng.permutation(groups)
    order = np.argsort(g_idx)
    loaded = run(INTEGERS, "load_gptq", "-DGROUP=32", "-DREORDERED=True", **packed, order=order)
    check(loaded, run(INTEGERS, "reorder_columns", x=x, order=order)["y"], g_idx)


def activations():
    x = rounded(normal(9, 600) * 4.0 ** rng.integers(-3, 3, (9, 1)), "bf16")
    x[1], x[2, :32] = 0, 6
    return x


def block_maxima(x, block):
    return np.maximum.reduceat(abs(x), np.arange(0, x.shape[1], block), 1)


def assert_nearest(codes, exact, type, largest):
    """A quotient that lies on a tie may go either way."""
    exact = np.clip(exact, -largest, largest)
    best = np.round(exact) if type == "i8" else rounded(exact, type)
    assert (abs(codes - exact) <= abs(best - exact) + 1e-5 * abs(exact)).all()


def test_quantizers():
    x = activations()
    assert_nearest(run(QUANTIZERS, "quantize", x=x, scale=0.03)["y"], x / 0.03, "e4m3", 448)
    for entry, type, largest, block in [
        ("quantize_rows", "e5m2", 57344, 600),
        ("quantize_int8", "i8", 127, 600),
        ("quantize_blocks", "e4m3", 448, 128),
    ]:
        found = run(QUANTIZERS, entry, *defines({"Q": type}), x=x)
        scales = np.maximum(block_maxima(x, block), 1e-10) / largest
        close(found["scales"].reshape(9, -1) / scales, 1)
        assert_nearest(found["y"], x / scales.repeat(block, 1)[:, :600], type, largest)

    found = run(QUANTIZERS, "quantize_nvfp4", x=x, scale=2**-4)
    assert_nearest(found["scales"], block_maxima(x, 16) * 16 / 6, "e4m3", 448)
    scales = found["scales"].repeat(16, 1)[:, :600] / 16
    assert_nearest(found["y"], x / np.where(scales == 0, np.inf, scales), "e2m1", 6)
    check_microscaled("quantize_mxfp8", "e4m3", 448)


def check_microscaled(entry, type, largest):
    x = activations()
    found = run(QUANTIZERS, entry, x=x)
    scales = 2 ** np.ceil(np.log2(np.maximum(block_maxima(x, 32) / largest, 2.0**-126)))
    same(found["scales"], scales)
    same(found["y"], rounded(x / scales.repeat(32, 1)[:, :600], type))


def test_mxfp4_quantizer():
    check_microscaled("quantize_mxfp4", "e2m1", 6)


run_tests(globals())
