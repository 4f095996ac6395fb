"""Kernels whose matmuls pair up the rows of two tensors."""

from functools import partial

import torch
from plain import beside_triton, tried
from row import Row, Work, empty, plain_row, random, shuffled
from triton_peers import pairs

from families.softmaxes import scores_of


def decayed_gram(length: int, heads: int) -> Work:
    k = random(length, heads, 128)
    beta, decay = (random(length, heads, dtype=torch.float32) for _ in range(2))
    keys, weights, logs = (
        each.double().view(-1, 64, heads, each[0, 0].numel()).transpose(1, 2)
        for each in (k, beta, decay)
    )
    gram = (keys @ keys.mT * (logs - logs.mT).exp() * weights).tril(-1)
    work = beside_triton(
        pairs.decayed_gram,
        lambda _: (heads, length // 64),
        tried("num_warps", (4,), (8,), (2,)),
        inputs=[k, beta, decay],
        outputs=[empty(length, heads, 64, dtype=torch.float32)],
        sizes=[length, heads],
        reference=gram.transpose(1, 2).flatten(0, 1),
    )
    work.absolute_slack = 1e-3
    return work


def latent_prefill(heads: int, length: int) -> Work:
    q, rotary = random(length, heads, 192), random(length, 64)
    k, v = (random(length, heads, 128) for _ in range(2))
    keys = torch.cat([k, rotary[:, None].expand(-1, heads, -1)], 2)
    later = torch.ones(length, length, dtype=torch.bool, device="cuda").triu(1)
    scores = scores_of(q.transpose(0, 1), keys.transpose(0, 1)).masked_fill(later, -torch.inf)
    return beside_triton(
        pairs.latent_prefill,
        lambda c: (heads, length // c["BM"]),
        tried("BM BN num_warps num_stages", (128, 128, 8, 2), (128, 64, 8, 3)),
        inputs=[q, k, rotary, v],
        outputs=[torch.empty_like(v)],
        sizes=[heads, length],
        reference=(scores.softmax(-1) @ v.double().transpose(0, 1)).transpose(0, 1),
        flops=320 * heads * length * length,
        slack=2e-2,
    )


def token_decode(batch: int, groups: int, length: int) -> Work:
    q, table = random(batch, groups, 8, 128), shuffled(batch * length).view(batch, length)
    k, v = (random(batch * length, groups, 128) for _ in range(2))
    keys, values = (each[table].transpose(1, 2) for each in (k, v))
    return beside_triton(
        pairs.token_decode,
        lambda _: (groups, batch),
        tried("BN num_warps num_stages", (64, 4, 3), (32, 4, 5), (128, 4, 3)),
        inputs=[q, k, v, table],
        outputs=[torch.empty_like(q)],
        sizes=[batch, groups, length, len(k)],
        reference=scores_of(q, keys).softmax(-1) @ values.double(),
        slack=2e-2,
    )


def block_rows_matmul(side: int, n: int) -> Work:
    """A quarter of the blocks are there."""
    count = side // 64
    present = torch.rand(count, count, device="cuda") < 0.25
    dense, b = random(count, count, 64, 64) * present[..., None, None], random(side, n)
    starts = torch.nn.functional.pad(present.sum(1).cumsum(0), (1, 0)).int()
    blocks, columns = dense[present], present.nonzero()[:, 1].int()
    return beside_triton(
        pairs.block_rows_matmul,
        lambda c: (n // c["BN"], count),
        tried("BN num_warps num_stages", (128, 4, 3), (128, 4, 5), (256, 4, 3)),
        inputs=[blocks, starts, columns, b],
        outputs=[empty(side, n)],
        sizes=[count, len(blocks), side, n],
        reference=dense.transpose(1, 2).reshape(side, side).double() @ b.double(),
        flops=2 * blocks.numel() * n,
    )


def kernel_density(m: int, n: int) -> Work:
    x, points = (random(rows, 64, scale=0.125, dtype=torch.float32) for rows in (m, n))
    return beside_triton(
        pairs.kernel_density,
        lambda c: (m // c["BM"],),
        tried("BM BN num_warps num_stages", (128, 64, 8, 3), (128, 64, 4, 3), (64, 64, 4, 2)),
        inputs=[x, points],
        outputs=[empty(m, dtype=torch.float32)],
        sizes=[m, n],
        reference=(-torch.cdist(x.double(), points.double()).square()).exp().sum(1),
        flops=128 * m * n,
    )


def rows() -> list[Row]:
    return [
        plain_row(partial(decayed_gram, 16384, 32)),
        plain_row(partial(latent_prefill, 32, 2048)),
        plain_row(partial(token_decode, 64, 8, 1024)),
        plain_row(partial(block_rows_matmul, 8192, 2048)),
        plain_row(partial(kernel_density, 65536, 2048)),
    ]
