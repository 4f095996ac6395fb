"""The descriptors in Kiln's PTX are those that CUTLASS builds for the same matmul."""

# RUN: %python %s

import json
import re
from pathlib import Path

from blackwell import compiled, matmul

LAYOUTS = Path(__file__).parents[2] / "Simulator/Inputs/cutlass-layouts.jsonl"
CASES = [json.loads(line) for line in LAYOUTS.read_text().splitlines()]


def check(source, instruction, types, first_bit=32):
    """Matches the last stored case of this kind. From bit 32 on, a matrix descriptor has the stride
    between groups of rows, and from bit 46 on only the version and the swizzle."""
    *_, case = (
        each
        for each in CASES
        if each["instruction"] == f"tcgen05.mma.{instruction}" and each["types"] == types
    )
    ptx = compiled(source, "ptx")
    assert set(re.findall(r"tcgen05\.mma\S+", ptx)) == {case["instruction"]}
    constants = {int(number) % 2**64 for number in re.findall(r", (-?\d+);", ptx)}
    assert set(case["descriptors"]) <= constants, (types, case["descriptors"])
    for name in "ab":
        theirs = case[f"{name}_descriptors"][0]
        assert theirs >> first_bit in {each >> first_bit for each in constants}, (types, name)


def scaled(left, right, scales, block, depth):
    return f"""
    def f(a: {left}[128, 1024], sa: {scales}[128, {1024 // block}], b: {right}[128, 1024],
          sb: {scales}[128, {1024 // block}], c: out[f32[128, 128]]):
        for _ in parallel(1):
            acc = zeros([128, 128])
            for k in tiles(1024, {depth}):
                acc += scaled(a[:, k], sa[:, k // {block}]) @ scaled(b[:, k], sb[:, k // {block}]).T
            c[:, :] = acc
    """


check(matmul((128, 256, 64)), "cta_group::2.kind::f16", "bf16 bf16 f32")
transposed = "a[k, m].T", "b[k, n]", "f16", ("K, M", "K, N"), "f32", ", cluster=(2, 1)"
# CUTLASS puts the atoms of such operands in another order, and so has other strides.
check(matmul((128, 96, 64), *transposed), "cta_group::2.kind::f16", "f16 f16 f32", first_bit=46)
for kind, types, *rest in (
    ("mxf8f6f4.block_scale.block32", "e4m3 e5m2 f32 ue8m0", "e8m0", 32, 128),
    ("mxf4.block_scale.block32", "e2m1 e2m1 f32 ue8m0", "e8m0", 32, 256),
    ("mxf4nvf4.block_scale.block16", "-e2m1 e2m1 f32 ue4m3", "e4m3", 16, 256),
):
    check(scaled(*types.lstrip("-").split()[:2], *rest), f"cta_group::1.kind::{kind}", types)
