"""Triton kernels of matmuls along a sequence. The tiles must divide the sizes."""

import triton
import triton.language as tl

from triton_peers.matmul import place


@triton.jit
def tf32_matmul(
    a: tl.tensor, b: tl.tensor, c: tl.tensor, N: tl.constexpr, BN: tl.constexpr
) -> None:
    row, column = place(tl.program_id(0), N // 128, N // BN)
    m, n = row * 128 + tl.arange(0, 128)[:, None], column * BN + tl.arange(0, BN)[None, :]
    acc = tl.zeros((128, BN), tl.float32)
    for start in range(0, N, 32):
        k = start + tl.arange(0, 32)
        acc = tl.dot(tl.load(a + m * N + k[None, :]), tl.load(b + k[:, None] * N + n), acc)
    tl.store(c + m * N + n, acc)


@triton.jit
def sink_attention(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    sinks: tl.tensor,
    o: tl.tensor,
    scale: tl.tensor,
    H: tl.constexpr,
    GROUP: tl.constexpr,
    D: tl.constexpr,
    WINDOW: tl.constexpr,
    BN: tl.constexpr,
) -> None:
    h, first, d = tl.program_id(0), tl.program_id(1) * 64, tl.arange(0, D)[None, :]
    m = first + tl.arange(0, 64)[:, None]
    queries = tl.load(q + (m * H + h) * D + d)
    top = tl.zeros((64,), tl.float32) + tl.load(sinks + h)
    total = tl.full((64,), 1.0, tl.float32)
    acc = tl.zeros((64, D), tl.float32)
    for start in range(tl.maximum(first - WINDOW, 0), first + 64, BN):
        n = start + tl.arange(0, BN)
        places, behind = (n[:, None] * (H // GROUP) + h // GROUP) * D + d, m - n[None, :]
        scores = tl.dot(queries, tl.load(k + places).T) * scale
        scores = tl.where((behind >= 0) & (behind < WINDOW), scores, float("-inf"))
        new_top = tl.maximum(top, tl.max(scores, 1))
        weights, fade = tl.exp(scores - new_top[:, None]), tl.exp(top - new_top)
        total = total * fade + tl.sum(weights, 1)
        acc = tl.dot(weights.to(tl.bfloat16), tl.load(v + places), acc * fade[:, None])
        top = new_top
    tl.store(o + (m * H + h) * D + d, acc / total[:, None])


@triton.jit
def chunk_output(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    decay: tl.tensor,
    states: tl.tensor,
    o: tl.tensor,
    CHUNK: tl.constexpr,
    D: tl.constexpr,
) -> None:
    c, t, d = tl.program_id(0), tl.arange(0, CHUNK), tl.arange(0, D)
    places = (c * CHUNK + t[:, None]) * D + d[None, :]
    queries, g = tl.load(q + places), tl.load(decay + c * CHUNK + t)
    scores = tl.dot(queries, tl.load(k + places).T) * tl.exp(g[:, None] - g[None, :])
    scores = tl.where(t[:, None] >= t[None, :], scores, 0.0)
    state = tl.load(states + (c * D + d[:, None]) * D + d[None, :])
    earlier = tl.dot(queries, state) * tl.exp(g)[:, None]
    tl.store(o + places, tl.dot(scores.to(tl.bfloat16), tl.load(v + places), earlier))


@triton.jit
def norm_linear(
    x: tl.tensor_descriptor,
    w: tl.tensor_descriptor,
    y: tl.tensor_descriptor,
    gain: tl.tensor,
    M: tl.constexpr,
    N: tl.constexpr,
    K: tl.constexpr,
    BN: tl.constexpr,
) -> None:
    row, column = place(tl.program_id(0), M // 128, N // BN)
    acc, squares = tl.zeros((128, BN), tl.float32), tl.zeros((128,), tl.float32)
    for k in range(0, K, 64):
        rows = x.load([row * 128, k]).to(tl.float32)
        squares += tl.sum(rows * rows, 1)
        rows *= tl.load(gain + k + tl.arange(0, 64))[None, :]
        acc = tl.dot(rows.to(tl.bfloat16), w.load([column * BN, k]).T, acc)
    y.store([row * 128, column * BN], (acc * tl.rsqrt(squares / K + 1e-6)[:, None]).to(tl.bfloat16))


@triton.jit
def dilated_conv1d(
    x: tl.tensor,
    w: tl.tensor,
    bias: tl.tensor,
    y: tl.tensor,
    L: tl.constexpr,
    C: tl.constexpr,
    TAPS: tl.constexpr,
    DILATION: tl.constexpr,
    BN: tl.constexpr,
) -> None:
    """The input and the output both have C channels."""
    n = tl.program_id(0) * BN + tl.arange(0, BN)[None, :]
    t, first = tl.program_id(1) * 128 + tl.arange(0, 128)[:, None], tl.program_id(2) * L
    acc = tl.zeros((128, BN), tl.float32)
    for step in range(TAPS * C // 64):
        tap, c = step // (C // 64), step % (C // 64) * 64 + tl.arange(0, 64)
        source = t + (tap - TAPS // 2) * DILATION
        rows = tl.load(x + (first + source) * C + c[None, :], (source >= 0) & (source < L), 0.0)
        acc = tl.dot(rows, tl.load(w + (tap * C + c[:, None]) * C + n), acc)
    z = acc + tl.load(bias + n)
    tl.store(y + (first + t) * C + n, tl.where(z > 0, z, 0.1 * z))
