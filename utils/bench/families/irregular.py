"""Kernels with small, nested or indirect accesses, beside Triton and PyTorch."""

from functools import partial

import torch
from row import Row, Work, empty, plain_row, random, shuffled
from triton_peers import irregular


def channel_moments(batch: int, channels: int, pixels: int) -> Work:
    x, moments = random(batch, channels, pixels) + 1, empty(1, 2, channels, dtype=torch.float32)
    variance, mean = torch.var_mean(x.double(), (0, 2), correction=0)

    def triton(block: int, i: int) -> torch.Tensor:
        irregular.channel_moments[(channels,)](x, moments, batch, channels, pixels, block)
        return moments[i]

    return Work(
        flops=0,
        traffic=x.nbytes,
        reference=torch.stack([mean, variance]),
        slack=1e-4,
        outputs=moments,
        arguments=lambda i: ([x, moments[i]], [batch, channels, pixels]),
        peers={f"Triton {block}": partial(triton, block) for block in (4, 16)},
    )


def cache_append(tokens: int) -> Work:
    """The tokens fill the cache, in a random order."""
    groups, size, page = 8, 128, 16
    kv, slots, scale = random(tokens, 2, groups, size), shuffled(tokens), 8.0
    cache = empty(1, tokens // page, 2, groups, page, size, dtype=torch.float8_e4m3fn)
    by_slot = (kv[slots.argsort()].double() * scale).unflatten(0, (-1, page))

    def triton(warps: int, i: int) -> torch.Tensor:
        arguments = (kv, slots, cache, scale, 2 * groups, page, size)
        irregular.cache_append[(tokens,)](*arguments, num_warps=warps)
        return cache[i]

    return Work(
        flops=0,
        traffic=kv.nbytes + cache.nbytes,
        reference=by_slot.permute(0, 2, 3, 1, 4),
        slack=1e-3,
        outputs=cache,
        arguments=lambda i: ([kv, slots, cache[i], scale], [tokens, tokens // page]),
        peers={f"Triton {warps}": partial(triton, warps) for warps in (2, 4)},
    )


def sinkhorn(m: int) -> Work:
    n, rounds = 4, 20
    logits, mixes = random(m, n, n, dtype=torch.float32), empty(1, m, n, n, dtype=torch.float32)
    mix = logits.double().exp()
    for _ in range(rounds):
        mix /= mix.sum(2, keepdim=True)
        mix /= mix.sum(1, keepdim=True)

    def triton(block: int, i: int) -> torch.Tensor:
        irregular.sinkhorn[(m // block,)](logits, mixes, n, rounds, block)
        return mixes[i]

    return Work(
        flops=4 * rounds * logits.numel(),
        traffic=2 * logits.nbytes,
        reference=mix,
        slack=1e-4,
        outputs=mixes,
        arguments=lambda i: ([logits, mixes[i]], [m]),
        peers={f"Triton {block}": partial(triton, block) for block in (32, 128)},
    )


def sparse_gemv(n: int, most: int) -> Work:
    """A row has up to `most` elements, in random columns."""
    lengths = torch.randint(most, (n,), device="cuda")
    starts = torch.nn.functional.pad(lengths.cumsum(0), (1, 0)).int()
    count = int(starts[-1])
    values, x = random(count, dtype=torch.float32), random(n, dtype=torch.float32)
    columns = torch.randint(n, (count,), dtype=torch.int32, device="cuda")
    y, terms = empty(1, n, dtype=torch.float32), values.double() * x[columns.long()]

    def triton(block: int, warps: int, i: int) -> torch.Tensor:
        irregular.sparse_gemv[(n,)](values, columns, starts, x, y, block, num_warps=warps)
        return y[i]

    return Work(
        flops=0,
        traffic=values.nbytes + columns.nbytes,
        reference=torch.zeros_like(x)
        .double()
        .index_add(0, torch.repeat_interleave(lengths), terms),
        slack=1e-4,
        outputs=y,
        arguments=lambda i: ([values, columns, starts, x, y[i]], [n, n, count]),
        peers={f"Triton {block}": partial(triton, block, block // 128) for block in (128, 256)},
    )


def token_bitmask(m: int, v: int) -> Work:
    logits, masked = random(m, v), empty(1, m, v)
    allowed = torch.randint(-(2**31), 2**31, (m, v // 32), dtype=torch.int32, device="cuda")
    bits = allowed[..., None] >> torch.arange(32, dtype=torch.int32, device="cuda") & 1

    def triton(block: int, i: int) -> torch.Tensor:
        irregular.token_bitmask[(m * v // block,)](logits, allowed, masked, block)
        return masked[i]

    return Work(
        flops=0,
        traffic=2 * logits.nbytes + allowed.nbytes,
        reference=logits.double().where(bits.flatten(1) != 0, -1e4),
        slack=0,
        outputs=masked,
        arguments=lambda i: ([logits, allowed, masked[i]], [m, v]),
        peers={f"Triton {block}": partial(triton, block) for block in (1024, 4096)},
    )


def rows() -> list[Row]:
    return [
        plain_row(partial(channel_moments, 64, 512, 3136)),
        plain_row(partial(cache_append, 32768)),
        plain_row(partial(sinkhorn, 524288)),
        plain_row(partial(sparse_gemv, 65536, 800)),
        plain_row(partial(token_bitmask, 512, 131072)),
    ]
