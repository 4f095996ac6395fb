"""Kernels that walk, gather or scatter rows, beside Triton and PyTorch."""

from functools import partial

import torch
from row import Result, Row, Work, empty, plain_row, random, shuffled
from torch.nn import functional
from triton_peers import rowwise


def add_layernorm(m: int) -> Work:
    n = 5120
    x, before, weight, bias = random(m, n), random(1, m, n), random(n), random(n)
    residual, y = empty(1, m, n), empty(1, m, n)
    h = x.double() + before[0]

    def triton(warps: int, i: int) -> Result:
        rowwise.add_layernorm[(m,)](x, residual, weight, bias, y, n, 8192, num_warps=warps)
        return [residual[i], y[i]]

    return Work(
        flops=0,
        traffic=4 * x.nbytes,
        reference=[h, functional.layer_norm(h, [n], weight.double(), bias.double())],
        slack=1e-4,
        outputs=[residual, y],
        initial=[before, torch.full_like(y, torch.nan)],
        arguments=lambda i: ([x, residual[i], weight, bias, y[i]], [m]),
        peers={f"Triton {warps}": partial(triton, warps) for warps in (8, 16)},
    )


def combine_experts(m: int, n: int) -> Work:
    chosen = 8
    x, rows, y = random(m * chosen, n), shuffled(m * chosen).view(m, chosen), empty(1, m, n)
    gates = torch.rand(m, chosen, device="cuda")

    def triton(block: int, warps: int, i: int) -> torch.Tensor:
        grid = (m * n // block,)
        rowwise.combine_experts[grid](x, rows, gates, y, n, chosen, block, num_warps=warps)
        return y[i]

    return Work(
        flops=0,
        traffic=x.nbytes + y.nbytes,
        reference=(x[rows.long()] * gates.double()[..., None]).sum(1),
        slack=1e-5,
        outputs=y,
        arguments=lambda i: ([x, rows, gates, y[i]], [m, n, m * chosen]),
        peers={f"Triton {block}": partial(triton, block, 4) for block in (1024, 2048)},
    )


def depthwise_conv(batch: int, size: int, channels: int) -> Work:
    side = 7
    x, w = random(batch, size, size, channels), random(side, side, channels)
    y = empty(1, *x.shape)
    filters = w.permute(2, 0, 1)[:, None].contiguous(memory_format=torch.channels_last)

    def convolve(images: torch.Tensor) -> torch.Tensor:
        planes, weights = images.permute(0, 3, 1, 2), filters.to(images.dtype)
        result = functional.conv2d(planes, weights, padding=side // 2, groups=channels)
        return result.permute(0, 2, 3, 1)

    def triton(block: int, i: int) -> torch.Tensor:
        grid = (channels // 64, size // block, batch * size)
        rowwise.depthwise_conv[grid](x, w, y, size, size, channels, side, block)
        return y[i]

    return Work(
        flops=2 * x.numel() * side * side,
        traffic=2 * x.nbytes,
        reference=convolve(x.double()),
        slack=1e-5,
        outputs=y,
        arguments=lambda i: ([x, w, y[i]], [batch, size, size, channels]),
        peers={"cuDNN": lambda _: convolve(x)}
        | {f"Triton {block}": partial(triton, block) for block in (32, 64)},
    )


def kl_divergence(m: int, v: int) -> Work:
    teacher, student, loss = random(m, v), random(m, v), empty(1, m, dtype=torch.float32)
    p, q = teacher.double().log_softmax(1), student.double().log_softmax(1)

    def triton(block: int, warps: int, i: int) -> torch.Tensor:
        rowwise.kl_divergence[(m,)](teacher, student, loss, v, block, num_warps=warps)
        return loss[i]

    return Work(
        flops=0,
        traffic=2 * teacher.nbytes,
        reference=(p.exp() * (p - q)).sum(1),
        slack=1e-4,
        outputs=loss,
        arguments=lambda i: ([teacher, student, loss[i]], [m, v]),
        peers={f"Triton {block}": partial(triton, block, 4) for block in (2048, 4096)},
    )


def embedding_backward(m: int, n: int, v: int) -> Work:
    grads, ids = random(m, n), torch.randint(v, (m,), dtype=torch.int32, device="cuda")
    before = random(1, v, n, dtype=torch.float32)
    table = torch.empty_like(before)

    def triton(block: int, i: int) -> torch.Tensor:
        rowwise.embedding_backward[(n // 256, m // block)](grads, ids, table, n, block)
        return table[i]

    return Work(
        flops=0,
        traffic=5 * grads.nbytes,
        reference=before[0].double().index_add(0, ids, grads.double()),
        slack=1e-5,
        outputs=table,
        initial=before,
        arguments=lambda i: ([grads, ids, table[i]], [m, n, v]),
        peers={f"Triton {block}": partial(triton, block) for block in (4, 16)},
    )


def rows() -> list[Row]:
    return [
        plain_row(partial(add_layernorm, 16384)),
        plain_row(partial(combine_experts, 4096, 4096)),
        plain_row(partial(depthwise_conv, 32, 64, 256)),
        plain_row(partial(kl_divergence, 2048, 65536)),
        plain_row(partial(embedding_backward, 16384, 2048, 32768)),
    ]
