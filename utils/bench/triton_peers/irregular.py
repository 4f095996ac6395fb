"""Triton kernels with small, nested or indirect accesses."""

import triton
import triton.language as tl


@triton.jit
def channel_moments(
    x: tl.tensor,
    moments: tl.tensor,
    B: tl.constexpr,
    C: tl.constexpr,
    P: tl.constexpr,
    BB: tl.constexpr,
) -> None:
    c = tl.program_id(0)
    total, squares = tl.zeros((BB, 256), tl.float32), tl.zeros((BB, 256), tl.float32)
    for first in range(0, B, BB):
        for start in range(0, P, 256):
            b, p = first + tl.arange(0, BB)[:, None], start + tl.arange(0, 256)[None, :]
            values = tl.load(x + (b * C + c) * P + p, p < P, 0.0).to(tl.float32)
            total += values
            squares += values * values
    mean = tl.sum(total) / (B * P)
    tl.store(moments + c, mean)
    tl.store(moments + C + c, tl.sum(squares) / (B * P) - mean * mean)


@triton.jit
def cache_append(
    kv: tl.tensor,
    slots: tl.tensor,
    cache: tl.tensor,
    scale: tl.tensor,
    ROWS: tl.constexpr,
    PAGE: tl.constexpr,
    D: tl.constexpr,
) -> None:
    """A token has ROWS heads of keys and values together."""
    rows, d = tl.arange(0, ROWS)[:, None], tl.arange(0, D)[None, :]
    slot = tl.load(slots + tl.program_id(0))
    values = tl.load(kv + (tl.program_id(0) * ROWS + rows) * D + d).to(tl.float32) * scale
    places = ((slot // PAGE * ROWS + rows) * PAGE + slot % PAGE) * D + d
    tl.store(cache + places, values.to(tl.float8e4nv))


@triton.jit
def sinkhorn(
    logits: tl.tensor, mixes: tl.tensor, N: tl.constexpr, ROUNDS: tl.constexpr, BM: tl.constexpr
) -> None:
    m, n = tl.program_id(0) * BM + tl.arange(0, BM), tl.arange(0, N)
    places = (m[:, None, None] * N + n[None, :, None]) * N + n[None, None, :]
    mix = tl.exp(tl.load(logits + places))
    for _ in range(ROUNDS):
        mix /= tl.sum(mix, 2)[:, :, None]
        mix /= tl.sum(mix, 1)[:, None, :]
    tl.store(mixes + places, mix)


@triton.jit
def sparse_gemv(
    values: tl.tensor,
    columns: tl.tensor,
    starts: tl.tensor,
    x: tl.tensor,
    y: tl.tensor,
    BI: tl.constexpr,
) -> None:
    m, total = tl.program_id(0), tl.zeros((BI,), tl.float32)
    stop = tl.load(starts + m + 1)
    for start in range(tl.load(starts + m), stop, BI):
        i = start + tl.arange(0, BI)
        column = tl.load(columns + i, i < stop, 0)
        total += tl.load(values + i, i < stop, 0.0) * tl.load(x + column)
    tl.store(y + m, tl.sum(total))


@triton.jit
def token_bitmask(
    logits: tl.tensor, allowed: tl.tensor, masked: tl.tensor, BV: tl.constexpr
) -> None:
    """The rows are taken as one, since their length is a multiple of 32."""
    v = tl.program_id(0) * BV + tl.arange(0, BV)
    bits = tl.load(allowed + v // 32) >> v % 32 & 1
    tl.store(masked + v, tl.where(bits != 0, tl.load(logits + v).to(tl.float32), -1e4))
