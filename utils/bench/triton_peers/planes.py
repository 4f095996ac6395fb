"""Triton kernels without matmuls that work on two axes. The tiles must divide the sizes."""

import triton
import triton.language as tl


@triton.jit
def recurrent_attention(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    gates: tl.tensor,
    o: tl.tensor,
    L: tl.constexpr,
    D: tl.constexpr,
) -> None:
    state = tl.zeros((D, D), tl.float32)
    for t in range(L):
        places = (tl.program_id(0) * L + t) * D + tl.arange(0, D)
        keys, values = tl.load(k + places).to(tl.float32), tl.load(v + places).to(tl.float32)
        state = state * tl.exp(tl.load(gates + places))[:, None] + keys[:, None] * values[None, :]
        tl.store(o + places, tl.sum(state * tl.load(q + places)[:, None], 0))


@triton.jit
def softmax_backward(
    y: tl.tensor, dy: tl.tensor, dx: tl.tensor, N: tl.constexpr, BM: tl.constexpr
) -> None:
    places = (tl.program_id(0) * BM + tl.arange(0, BM)[:, None]) * N + tl.arange(0, N)[None, :]
    shares, grads = tl.load(y + places).to(tl.float32), tl.load(dy + places).to(tl.float32)
    tl.store(dx + places, shares * (grads - tl.sum(shares * grads, 1)[:, None]))


@triton.jit
def quantize_blocks(
    x: tl.tensor,
    y: tl.tensor,
    transposed: tl.tensor,
    scales: tl.tensor,
    M: tl.constexpr,
    N: tl.constexpr,
) -> None:
    m = tl.program_id(1) * 128 + tl.arange(0, 128)
    n = tl.program_id(0) * 128 + tl.arange(0, 128)
    block = tl.load(x + m[:, None] * N + n[None, :]).to(tl.float32)
    scale = tl.maximum(tl.max(tl.abs(block)), 1e-10) / 448
    codes = (block * (1 / scale)).to(tl.float8e4nv)
    tl.store(y + m[:, None] * N + n[None, :], codes)
    tl.store(transposed + n[:, None] * M + m[None, :], codes.T)
    tl.store(scales + tl.program_id(1) * (N // 128) + tl.program_id(0), scale)


@triton.jit
def neighbours(positions: tl.tensor, SIZE: tl.constexpr) -> tl.tuple:
    place = tl.maximum((positions + 0.5) / 2 - 0.5, 0.0)
    low = place.to(tl.int32)
    return low, tl.minimum(low + 1, SIZE - 1), place - low


@triton.jit
def upsample(x: tl.tensor, y: tl.tensor, SIZE: tl.constexpr, BH: tl.constexpr) -> None:
    h = tl.program_id(1) * BH + tl.arange(0, BH)[:, None]
    w = tl.program_id(0) * 128 + tl.arange(0, 128)[None, :]
    top, bottom, down = neighbours(h, SIZE)
    left, right, across = neighbours(w, SIZE)
    above, below = (x + (tl.program_id(2) * SIZE + top) * SIZE), (bottom - top) * SIZE
    upper = tl.load(above + left) * (1 - across) + tl.load(above + right) * across
    lower = tl.load(above + below + left) * (1 - across) + tl.load(above + below + right) * across
    tl.store(
        y + (tl.program_id(2) * 2 * SIZE + h) * 2 * SIZE + w, upper * (1 - down) + lower * down
    )


@triton.jit
def nbody(
    bodies: tl.tensor, pull: tl.tensor, N: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr
) -> None:
    m = tl.program_id(0) * BM + tl.arange(0, BM)
    own = bodies + m[:, None]
    x, y, z = tl.load(own), tl.load(own + N), tl.load(own + 2 * N)
    ax = tl.zeros((BM,), tl.float32)
    ay, az = ax, ax
    for start in range(0, N, BN):
        others = bodies + start + tl.arange(0, BN)[None, :]
        dx, dy, dz = tl.load(others) - x, tl.load(others + N) - y, tl.load(others + 2 * N) - z
        near = tl.rsqrt(dx * dx + dy * dy + dz * dz + 0.01)
        strength = tl.load(others + 3 * N) * near * near * near
        ax += tl.sum(dx * strength, 1)
        ay += tl.sum(dy * strength, 1)
        az += tl.sum(dz * strength, 1)
    tl.store(pull + m, ax)
    tl.store(pull + N + m, ay)
    tl.store(pull + 2 * N + m, az)
