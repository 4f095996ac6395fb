"""Triton kernels for the small steps of a model. The sizes must be multiples of the tiles."""

import triton
import triton.language as tl


@triton.jit
def triangular_inverse(a: tl.tensor, inverse: tl.tensor, B: tl.constexpr) -> None:
    rows, columns = tl.arange(0, 16)[:, None], tl.arange(0, 16)[None, :]
    place = tl.program_id(0) * 256 + rows * 16 + columns
    x = -tl.where(rows > columns, tl.load(a + place), 0.0)
    for i in range(1, 16):
        row = tl.sum(tl.where(rows == i, x, 0.0), 0)
        row += tl.sum(row[:, None] * x, 0)
        x = tl.where(rows == i, row[None, :], x)
    tl.store(inverse + place, x + (rows == columns))


@triton.jit
def selective_scan(
    x: tl.tensor,
    dt: tl.tensor,
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    y: tl.tensor,
    B: tl.constexpr,
    L: tl.constexpr,
    C: tl.constexpr,
    BC: tl.constexpr,
) -> None:
    d, n = tl.program_id(0) * BC + tl.arange(0, BC), tl.arange(0, 16)[None, :]
    rates, state = tl.load(a + d[:, None] * 16 + n), tl.zeros((BC, 16), tl.float32)
    for t in range(L):
        token = tl.program_id(1) * L + t
        step = tl.load(dt + token * C + d).to(tl.float32)
        added = (step * tl.load(x + token * C + d))[:, None] * tl.load(b + token * 16 + n)
        state = state * tl.exp(step[:, None] * rates) + added
        tl.store(y + token * C + d, tl.sum(state * tl.load(c + token * 16 + n), 1))


@triton.jit
def dequantize_nf4(
    packed: tl.tensor,
    table: tl.tensor,
    scales: tl.tensor,
    w: tl.tensor,
    N: tl.constexpr,
    BN: tl.constexpr,
) -> None:
    n = tl.program_id(0) * BN + tl.arange(0, BN)
    codes, scale = tl.load(packed + n).to(tl.int32), tl.load(scales + n // 32)
    high, low = tl.load(table + (codes >> 4)) * scale, tl.load(table + (codes & 15)) * scale
    tl.store(w + tl.program_id(0) * 2 * BN + tl.arange(0, 2 * BN), tl.interleave(high, low))


@triton.jit
def norm_rotary(
    x: tl.tensor,
    gain: tl.tensor,
    angles: tl.tensor,
    y: tl.tensor,
    M: tl.constexpr,
    H: tl.constexpr,
    BH: tl.constexpr,
) -> None:
    m, d = tl.program_id(1), tl.arange(0, 128)[None, :]
    place = (m * H + tl.program_id(0) * BH + tl.arange(0, BH)[:, None]) * 128 + d
    heads = tl.load(x + place).to(tl.float32)
    heads *= tl.rsqrt(tl.sum(heads * heads, 1) / 128 + 1e-6)[:, None] * tl.load(gain + d)
    even, odd = tl.split(tl.reshape(heads, (BH, 64, 2)))
    angle = tl.load(angles + m * 64 + tl.arange(0, 64)[None, :])
    c, s = tl.cos(angle), tl.sin(angle)
    tl.store(y + place, tl.interleave(even * c - odd * s, odd * c + even * s))


@triton.jit
def greedy_tokens(
    logits: tl.tensor,
    counts: tl.tensor,
    penalty: tl.tensor,
    tokens: tl.tensor,
    M: tl.constexpr,
    V: tl.constexpr,
    BV: tl.constexpr,
) -> None:
    m, best, found = tl.program_id(0), -float("inf"), 0
    for start in range(0, V, BV):
        place = m * V + start + tl.arange(0, BV)
        scores = tl.load(logits + place).to(tl.float32) - penalty * tl.load(counts + place)
        top, position = tl.max(scores, 0, return_indices=True)
        found = tl.where(top > best, start + position, found)
        best = tl.maximum(best, top)
    tl.store(tokens + m, found)
