"""Matmuls with unusual operands or epilogues."""

from functools import partial

import torch
from plain import beside_triton, tried
from row import Row, Work, empty, plain_row, random
from torch.nn import functional
from triton_peers import projections

TILES = "BM BN BK num_warps num_stages"


def gptq_matmul(m: int, n: int, k: int) -> Work:
    x = random(m, k, dtype=torch.float16)
    scales = random(k // 128, n, scale=0.01, dtype=torch.float16)
    packed = torch.randint(-(2**31), 2**31, (k // 8, n), device="cuda").int()
    codes = torch.stack([packed >> shift & 15 for shift in range(0, 32, 4)], 1).flatten(0, 1)
    weights = (codes - 8).half() * scales.repeat_interleave(128, 0)
    return beside_triton(
        projections.gptq_matmul,
        lambda c: (m // c["BM"], n // c["BN"]),
        tried(TILES, (64, 128, 64, 4, 3), (128, 128, 64, 8, 3), (256, 128, 64, 8, 3)),
        inputs=[x, packed, scales],
        outputs=[empty(m, n, dtype=torch.float16)],
        sizes=[m, n, k],
        reference=x.double() @ weights.double(),
        flops=2 * m * n * k,
    )


def sgemm(n: int) -> Work:
    a, b, c = (random(n, n, dtype=torch.float32) for _ in range(3))
    work = beside_triton(
        projections.sgemm,
        lambda c: (n // c["BM"], n // c["BN"]),
        tried(TILES, (128, 128, 16, 8, 3), (64, 128, 32, 4, 3)),
        inputs=[a, b],
        outputs=[c],
        sizes=[n, n, n],
        reference=a.double() @ b.double(),
        flops=2 * n**3,
        slack=1e-4,
    )
    work.peers = {**work.peers, "cuBLAS": lambda _: torch.mm(a, b, out=c)}
    return work


def linear_layernorm(m: int, k: int) -> Work:
    n = 256
    x, w, residual, gain = random(m, k), random(k, n, scale=k**-0.5), random(m, n), random(n)
    summed = x.double() @ w.double() + residual
    return beside_triton(
        projections.linear_layernorm,
        lambda c: (m // c["BM"],),
        tried("BM BK num_warps num_stages", (128, 64, 8, 4), (64, 32, 4, 4)),
        inputs=[x, w, residual, gain],
        outputs=[empty(m, n)],
        sizes=[m, k],
        reference=functional.layer_norm(summed, [n], gain.double()),
        flops=2 * m * n * k,
    )


def lstm_cell(m: int, n: int, k: int) -> Work:
    x, w, c = random(m, k), random(4, n, k, scale=k**-0.5), random(m, n, dtype=torch.float32)
    i, f, g, o = x.double() @ w.double().mT
    cell = f.sigmoid() * c + i.sigmoid() * g.tanh()
    return beside_triton(
        projections.lstm_cell,
        lambda c: (n // c["BN"], m // c["BM"]),
        tried(TILES, (128, 32, 64, 8, 3), (128, 64, 64, 8, 4)),
        inputs=[x, w, c],
        outputs=[empty(m, n), empty(m, n, dtype=torch.float32)],
        sizes=[m, n, k],
        reference=[o.sigmoid() * cell.tanh(), cell],
        flops=8 * m * n * k,
    )


def planar_conv(batch: int, channels: int, side: int) -> Work:
    x, w = random(batch, channels, side, side), random(9, channels, channels)
    filters = w.permute(1, 2, 0).unflatten(2, (3, 3)).contiguous()
    columns = functional.unfold(x.double(), 3, padding=1)
    work = beside_triton(
        projections.planar_conv,
        lambda c: (side * side // c["BP"], channels // c["BF"], batch),
        tried("BF BP BC num_warps num_stages", (128, 128, 32, 8, 3), (128, 64, 64, 4, 3)),
        inputs=[x, w],
        outputs=[empty(batch, channels, side * side)],
        sizes=[batch, channels, side, channels],
        reference=filters.flatten(1).double() @ columns,
        flops=18 * x.numel() * channels,
    )
    work.peers = {**work.peers, "cuDNN": lambda _: torch.conv2d(x, filters, padding=1).flatten(2)}
    return work


def rows() -> list[Row]:
    return [
        plain_row(partial(gptq_matmul, 512, 8192, 4096)),
        plain_row(partial(sgemm, 2048)),
        plain_row(partial(linear_layernorm, 65536, 1024)),
        plain_row(partial(lstm_cell, 4096, 1024, 2048)),
        plain_row(partial(planar_conv, 16, 128, 64)),
    ]
