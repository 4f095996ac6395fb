"""Triton kernels whose matmuls pair up rows. The sizes must be multiples of the tiles."""

import triton
import triton.language as tl

from triton_peers.softmaxes import absorb


@triton.jit
def decayed_gram(
    k: tl.tensor, beta: tl.tensor, decay: tl.tensor, a: tl.tensor, L: tl.constexpr, H: tl.constexpr
) -> None:
    t, h = tl.arange(0, 64), tl.program_id(0)
    rows = (tl.program_id(1) * 64 + t) * H + h
    keys, logs = (
        tl.load(k + rows[:, None] * 128 + tl.arange(0, 128)[None, :]),
        tl.load(decay + rows),
    )
    gram = tl.dot(keys, keys.T) * tl.exp(logs[:, None] - logs[None, :])
    gram = tl.where(t[:, None] > t[None, :], gram * tl.load(beta + rows)[:, None], 0.0)
    tl.store(a + rows[:, None] * 64 + t[None, :], gram)


@triton.jit
def latent_prefill(
    q: tl.tensor,
    k: tl.tensor,
    rotary: tl.tensor,
    v: tl.tensor,
    o: tl.tensor,
    H: tl.constexpr,
    S: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
) -> None:
    first, h = (tl.num_programs(1) - 1 - tl.program_id(1)) * BM, tl.program_id(0)
    m, d, r = first + tl.arange(0, BM), tl.arange(0, 128)[None, :], tl.arange(0, 64)[None, :]
    row = m[:, None] * H + h
    plain, rotated = tl.load(q + row * 192 + d), tl.load(q + row * 192 + 128 + r)
    top, total = tl.full((BM,), -1e30, tl.float32), tl.zeros((BM,), tl.float32)
    acc = tl.zeros((BM, 128), tl.float32)
    for start in range(0, first + BM, BN):
        n = start + tl.arange(0, BN)
        place = (n[:, None] * H + h) * 128 + d
        scores = tl.dot(plain, tl.load(k + place).T)
        scores = tl.dot(rotated, tl.load(rotary + n[:, None] * 64 + r).T, scores)
        scores = tl.where(m[:, None] >= n[None, :], scores * 0.10411754, -1e30)
        top, total, acc = absorb(top, total, acc, scores, tl.load(v + place))
    tl.store(o + row * 128 + d, acc / total[:, None])


@triton.jit
def token_decode(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    table: tl.tensor,
    o: tl.tensor,
    B: tl.constexpr,
    G: tl.constexpr,
    S: tl.constexpr,
    SLOTS: tl.constexpr,
    BN: tl.constexpr,
) -> None:
    g, b = tl.program_id(0), tl.program_id(1)
    h, d = tl.arange(0, 16)[:, None], tl.arange(0, 128)[None, :]
    own = ((b * G + g) * 8 + h) * 128 + d
    queries = tl.load(q + own, h < 8, 0.0)
    top, total = tl.full((16,), -1e30, tl.float32), tl.zeros((16,), tl.float32)
    acc = tl.zeros((16, 128), tl.float32)
    for start in range(0, S, BN):
        place = (tl.load(table + b * S + start + tl.arange(0, BN))[:, None] * G + g) * 128 + d
        scores = tl.dot(queries, tl.load(k + place).T) * 0.12751743
        top, total, acc = absorb(top, total, acc, scores, tl.load(v + place))
    tl.store(o + own, acc / total[:, None], h < 8)


@triton.jit
def block_rows_matmul(
    blocks: tl.tensor,
    starts: tl.tensor,
    columns: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    R: tl.constexpr,
    BLOCKS: tl.constexpr,
    K: tl.constexpr,
    N: tl.constexpr,
    BN: tl.constexpr,
) -> None:
    r, n = tl.program_id(1), tl.program_id(0) * BN + tl.arange(0, BN)[None, :]
    side = tl.arange(0, 64)
    acc = tl.zeros((64, BN), tl.float32)
    for i in range(tl.load(starts + r), tl.load(starts + r + 1)):
        block = tl.load(blocks + i * 4096 + side[:, None] * 64 + side[None, :])
        acc = tl.dot(block, tl.load(b + (tl.load(columns + i) * 64 + side[:, None]) * N + n), acc)
    tl.store(c + (r * 64 + side[:, None]) * N + n, acc)


@triton.jit
def kernel_density(
    x: tl.tensor,
    points: tl.tensor,
    density: tl.tensor,
    M: tl.constexpr,
    N: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
) -> None:
    m, d = tl.program_id(0) * BM + tl.arange(0, BM), tl.arange(0, 64)[None, :]
    rows, total = tl.load(x + m[:, None] * 64 + d), tl.zeros((BM,), tl.float32)
    norms = tl.sum(rows * rows, 1)
    for start in range(0, N, BN):
        centres = tl.load(points + (start + tl.arange(0, BN)[:, None]) * 64 + d)
        others = tl.sum(centres * centres, 1)
        total += tl.sum(tl.exp(2 * tl.dot(rows, centres.T) - norms[:, None] - others[None, :]), 1)
    tl.store(density + m, total)
