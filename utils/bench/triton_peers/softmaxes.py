"""Triton kernels with an online softmax. The sizes must be multiples of the tiles."""

import triton
import triton.language as tl
from triton.language.extra import libdevice


@triton.jit
def absorb(
    top: tl.tensor, total: tl.tensor, acc: tl.tensor, scores: tl.tensor, values: tl.tensor
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """The scores are in powers of two."""
    new_top = tl.maximum(top, tl.max(scores, 1))
    weights, fade = tl.exp2(scores - new_top[:, None]), tl.exp2(top - new_top)
    acc = tl.dot(weights.to(values.dtype), values, acc * fade[:, None])
    return new_top, total * fade + tl.sum(weights, 1), acc


@triton.jit
def softcap_attention(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    o: tl.tensor,
    H: tl.constexpr,
    G: tl.constexpr,
    S: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
) -> None:
    first, h = (tl.num_programs(1) - 1 - tl.program_id(1)) * BM, tl.program_id(0)
    m, d = first + tl.arange(0, BM), tl.arange(0, 256)[None, :]
    queries = tl.load(q + (h * S + m[:, None]) * 256 + d)
    top, total = tl.full((BM,), -1e30, tl.float32), tl.zeros((BM,), tl.float32)
    acc = tl.zeros((BM, 256), tl.float32)
    for start in range(0, first + BM, BN):
        n = start + tl.arange(0, BN)
        place = (h // (H // G) * S + n[:, None]) * 256 + d
        scores = libdevice.tanh(tl.dot(queries, tl.load(k + place).T) * (1 / 800))
        scores = tl.where(m[:, None] >= n[None, :], scores * 72.13475204, -1e30)
        top, total, acc = absorb(top, total, acc, scores, tl.load(v + place))
    tl.store(o + (h * S + m[:, None]) * 256 + d, acc / total[:, None])


@triton.jit
def differential_attention(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    weight: tl.tensor,
    o: tl.tensor,
    H: tl.constexpr,
    S: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
) -> None:
    m, h = tl.program_id(0) * BM + tl.arange(0, BM)[:, None], tl.program_id(1)
    d, e = tl.arange(0, 64)[None, :], tl.arange(0, 128)[None, :]
    q1, q2 = tl.load(q + (2 * h * S + m) * 64 + d), tl.load(q + ((2 * h + 1) * S + m) * 64 + d)
    top1, total1 = tl.full((BM,), -1e30, tl.float32), tl.zeros((BM,), tl.float32)
    acc1 = tl.zeros((BM, 128), tl.float32)
    top2, total2, acc2 = top1, total1, acc1
    for start in range(0, S, BN):
        n = start + tl.arange(0, BN)[:, None]
        keys, values = k + (2 * h * S + n) * 64 + d, tl.load(v + (h * S + n) * 128 + e)
        scores = tl.dot(q1, tl.load(keys).T) * 0.18033688
        top1, total1, acc1 = absorb(top1, total1, acc1, scores, values)
        scores = tl.dot(q2, tl.load(keys + S * 64).T) * 0.18033688
        top2, total2, acc2 = absorb(top2, total2, acc2, scores, values)
    tl.store(o + (h * S + m) * 128 + e, acc1 / total1[:, None] - weight * acc2 / total2[:, None])


@triton.jit
def fp8_attention(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    o: tl.tensor,
    H: tl.constexpr,
    S: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
) -> None:
    m, h = tl.program_id(0) * BM + tl.arange(0, BM)[:, None], tl.program_id(1)
    d = tl.arange(0, 128)[None, :]
    queries = tl.load(q + (h * S + m) * 128 + d)
    top, total = tl.full((BM,), -1e30, tl.float32), tl.zeros((BM,), tl.float32)
    acc = tl.zeros((BM, 128), tl.float32)
    for start in range(0, S, BN):
        place = (h * S + start + tl.arange(0, BN)[:, None]) * 128 + d
        scores = tl.dot(queries, tl.load(k + place).T) * 0.12751743
        top, total, acc = absorb(top, total, acc, scores, tl.load(v + place))
    tl.store(o + (h * S + m) * 128 + d, acc / total[:, None])


@triton.jit
def vector_decode(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    o: tl.tensor,
    H: tl.constexpr,
    S: tl.constexpr,
    BN: tl.constexpr,
) -> None:
    h, d = tl.program_id(0), tl.arange(0, 128)
    query = tl.load(q + h * 128 + d).to(tl.float32) * 0.08838835
    top, total, acc = -1e30, 0.0, tl.zeros((128,), tl.float32)
    for start in range(0, S, BN):
        place = (h * S + start + tl.arange(0, BN)[:, None]) * 128 + d[None, :]
        scores = tl.sum(tl.load(k + place) * query[None, :], 1)
        new_top = tl.maximum(top, tl.max(scores))
        weights, fade = tl.exp(scores - new_top), tl.exp(top - new_top)
        total = total * fade + tl.sum(weights)
        acc = acc * fade + tl.sum(weights[:, None] * tl.load(v + place), 0)
        top = new_top
    tl.store(o + h * 128 + d, acc / total)


@triton.jit
def merge_states(
    parts: tl.tensor,
    sums: tl.tensor,
    o: tl.tensor,
    S: tl.constexpr,
    M: tl.constexpr,
    BM: tl.constexpr,
) -> None:
    m, d = tl.program_id(0) * BM + tl.arange(0, BM)[:, None], tl.arange(0, 128)[None, :]
    top, total = tl.full((BM, 1), -1e30, tl.float32), tl.zeros((BM, 1), tl.float32)
    acc = tl.zeros((BM, 128), tl.float32)
    for s in range(S):
        own = tl.load(sums + s * M + m)
        new_top = tl.maximum(top, own)
        weight, fade = tl.exp(own - new_top), tl.exp(top - new_top)
        acc = acc * fade + tl.load(parts + (s * M + m) * 128 + d) * weight
        top, total = new_top, total * fade + weight
    tl.store(o + m * 128 + d, acc / total)
