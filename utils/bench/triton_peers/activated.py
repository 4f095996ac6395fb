"""Triton kernels with work before or after a matmul. The tiles must divide the sizes."""

import triton
import triton.language as tl

from triton_peers.matmul import place


@triton.jit
def dequantize_matmul(
    x: tl.tensor_descriptor,
    w: tl.tensor_descriptor,
    y: tl.tensor_descriptor,
    scales: tl.tensor,
    M: tl.constexpr,
    N: tl.constexpr,
    K: tl.constexpr,
    BM: tl.constexpr,
) -> None:
    """Computes the transpose, so that the weights stay in registers."""
    row, column = place(tl.program_id(0), M // BM, N // 128)
    acc = tl.zeros((128, BM), tl.float32)
    for k in range(0, K, 64):
        acc = tl.dot(w.load([column * 128, k]).to(tl.bfloat16), x.load([row * BM, k]).T, acc)
    acc *= tl.load(scales + column * 128 + tl.arange(0, 128))[:, None]
    y.store([row * BM, column * 128], acc.to(tl.bfloat16).T)


@triton.jit
def cross_attention(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    o: tl.tensor,
    scale: tl.tensor,
    S: tl.constexpr,
    D: tl.constexpr,
    PROMPT: tl.constexpr,
    BM: tl.constexpr,
) -> None:
    h, n, d = tl.program_id(1), tl.arange(0, 128), tl.arange(0, D)[None, :]
    own = (h * S + tl.program_id(0) * BM + tl.arange(0, BM)[:, None]) * D + d
    places, exists = (h * PROMPT + n[:, None]) * D + d, n[:, None] < PROMPT
    scores = tl.dot(tl.load(q + own), tl.load(k + places, exists, 0.0).T) * scale
    scores = tl.where(n[None, :] < PROMPT, scores, float("-inf"))
    weights = tl.exp(scores - tl.max(scores, 1)[:, None])
    result = tl.dot(weights.to(tl.bfloat16), tl.load(v + places, exists, 0.0))
    tl.store(o + own, result / tl.sum(weights, 1)[:, None])


@triton.jit
def swiglu_backward(
    dy: tl.tensor_descriptor,
    w: tl.tensor_descriptor,
    gate: tl.tensor,
    up: tl.tensor,
    dgate: tl.tensor,
    dup: tl.tensor,
    M: tl.constexpr,
    N: tl.constexpr,
    K: tl.constexpr,
    BN: tl.constexpr,
) -> None:
    row, column = place(tl.program_id(0), M // 128, N // BN)
    acc = tl.zeros((128, BN), tl.float32)
    for k in range(0, K, 64):
        acc = tl.dot(dy.load([row * 128, k]), w.load([k, column * BN]), acc)
    places = (row * 128 + tl.arange(0, 128)[:, None]) * N + column * BN + tl.arange(0, BN)[None, :]
    z = tl.load(gate + places).to(tl.float32)
    share = tl.sigmoid(z)
    tl.store(dup + places, acc * z * share)
    tl.store(dgate + places, acc * tl.load(up + places) * share * (1 + z * (1 - share)))


@triton.jit
def silu_attention(
    q: tl.tensor_descriptor,
    k: tl.tensor_descriptor,
    v: tl.tensor_descriptor,
    o: tl.tensor_descriptor,
    starts: tl.tensor,
    scale: tl.tensor,
    D: tl.constexpr,
    BM: tl.constexpr,
) -> None:
    """A row holds all heads. The longest rows of a history go first."""
    first, column = tl.load(starts + tl.program_id(2)), tl.program_id(1) * D
    m = tl.load(starts + tl.program_id(2) + 1) - (tl.program_id(0) + 1) * BM
    if m >= first:
        queries, acc = q.load([m, column]), tl.zeros((BM, D), tl.float32)
        ahead = tl.arange(0, 64)[None, :] - tl.arange(0, BM)[:, None]
        for n in range(first, m + BM, 64):
            scores = tl.dot(queries, k.load([n, column]).T) * scale
            weights = tl.where(ahead <= m - n, scores * tl.sigmoid(scores), 0.0)
            acc = tl.dot(weights.to(tl.bfloat16), v.load([n, column]), acc)
        o.store([m, column], acc.to(tl.bfloat16))


@triton.jit
def rotate_quantize(
    x: tl.tensor,
    rotation: tl.tensor,
    y: tl.tensor,
    scales: tl.tensor,
    D: tl.constexpr,
    BM: tl.constexpr,
) -> None:
    m, d = tl.program_id(0) * BM + tl.arange(0, BM), tl.arange(0, D)
    places = m[:, None] * D + d[None, :]
    rotated = tl.dot(tl.load(x + places), tl.load(rotation + d[:, None] * D + d[None, :]))
    scale = tl.max(tl.abs(rotated), 1) / 448
    tl.store(y + places, (rotated / scale[:, None]).to(tl.float8e4nv))
    tl.store(scales + m, scale)
