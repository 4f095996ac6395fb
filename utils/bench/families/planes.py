"""Kernels without matmuls that work on two axes, beside Triton and PyTorch."""

from functools import partial

import torch
from row import Result, Row, Work, empty, plain_row, random
from triton_peers import planes


def recurrent_attention(heads: int, length: int) -> Work:
    size = 64
    q, k, v = (random(heads, length, size) for _ in range(3))
    gates, o = torch.rand(heads, length, size, device="cuda") / -4, empty(1, heads, length, size)
    state = torch.zeros(heads, size, size, dtype=torch.float64, device="cuda")
    reference = torch.empty_like(q, dtype=torch.float64)
    for t in range(length):
        state = state * gates[:, t, :, None].double().exp()
        state += k[:, t, :, None].double() * v[:, t, None]
        reference[:, t] = (state * q[:, t, :, None]).sum(1)

    def triton(warps: int, i: int) -> torch.Tensor:
        planes.recurrent_attention[(heads,)](q, k, v, gates, o, length, size, num_warps=warps)
        return o[i]

    return Work(
        flops=5 * q.numel() * size,
        traffic=4 * q.nbytes + gates.nbytes,
        reference=reference,
        slack=1e-4,
        outputs=o,
        arguments=lambda i: ([q, k, v, gates, o[i]], [heads, length]),
        peers={f"Triton {warps}": partial(triton, warps) for warps in (1, 2, 4)},
    )


def softmax_backward(m: int) -> Work:
    n = 1024
    y, dy, dx = random(m, n).softmax(1), random(m, n), empty(1, m, n)

    def triton(block: int, i: int) -> torch.Tensor:
        planes.softmax_backward[(m // block,)](y, dy, dx, n, block)
        return dx[i]

    return Work(
        flops=0,
        traffic=3 * y.nbytes,
        reference=y * (dy - (y.double() * dy).sum(1, keepdim=True)),
        slack=1e-4,
        outputs=dx,
        arguments=lambda i: ([y, dy, dx[i]], [m]),
        peers={f"Triton {block}": partial(triton, block) for block in (1, 4)},
    )


def quantize_blocks(m: int, n: int) -> Work:
    x, scales = random(m, n), empty(1, m // 128, n // 128, dtype=torch.float32)
    y, transposed = (empty(1, *shape, dtype=torch.float8_e4m3fn) for shape in ((m, n), (n, m)))
    blocks = x.double().view(m // 128, 128, n // 128, 128)
    scale = blocks.abs().amax((1, 3), keepdim=True) / 448
    codes = (blocks / scale).view(m, n)

    def triton(warps: int, i: int) -> Result:
        grid = (n // 128, m // 128)
        planes.quantize_blocks[grid](x, y, transposed, scales, m, n, num_warps=warps)
        return [y[i], transposed[i], scales[i]]

    return Work(
        flops=0,
        traffic=2 * x.nbytes,
        reference=[codes, codes.T, scale.view_as(scales[0])],
        slack=1e-4,
        outputs=[y, transposed, scales],
        arguments=lambda i: ([x, y[i], transposed[i], scales[i]], [m, n]),
        peers={f"Triton {warps}": partial(triton, warps) for warps in (4, 8)},
    )


def upsample(count: int, size: int) -> Work:
    x = random(count, size, size, dtype=torch.float32)
    y = empty(1, count, 2 * size, 2 * size, dtype=torch.float32)

    def resize(images: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.interpolate(images[None], scale_factor=2, mode="bilinear")[0]

    def triton(block: int, i: int) -> torch.Tensor:
        planes.upsample[(2 * size // 128, 2 * size // block, count)](x, y, size, block)
        return y[i]

    return Work(
        flops=0,
        traffic=x.nbytes + y.nbytes,
        reference=resize(x.double()),
        slack=1e-5,
        outputs=y,
        arguments=lambda i: ([x, y[i]], [count, size, size]),
        peers={"PyTorch": lambda _: resize(x)}
        | {f"Triton {block}": partial(triton, block) for block in (8, 16)},
    )


def nbody(n: int) -> Work:
    bodies, pull = torch.rand(4, n, device="cuda"), empty(1, 3, n, dtype=torch.float32)

    def attract(own: torch.Tensor) -> torch.Tensor:
        apart = bodies[:3, None].double() - own[..., None]
        return (apart * bodies[3] * (apart.square().sum(0) + 0.01) ** -1.5).sum(2)

    def triton(block: int, step: int, i: int) -> torch.Tensor:
        planes.nbody[(n // block,)](bodies, pull, n, block, step)
        return pull[i]

    return Work(
        flops=20 * n * n,
        traffic=bodies.nbytes + pull.nbytes,
        reference=torch.cat([attract(own) for own in bodies[:3].split(1024, 1)], 1),
        slack=1e-4,
        outputs=pull,
        arguments=lambda i: ([bodies, pull[i]], [n]),
        peers={f"Triton {m}x{step}": partial(triton, m, step) for m, step in ((64, 32), (128, 16))},
    )


def rows() -> list[Row]:
    return [
        plain_row(partial(recurrent_attention, 1024, 256)),
        plain_row(partial(softmax_backward, 65536)),
        plain_row(partial(quantize_blocks, 7168, 16384)),
        plain_row(partial(upsample, 256, 256)),
        plain_row(partial(nbody, 32768)),
    ]
