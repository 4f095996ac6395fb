"""Triton kernels that walk or gather rows. The tiles must divide the sizes."""

import triton
import triton.language as tl


@triton.jit
def add_layernorm(
    x: tl.tensor,
    residual: tl.tensor,
    weight: tl.tensor,
    bias: tl.tensor,
    y: tl.tensor,
    N: tl.constexpr,
    PADDED: tl.constexpr,
) -> None:
    n = tl.arange(0, PADDED)
    places, exists = tl.program_id(0) * N + n, n < N
    h = tl.load(x + places, exists, 0.0).to(tl.float32) + tl.load(residual + places, exists, 0.0)
    tl.store(residual + places, h, exists)
    centered = tl.where(exists, h - tl.sum(h) / N, 0.0)
    normal = centered * tl.rsqrt(tl.sum(centered * centered) / N + 1e-5)
    tl.store(y + places, normal * tl.load(weight + n, exists) + tl.load(bias + n, exists), exists)


@triton.jit
def combine_experts(
    x: tl.tensor,
    rows: tl.tensor,
    gates: tl.tensor,
    y: tl.tensor,
    N: tl.constexpr,
    CHOSEN: tl.constexpr,
    BN: tl.constexpr,
) -> None:
    m = tl.program_id(0) // (N // BN)
    n = tl.program_id(0) % (N // BN) * BN + tl.arange(0, BN)
    acc = tl.zeros((BN,), tl.float32)
    for i in range(CHOSEN):
        row = tl.load(rows + m * CHOSEN + i)
        acc += tl.load(gates + m * CHOSEN + i) * tl.load(x + row * N + n)
    tl.store(y + m * N + n, acc)


@triton.jit
def depthwise_conv(
    x: tl.tensor,
    w: tl.tensor,
    y: tl.tensor,
    H: tl.constexpr,
    W: tl.constexpr,
    C: tl.constexpr,
    SIDE: tl.constexpr,
    BW: tl.constexpr,
) -> None:
    line, h = tl.program_id(2), tl.program_id(2) % H
    u = tl.program_id(1) * BW + tl.arange(0, BW)[:, None]
    c = tl.program_id(0) * 64 + tl.arange(0, 64)[None, :]
    acc = tl.zeros((BW, 64), tl.float32)
    for i in range(SIDE):
        for j in range(SIDE):
            down, across = i - SIDE // 2, u + j - SIDE // 2
            inside = (h + down >= 0) & (h + down < H) & (across >= 0) & (across < W)
            pixels = tl.load(x + ((line + down) * W + across) * C + c, inside, 0.0)
            acc += pixels.to(tl.float32) * tl.load(w + (i * SIDE + j) * C + c)
    tl.store(y + (line * W + u) * C + c, acc)


@triton.jit
def kl_divergence(
    teacher: tl.tensor, student: tl.tensor, loss: tl.tensor, V: tl.constexpr, BV: tl.constexpr
) -> None:
    p_top, q_top, p_total, q_total, cross = float("-inf"), float("-inf"), 0.0, 0.0, 0.0
    for start in tl.range(0, V, BV, num_stages=3):
        places = tl.program_id(0) * V + start + tl.arange(0, BV)
        p, q = tl.load(teacher + places).to(tl.float32), tl.load(student + places).to(tl.float32)
        p_new, q_new = tl.maximum(p_top, tl.max(p)), tl.maximum(q_top, tl.max(q))
        weights, fade = tl.exp(p - p_new), tl.exp(p_top - p_new)
        p_total = p_total * fade + tl.sum(weights)
        cross = cross * fade + tl.sum(weights * (p - q))
        q_total = q_total * tl.exp(q_top - q_new) + tl.sum(tl.exp(q - q_new))
        p_top, q_top = p_new, q_new
    result = cross / p_total - p_top - tl.log(p_total) + q_top + tl.log(q_total)
    tl.store(loss + tl.program_id(0), result)


@triton.jit
def embedding_backward(
    grads: tl.tensor, ids: tl.tensor, table: tl.tensor, N: tl.constexpr, BM: tl.constexpr
) -> None:
    m = tl.program_id(1) * BM + tl.arange(0, BM)[:, None]
    n = tl.program_id(0) * 256 + tl.arange(0, 256)[None, :]
    values = tl.load(grads + m * N + n).to(tl.float32)
    tl.atomic_add(table + tl.load(ids + m) * N + n, values, sem="relaxed")
