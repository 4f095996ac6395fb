"""Triton kernels that read images. The sizes must be multiples of the tiles."""

import triton
import triton.language as tl


@triton.jit
def channel_softmax(
    x: tl.tensor, y: tl.tensor, B: tl.constexpr, P: tl.constexpr, BP: tl.constexpr
) -> None:
    c = tl.arange(0, 32)[:, None]
    place = (tl.program_id(1) * 21 + c) * P + tl.program_id(0) * BP + tl.arange(0, BP)[None, :]
    logits = tl.load(x + place, c < 21, -float("inf")).to(tl.float32)
    weights = tl.exp(logits - tl.max(logits, 0)[None, :])
    tl.store(y + place, weights / tl.sum(weights, 0)[None, :], c < 21)


@triton.jit
def grid_sample(
    x: tl.tensor,
    points: tl.tensor,
    y: tl.tensor,
    B: tl.constexpr,
    S: tl.constexpr,
    P: tl.constexpr,
    BP: tl.constexpr,
) -> None:
    b, c = tl.program_id(1), tl.arange(0, 64)[None, :]
    p = b * P + tl.program_id(0) * BP + tl.arange(0, BP)[:, None]
    u, v = tl.load(points + 2 * p), tl.load(points + 2 * p + 1)
    acc = tl.zeros((BP, 64), tl.float32)
    for corner in tl.static_range(4):
        i, j = tl.floor(u).to(tl.int32) + corner // 2, tl.floor(v).to(tl.int32) + corner % 2
        inside = (i >= 0) & (i < S) & (j >= 0) & (j < S)
        weight = (1 - tl.abs(u - i)) * (1 - tl.abs(v - j))
        acc += weight * tl.load(x + ((b * S + i) * S + j) * 64 + c, inside, 0.0)
    tl.store(y + p * 64 + c, acc)


@triton.jit
def pixel_shuffle(
    x: tl.tensor,
    y: tl.tensor,
    C: tl.constexpr,
    H: tl.constexpr,
    W: tl.constexpr,
    BH: tl.constexpr,
    BW: tl.constexpr,
) -> None:
    w = tl.program_id(0) * BW + tl.arange(0, BW)[None, :]
    h, c = tl.program_id(1) * BH + tl.arange(0, BH)[:, None], tl.program_id(2)
    pixels = tl.load(x + ((4 * c + h % 2 * 2 + w % 2) * H + h // 2) * W + w // 2)
    tl.store(y + (c * 2 * H + h) * 2 * W + w, pixels)


@triton.jit
def blur(
    x: tl.tensor,
    w: tl.tensor,
    y: tl.tensor,
    M: tl.constexpr,
    N: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
) -> None:
    m = tl.program_id(1) * BM + tl.arange(0, BM)[:, None]
    n = tl.program_id(0) * BN + tl.arange(0, BN)[None, :]
    acc = tl.zeros((BM, BN), tl.float32)
    for i in range(5):
        for j in range(5):
            rows, columns = m + i - 2, n + j - 2
            inside = (rows >= 0) & (rows < M) & (columns >= 0) & (columns < N)
            acc += tl.load(x + rows * N + columns, inside, 0.0) * tl.load(w + i * 5 + j)
    tl.store(y + m * N + n, acc)


@triton.jit
def segment_mean(
    x: tl.tensor,
    starts: tl.tensor,
    y: tl.tensor,
    B: tl.constexpr,
    M: tl.constexpr,
    D: tl.constexpr,
    BM: tl.constexpr,
    BD: tl.constexpr,
) -> None:
    b, d = tl.program_id(1), tl.program_id(0) * BD + tl.arange(0, BD)
    first, stop = tl.load(starts + b), tl.load(starts + b + 1)
    total = tl.zeros((BM, BD), tl.float32)
    for start in range(first, stop, BM):
        m = start + tl.arange(0, BM)[:, None]
        total += tl.load(x + m * D + d[None, :], m < stop, 0.0)
    tl.store(y + b * D + d, tl.sum(total, 0) / (stop - first))
