"""Kernels that read images or packed rows. Each row's tensors far exceed the L2."""

from functools import partial

import torch
from plain import beside_triton, tried
from row import Row, Work, empty, plain_row, random
from torch.nn import functional
from triton_peers import images


def channel_softmax(batch: int, pixels: int) -> Work:
    x = random(batch, 21, pixels)
    return beside_triton(
        images.channel_softmax,
        lambda c: (pixels // c["BP"], batch),
        tried("BP num_warps", (256, 4), (256, 1), (64, 1)),
        inputs=[x],
        outputs=[torch.empty_like(x)],
        sizes=[batch, pixels],
        reference=x.double().softmax(1),
    )


def grid_sample(batch: int, side: int) -> Work:
    """Each point lies a few pixels from its own, as in optical flow."""
    x, line = random(batch, side, side, 64), torch.arange(side, device="cuda")
    points = torch.cartesian_prod(line, line) + random(batch, side * side, 2, dtype=torch.float32)
    grid = points.double().flip(-1)[:, None] * 2 / (side - 1) - 1
    sampled = functional.grid_sample(x.double().permute(0, 3, 1, 2), grid, align_corners=True)
    return beside_triton(
        images.grid_sample,
        lambda c: (side * side // c["BP"], batch),
        tried("BP num_warps", (32, 4), (16, 4)),
        inputs=[x, points],
        outputs=[empty(batch, side * side, 64)],
        sizes=[batch, side, side * side],
        reference=sampled[:, :, 0].mT,
    )


def pixel_shuffle(channels: int, side: int) -> Work:
    x = random(4 * channels, side, side)
    return beside_triton(
        images.pixel_shuffle,
        lambda c: (2 * side // c["BW"], 2 * side // c["BH"], channels),
        tried("BH BW num_warps", (8, 256, 4), (4, 256, 4)),
        inputs=[x],
        outputs=[empty(channels, 2 * side, 2 * side)],
        sizes=[channels, side, side],
        reference=functional.pixel_shuffle(x.double(), 2),
        slack=0,
    )


def blur(m: int, n: int) -> Work:
    x, w = random(m, n, dtype=torch.float32), random(5, 5, dtype=torch.float32)
    padded = functional.pad(x.double(), (2, 2, 2, 2))
    reference = torch.zeros_like(x, dtype=torch.float64)
    for i in range(5):
        for j in range(5):
            reference.addcmul_(padded[i : i + m, j : j + n], w[i, j])
    return beside_triton(
        images.blur,
        lambda c: (n // c["BN"], m // c["BM"]),
        tried("BM BN num_warps", (16, 128, 4), (8, 128, 4)),
        inputs=[x, w],
        outputs=[torch.empty_like(x)],
        sizes=[m, n],
        reference=reference,
        slack=1e-5,
    )


def segment_mean(batch: int, size: int) -> Work:
    lengths = torch.randint(8, 256, (batch,), device="cuda")
    starts = functional.pad(lengths.cumsum(0), (1, 0)).int()
    x = random(int(starts[-1]), size)
    return beside_triton(
        images.segment_mean,
        lambda c: (size // c["BD"], batch),
        tried("BM BD num_warps", (32, 128, 4), (8, 512, 4)),
        inputs=[x, starts],
        outputs=[empty(batch, size)],
        sizes=[batch, len(x), size],
        reference=torch.segment_reduce(x.double(), "mean", lengths=lengths),
    )


def rows() -> list[Row]:
    return [
        plain_row(partial(channel_softmax, 16, 262144)),
        plain_row(partial(grid_sample, 16, 256)),
        plain_row(partial(pixel_shuffle, 256, 256)),
        plain_row(partial(blur, 4096, 8192)),
        plain_row(partial(segment_mean, 1024, 1024)),
    ]
