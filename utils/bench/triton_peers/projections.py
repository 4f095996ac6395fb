"""Triton kernels with one main loop of matmuls. The sizes must be multiples of the tiles."""

import triton
import triton.language as tl
from triton.language.extra import libdevice


@triton.jit
def gptq_matmul(
    x: tl.tensor,
    packed: tl.tensor,
    scales: tl.tensor,
    y: tl.tensor,
    M: tl.constexpr,
    N: tl.constexpr,
    K: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
) -> None:
    m = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    n = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    acc = tl.zeros((BM, BN), tl.float32)
    for start in range(0, K, BK):
        k = start + tl.arange(0, BK)
        codes = tl.load(packed + k[:, None] // 8 * N + n) >> (k[:, None] % 8 * 4) & 15
        weights = (codes - 8).to(tl.float16) * tl.load(scales + start // 128 * N + n)
        acc = tl.dot(tl.load(x + m * K + k[None, :]), weights, acc)
    tl.store(y + m * N + n, acc)


@triton.jit
def sgemm(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    M: tl.constexpr,
    N: tl.constexpr,
    K: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
) -> None:
    m = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    n = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    acc = tl.zeros((BM, BN), tl.float32)
    for start in range(0, K, BK):
        k = start + tl.arange(0, BK)
        left, right = tl.load(a + m * K + k[None, :]), tl.load(b + k[:, None] * N + n)
        acc = tl.dot(left, right, acc, input_precision="ieee")
    tl.store(c + m * N + n, acc)


@triton.jit
def linear_layernorm(
    x: tl.tensor,
    w: tl.tensor,
    residual: tl.tensor,
    gain: tl.tensor,
    y: tl.tensor,
    M: tl.constexpr,
    K: tl.constexpr,
    BM: tl.constexpr,
    BK: tl.constexpr,
) -> None:
    m = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    n = tl.arange(0, 256)[None, :]
    acc = tl.zeros((BM, 256), tl.float32)
    for start in range(0, K, BK):
        k = start + tl.arange(0, BK)
        acc = tl.dot(tl.load(x + m * K + k[None, :]), tl.load(w + k[:, None] * 256 + n), acc)
    acc += tl.load(residual + m * 256 + n)
    centred = acc - tl.sum(acc, 1)[:, None] / 256
    scale = tl.rsqrt(tl.sum(centred * centred, 1) / 256 + 1e-5)
    tl.store(y + m * 256 + n, centred * scale[:, None] * tl.load(gain + n))


@triton.jit
def lstm_cell(
    x: tl.tensor,
    w: tl.tensor,
    c: tl.tensor,
    h: tl.tensor,
    kept: tl.tensor,
    M: tl.constexpr,
    N: tl.constexpr,
    K: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
) -> None:
    m = tl.program_id(1) * BM + tl.arange(0, BM)[:, None]
    n = tl.program_id(0) * BN + tl.arange(0, BN)[None, :]
    i = tl.zeros((BM, BN), tl.float32)
    f, g, o = i, i, i
    for start in range(0, K, BK):
        k = start + tl.arange(0, BK)
        rows, weights = tl.load(x + m * K + k[None, :]), w + n * K + k[:, None]
        i = tl.dot(rows, tl.load(weights), i)
        f = tl.dot(rows, tl.load(weights + N * K), f)
        g = tl.dot(rows, tl.load(weights + 2 * N * K), g)
        o = tl.dot(rows, tl.load(weights + 3 * N * K), o)
    cell = tl.sigmoid(f) * tl.load(c + m * N + n) + tl.sigmoid(i) * libdevice.tanh(g)
    tl.store(kept + m * N + n, cell)
    tl.store(h + m * N + n, tl.sigmoid(o) * libdevice.tanh(cell))


@triton.jit
def planar_conv(
    x: tl.tensor,
    w: tl.tensor,
    y: tl.tensor,
    B: tl.constexpr,
    C: tl.constexpr,
    S: tl.constexpr,
    F: tl.constexpr,
    BF: tl.constexpr,
    BP: tl.constexpr,
    BC: tl.constexpr,
) -> None:
    p = tl.program_id(0) * BP + tl.arange(0, BP)[None, :]
    f = tl.program_id(1) * BF + tl.arange(0, BF)[:, None]
    b = tl.program_id(2)
    acc = tl.zeros((BF, BP), tl.float32)
    for tap in range(9):
        rows, columns = p // S + tap // 3 - 1, p % S + tap % 3 - 1
        inside = (rows >= 0) & (rows < S) & (columns >= 0) & (columns < S)
        for start in range(0, C, BC):
            c = start + tl.arange(0, BC)
            pixels = tl.load(x + ((b * C + c[:, None]) * S + rows) * S + columns, inside, 0.0)
            acc = tl.dot(tl.load(w + (tap * F + f) * C + c[None, :]), pixels, acc)
    tl.store(y + (b * F + f) * S * S + p, acc)
