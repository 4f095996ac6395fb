"""Triton kernels that pass once over their input. The sizes must be multiples of the tiles."""

import triton
import triton.language as tl
from triton.language.extra import libdevice


@triton.jit
def chunk_cumsum(
    dt: tl.tensor,
    bias: tl.tensor,
    rates: tl.tensor,
    sums: tl.tensor,
    L: tl.constexpr,
    H: tl.constexpr,
    BH: tl.constexpr,
) -> None:
    h = tl.program_id(0) * BH + tl.arange(0, BH)[:, None]
    t = tl.program_id(1) * 256 + tl.arange(0, 256)[None, :]
    steps = tl.log(1 + tl.exp(tl.load(dt + t * H + h).to(tl.float32) + tl.load(bias + h)))
    tl.store(sums + h * L + t, tl.cumsum(steps * tl.load(rates + h), 1))


@triton.jit
def group_quantize(
    x: tl.tensor,
    y: tl.tensor,
    scales: tl.tensor,
    M: tl.constexpr,
    G: tl.constexpr,
    BM: tl.constexpr,
) -> None:
    g, m = tl.program_id(0), tl.program_id(1) * BM + tl.arange(0, BM)
    place = (m[:, None] * G + g) * 128 + tl.arange(0, 128)[None, :]
    group = tl.load(x + place).to(tl.float32)
    scale = tl.exp2(tl.ceil(tl.log2(tl.maximum(tl.max(tl.abs(group), 1), 1e-10) / 127)))
    tl.store(y + place, libdevice.rint(group / scale[:, None]).to(tl.int8))
    tl.store(scales + g * M + m, scale)


@triton.jit
def sort_rows(x: tl.tensor, y: tl.tensor, M: tl.constexpr, BM: tl.constexpr) -> None:
    place = (tl.program_id(0) * BM + tl.arange(0, BM)[:, None]) * 512 + tl.arange(0, 512)[None, :]
    tl.store(y + place, tl.sort(tl.load(x + place)))


@triton.jit
def adapter_gemv(
    x: tl.tensor,
    w: tl.tensor,
    adapters: tl.tensor,
    y: tl.tensor,
    M: tl.constexpr,
    A: tl.constexpr,
    K: tl.constexpr,
    BK: tl.constexpr,
) -> None:
    m, r = tl.program_id(0), tl.arange(0, 16)
    rows = w + (tl.load(adapters + m) * 16 + r[:, None]) * K
    acc = tl.zeros((16,), tl.float32)
    for start in range(0, K, BK):
        k = start + tl.arange(0, BK)[None, :]
        acc += tl.sum(tl.load(rows + k).to(tl.float32) * tl.load(x + m * K + k), 1)
    tl.store(y + m * 16 + r, acc)


@triton.jit
def laplacian(
    x: tl.tensor,
    y: tl.tensor,
    L: tl.constexpr,
    M: tl.constexpr,
    N: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
) -> None:
    n = tl.program_id(0) * BN + tl.arange(0, BN)[None, :]
    m, i = tl.program_id(1) * BM + tl.arange(0, BM)[:, None], tl.program_id(2)
    place = (i * M + m) * N + n
    here = x + place
    around = tl.load(here - M * N, i > 0, 0.0) + tl.load(here + M * N, i < L - 1, 0.0)
    around += tl.load(here - N, m > 0, 0.0) + tl.load(here + N, m < M - 1, 0.0)
    around += tl.load(here - 1, n > 0, 0.0) + tl.load(here + 1, n < N - 1, 0.0)
    tl.store(y + place, around - 6 * tl.load(here))
