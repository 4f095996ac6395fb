"""Single passes over a tensor. Each row's tensors far exceed the L2."""

from functools import partial

import torch
from plain import beside_triton, tried
from row import Row, Work, empty, plain_row, random, shuffled
from torch.nn import functional
from triton_peers import passes


def chunk_cumsum(length: int, heads: int) -> Work:
    dt = random(length, heads)
    bias, rates = (random(heads, dtype=torch.float32) for _ in range(2))
    steps = (functional.softplus(dt.double() + bias) * rates).T
    return beside_triton(
        passes.chunk_cumsum,
        lambda c: (heads // c["BH"], length // 256),
        tried("BH num_warps", (16, 4), (16, 8), (32, 8)),
        inputs=[dt, bias, rates],
        outputs=[empty(heads, length, dtype=torch.float32)],
        sizes=[length, heads],
        reference=steps.unflatten(1, (-1, 256)).cumsum(2).flatten(1),
    )


def group_quantize(m: int, groups: int) -> Work:
    """No group's largest element is so near a power of two that a rounding would decide."""
    x = random(m, groups, 128).clamp(-3.5, 3.5)
    x[..., 0] = 3.5
    x = x * 2.0 ** torch.randint(4, (m, groups, 1), device="cuda").bfloat16()
    scales = (x.double().abs().amax(2) / 127).log2().ceil().exp2()
    return beside_triton(
        passes.group_quantize,
        lambda c: (groups, m // c["BM"]),
        tried("BM num_warps", (32, 4), (16, 4), (8, 1)),
        inputs=[x.flatten(1)],
        outputs=[empty(m, groups * 128, dtype=torch.int8), empty(groups, m, dtype=torch.float32)],
        sizes=[m, groups],
        reference=[(x / scales[..., None]).round().flatten(1), scales.T],
    )


def sort_rows(m: int) -> Work:
    x = random(m, 512, dtype=torch.float32)
    return beside_triton(
        passes.sort_rows,
        lambda c: (m // c["BM"],),
        tried("BM num_warps", (4, 4), (1, 1)),
        inputs=[x],
        outputs=[torch.empty_like(x)],
        sizes=[m],
        reference=x.sort().values.double(),
        slack=0,
    )


def adapter_gemv(m: int, k: int) -> Work:
    x, w, adapters = random(m, k), random(m, 16, k), shuffled(m)
    return beside_triton(
        passes.adapter_gemv,
        lambda _: (m,),
        tried("BK num_warps", (512, 4), (512, 8), (256, 4)),
        inputs=[x, w, adapters],
        outputs=[empty(m, 16, dtype=torch.float32)],
        sizes=[m, m, k],
        reference=(w[adapters].double() @ x.double()[..., None])[..., 0],
    )


def laplacian(depth: int, side: int) -> Work:
    x = random(depth, side, side, dtype=torch.float32)
    padded = functional.pad(x.double(), [1] * 6)
    around = torch.stack([padded.roll(by, axis) for by in (1, -1) for axis in range(3)]).sum(0)
    return beside_triton(
        passes.laplacian,
        lambda c: (side // c["BN"], side // c["BM"], depth),
        tried("BM BN num_warps", (8, 128, 4), (4, 256, 8)),
        inputs=[x],
        outputs=[torch.empty_like(x)],
        sizes=[depth, side, side],
        reference=around[1:-1, 1:-1, 1:-1] - 6 * x.double(),
        slack=1e-5,
    )


def rows() -> list[Row]:
    return [
        plain_row(partial(chunk_cumsum, 262144, 128)),
        plain_row(partial(group_quantize, 16384, 56)),
        plain_row(partial(sort_rows, 65536)),
        plain_row(partial(adapter_gemv, 2048, 4096)),
        plain_row(partial(laplacian, 128, 512)),
    ]
