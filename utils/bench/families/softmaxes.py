"""Further kernels with an online softmax."""

from functools import partial

import torch
from plain import beside_triton, tried
from row import Row, Work, empty, plain_row, random
from triton_peers import softmaxes

TILES = "BM BN num_warps num_stages"


def scores_of(q: torch.Tensor, k: torch.Tensor) -> torch.Tensor:
    scores: torch.Tensor = q.double() @ k.double().mT * q.shape[-1] ** -0.5
    return scores


def softcap_attention(heads: int, groups: int, length: int) -> Work:
    size, cap = 256, 50
    q = random(heads, length, size, scale=4)
    k, v = (random(groups, length, size) for _ in range(2))
    keys, values = (each.repeat_interleave(heads // groups, 0) for each in (k, v))
    later = torch.ones(length, length, dtype=torch.bool, device="cuda").triu(1)
    scores = (cap * (scores_of(q, keys) / cap).tanh()).masked_fill(later, -torch.inf)
    return beside_triton(
        softmaxes.softcap_attention,
        lambda c: (heads, length // c["BM"]),
        tried(TILES, (128, 64, 8, 2), (64, 32, 4, 2)),
        inputs=[q, k, v],
        outputs=[empty(heads, length, size)],
        sizes=[heads, groups, length],
        reference=scores.softmax(-1) @ values.double(),
        flops=2 * heads * length * length * size,
        slack=2e-2,
    )


def differential_attention(heads: int, length: int) -> Work:
    size, weight = 64, 0.5
    q, k = (random(heads, 2, length, size) for _ in range(2))
    v, weights = random(heads, length, 2 * size), scores_of(q, k).softmax(-1)
    return beside_triton(
        softmaxes.differential_attention,
        lambda c: (length // c["BM"], heads),
        tried(TILES, (128, 64, 8, 3), (64, 64, 4, 2)),
        inputs=[q, k, v, weight],
        outputs=[empty(heads, length, 2 * size)],
        sizes=[heads, length],
        reference=(weights[:, 0] - weight * weights[:, 1]) @ v.double(),
        flops=12 * heads * length * length * size,
        slack=3e-2,
    )


def fp8_attention(heads: int, length: int) -> Work:
    size = 128
    q, k, v = (random(heads, length, size, dtype=torch.float8_e4m3fn) for _ in range(3))
    return beside_triton(
        softmaxes.fp8_attention,
        lambda c: (length // c["BM"], heads),
        tried(TILES, (128, 128, 8, 3), (128, 64, 8, 3), (64, 64, 4, 3)),
        inputs=[q, k, v],
        outputs=[empty(heads, length, size)],
        sizes=[heads, length],
        reference=scores_of(q, k).softmax(-1) @ v.double(),
        flops=4 * heads * length * length * size,
        slack=0.3,  # The weights keep four bits.
    )


def vector_decode(heads: int, length: int) -> Work:
    size = 128
    q, k, v = random(heads, size), random(heads, length, size), random(heads, length, size)
    return beside_triton(
        softmaxes.vector_decode,
        lambda _: (heads,),
        tried("BN num_warps", (64, 4), (128, 4), (32, 2)),
        inputs=[q, k, v],
        outputs=[empty(heads, size)],
        sizes=[heads, length],
        reference=(scores_of(q[:, None], k).softmax(-1) @ v.double())[:, 0],
    )


def merge_states(count: int, m: int) -> Work:
    size = 128
    parts, sums = random(count, m, size), random(count, m, dtype=torch.float32)
    return beside_triton(
        softmaxes.merge_states,
        lambda c: (m // c["BM"],),
        tried("BM num_warps", (8, 4), (16, 4)),
        inputs=[parts, sums],
        outputs=[empty(m, size)],
        sizes=[count, m],
        reference=(parts * sums.double().softmax(0)[..., None]).sum(0),
    )


def rows() -> list[Row]:
    return [
        plain_row(partial(softcap_attention, 32, 16, 2048)),
        plain_row(partial(differential_attention, 32, 2048)),
        plain_row(partial(fp8_attention, 64, 2048)),
        plain_row(partial(vector_decode, 1024, 1024)),
        plain_row(partial(merge_states, 8, 131072)),
    ]
