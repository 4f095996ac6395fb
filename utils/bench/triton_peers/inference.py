"""Triton kernels of a model's matmuls at inference. The tiles must divide the sizes."""

import triton
import triton.language as tl

from triton_peers.matmul import place


@triton.jit
def int8_matmul(
    a: tl.tensor_descriptor,
    b: tl.tensor_descriptor,
    c: tl.tensor_descriptor,
    a_scales: tl.tensor,
    b_scales: tl.tensor,
    M: tl.constexpr,
    N: tl.constexpr,
    K: tl.constexpr,
    BN: tl.constexpr,
) -> None:
    row, column = place(tl.program_id(0), M // 128, N // BN)
    acc = tl.zeros((128, BN), tl.int32)
    for k in range(0, K, 128):
        left, right = a.load([row * 128, k]), b.load([column * BN, k])
        acc = tl.dot(left, right.T, acc, out_dtype=tl.int32)
    result = acc * tl.load(a_scales + row * 128 + tl.arange(0, 128))[:, None]
    result *= tl.load(b_scales + column * BN + tl.arange(0, BN))[None, :]
    c.store([row * 128, column * BN], result.to(tl.bfloat16))


@triton.jit
def expert_matmul(
    x: tl.tensor,
    w: tl.tensor,
    order: tl.tensor,
    experts: tl.tensor,
    gates: tl.tensor,
    y: tl.tensor,
    M: tl.constexpr,
    N: tl.constexpr,
    K: tl.constexpr,
    BLOCKS: tl.constexpr,
    BN: tl.constexpr,
) -> None:
    block, column = place(tl.program_id(0), BLOCKS, N // BN)
    rows = tl.load(order + block * 64 + tl.arange(0, 64))[:, None]
    n, k = column * BN + tl.arange(0, BN)[None, :], tl.arange(0, 64)
    x += rows * K + k[None, :]
    w += tl.load(experts + block).to(tl.int64) * N * K + n * K + k[:, None]
    acc = tl.zeros((64, BN), tl.float32)
    for start in range(0, K, 64):
        acc = tl.dot(tl.load(x + start, rows < M, 0.0), tl.load(w + start), acc)
    tl.store(y + rows * N + n, acc * tl.load(gates + rows, rows < M), rows < M)


@triton.jit
def fp8_decode(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    lengths: tl.tensor,
    o: tl.tensor,
    scale: tl.tensor,
    G: tl.constexpr,
    GROUP: tl.constexpr,
    L: tl.constexpr,
    D: tl.constexpr,
    BN: tl.constexpr,
) -> None:
    head, d = tl.program_id(0), tl.arange(0, D)[None, :]
    own = (head * GROUP + tl.arange(0, GROUP)[:, None]) * D + d
    queries, length = tl.load(q + own), tl.load(lengths + head // G)
    top = tl.full((GROUP,), float("-inf"), tl.float32)
    total = tl.zeros((GROUP,), tl.float32)
    acc = tl.zeros((GROUP, D), tl.float32)
    for start in range(0, length, BN):
        n = start + tl.arange(0, BN)
        places, exists = (head * L + n[:, None]) * D + d, n[:, None] < length
        scores = tl.dot(queries, tl.load(k + places, exists, 0.0).to(tl.bfloat16).T) * scale
        scores = tl.where(n[None, :] < length, scores, float("-inf"))
        new_top = tl.maximum(top, tl.max(scores, 1))
        weights, fade = tl.exp(scores - new_top[:, None]), tl.exp(top - new_top)
        total = total * fade + tl.sum(weights, 1)
        values = tl.load(v + places, exists, 0.0).to(tl.bfloat16)
        acc = tl.dot(weights.to(tl.bfloat16), values, acc * fade[:, None])
        top = new_top
    tl.store(o + own, acc / total[:, None])


@triton.jit
def window_attention(
    qkv: tl.tensor,
    bias: tl.tensor,
    o: tl.tensor,
    scale: tl.tensor,
    H: tl.constexpr,
    S: tl.constexpr,
    D: tl.constexpr,
) -> None:
    h, s, d = tl.program_id(0) % H, tl.arange(0, S), tl.arange(0, D)[None, :]
    tokens = tl.program_id(0) // H * S + s[:, None]
    qkv += (tokens * 3 * H + h) * D + d
    queries, keys, values = tl.load(qkv), tl.load(qkv + H * D), tl.load(qkv + 2 * H * D)
    scores = tl.dot(queries, keys.T) * scale + tl.load(bias + (h * S + s[:, None]) * S + s[None, :])
    weights = tl.exp(scores - tl.max(scores, 1)[:, None])
    weights /= tl.sum(weights, 1)[:, None]
    tl.store(o + (tokens * H + h) * D + d, tl.dot(weights.to(tl.bfloat16), values))


@triton.jit
def indexer(
    q: tl.tensor_descriptor,
    k: tl.tensor_descriptor,
    weights: tl.tensor,
    scores: tl.tensor,
    M: tl.constexpr,
    N: tl.constexpr,
    H: tl.constexpr,
    D: tl.constexpr,
    BM: tl.constexpr,
) -> None:
    """A row of `q` holds all heads."""
    row, column = tl.program_id(1) * BM, tl.program_id(0) * 128
    m, keys = row + tl.arange(0, BM), k.load([column, 0])
    acc = tl.zeros((BM, 128), tl.float32)
    for h in range(H):
        products = tl.dot(q.load([row, h * D]), keys.T)
        acc += tl.maximum(products, 0.0) * tl.load(weights + h * M + m)[:, None]
    tl.store(scores + m[:, None] * N + column + tl.arange(0, 128)[None, :], acc)
