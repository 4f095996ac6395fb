"""The tensor cores take the codes and the scales of `scaled` apart, with exact results."""

# RUN: %python %s sim:sm_100a
# RUN: %python %s sim:sm_120a

import re

import numpy as np
from blackwell import compiled
from programs import WHERE, rng, run, run_tests, same

TARGET = WHERE.removeprefix("sim:")


def operand(rows, depth, scales, block):
    """Codes, scales and their products. Only some rows have negative scales."""
    codes = rng.choice([-3, -1.5, -0.5, 0, 0.5, 1, 2, 4], (rows, depth))
    factors = 2.0 ** rng.integers(-1, 3, (rows, -(-depth // block)))
    if scales == "e4m3":
        factors *= rng.choice([1, 1.5], factors.shape)
        factors[: rows // 4, 4:] *= rng.choice([1, -1], factors[: rows // 4, 4:].shape)
    return codes, factors, codes * np.repeat(factors, block, 1)[:, :depth] if scales else codes


def check(kind, tile, left, right, sizes=(136, 72, 352), computed=""):
    """A side is the codes' type, and the type of the scales with the length of their blocks."""
    arguments, values, parameters, terms = {}, [], [], []
    for name, axis, rows, (codes, scales, block) in zip(
        "ab", "mn", sizes[:2], (left, right), strict=True
    ):
        stored, factors, value = operand(rows, sizes[2], scales, block)
        values.append(value)
        arguments[name] = stored
        parameters.append(f"{name}: {computed or codes}[{axis.upper()}, K]")
        terms.append(f"{name}[{axis}, k].to({codes})")
        if scales:
            arguments[f"s{name}"] = factors
            parameters.append(f"s{name}: {scales}[{axis.upper()}, cdiv(K, {block})]")
            terms[-1] = f"scaled({terms[-1]}, s{name}[{axis}, k // {block}])"
    source = f"""
    def f[M, N, K]({", ".join(parameters)}, c: out[f32[M, N]]):
        for m, n in parallel(tiles(M, {tile[0]}), tiles(N, {tile[1]})):
            acc = zeros([m, n])
            for k in tiles(K, {tile[2]}):
                acc += {terms[0]} @ {terms[1]}.T
            c[m, n] = acc
    """
    same(run(source, **arguments)["c"], values[0] @ values[1].T, source)
    chosen = re.findall(r'warp\.dot "(\S+)"', compiled(source, "warp", TARGET))
    assert {name.split(".")[-1] for name in chosen} == {kind}, chosen


MXFP8, MXFP4, NVFP4 = ("e4m3", "e8m0", 32), ("e2m1", "e8m0", 32), ("e2m1", "e4m3", 16)


def test_mxfp8():
    check("mxfp8", (128, 128, 128), MXFP8, ("e5m2", "e8m0", 32))


def test_mxfp4():
    check("mxfp4", (128, 40, 192), MXFP4, MXFP4)


def test_nvfp4_with_scales_of_both_signs():
    check("nvfp4", (128, 64, 128), NVFP4, NVFP4)


def test_fp8_without_scales_by_fp4():
    check("mxfp8", (16, 128, 64), ("e4m3", None, 32), MXFP4)


def test_computed_codes_with_longer_blocks():
    check("mxfp4", (128, 32, 128), ("e2m1", "e8m0", 64), ("e2m1", "e8m0", 128), computed="bf16")


def test_what_no_instruction_takes_is_decoded():
    check("bf16", (64, 32, 64), NVFP4, MXFP4, (72, 40, 96))


run_tests(globals())
