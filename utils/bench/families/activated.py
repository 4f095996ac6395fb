"""Matmuls with work on an operand before them or on the result after, beside Triton."""

from functools import partial
from itertools import accumulate, pairwise

import torch
from row import Result, Row, Work, empty, integers, plain_row, random
from torch.nn import functional
from triton_peers import activated
from triton_peers.matmul import in_tiles


def dequantize_matmul(m: int, n: int, k: int) -> Work:
    x, w, y = random(m, k), random(n, k, scale=24, dtype=torch.int8), empty(1, m, n)
    scales = torch.rand(n, device="cuda") + 0.5

    def triton(rows: int, i: int) -> torch.Tensor:
        tensors = (in_tiles(x, rows, 64), in_tiles(w, 128, 64), in_tiles(y, rows, 128), scales)
        activated.dequantize_matmul[(m // rows * (n // 128),)](
            *tensors, m, n, k, rows, num_warps=8, num_stages=4
        )
        return y[i]

    return Work(
        flops=2 * m * n * k,
        traffic=x.nbytes + w.nbytes + y.nbytes,
        reference=x.double() @ w.double().T * scales,
        slack=1e-3,
        outputs=y,
        arguments=lambda i: ([x, w, scales, y[i]], [m, n, k]),
        peers={"cuBLAS": lambda _: x @ w.bfloat16().T * scales.bfloat16()}
        | {f"Triton {rows}": partial(triton, rows) for rows in (128, 256)},
    )


def cross_attention(heads: int, length: int) -> Work:
    size, prompt = 64, 77
    scale = size**-0.5
    q, o = random(heads, length, size), empty(1, heads, length, size)
    k, v = (random(heads, prompt, size) for _ in range(2))

    def triton(rows: int, i: int) -> torch.Tensor:
        grid = (length // rows, heads)
        activated.cross_attention[grid](q, k, v, o, scale, length, size, prompt, rows)
        return o[i]

    return Work(
        flops=0,
        traffic=2 * (q.nbytes + k.nbytes),
        reference=(q.double() * scale @ k.double().mT).softmax(-1) @ v.double(),
        slack=2e-2,
        outputs=o,
        arguments=lambda i: ([q, k, v, o[i], scale], [heads, length]),
        peers={
            "PyTorch": lambda _: functional.scaled_dot_product_attention(q[None], k[None], v[None])[
                0
            ]
        }
        | {f"Triton {rows}": partial(triton, rows) for rows in (64, 128)},
    )


def swiglu_backward(m: int, n: int, k: int) -> Work:
    dy, w, gate, up = random(m, k), random(k, n), random(m, n), random(m, n)
    dgate, dup = empty(1, m, n), empty(1, m, n)
    grads, share = dy.double() @ w.double(), gate.double().sigmoid()

    def triton(columns: int, i: int) -> Result:
        tensors = (in_tiles(dy, 128, 64), in_tiles(w, 64, columns), gate, up, dgate, dup)
        activated.swiglu_backward[(m // 128 * (n // columns),)](
            *tensors, m, n, k, columns, num_warps=8, num_stages=3
        )
        return [dgate[i], dup[i]]

    return Work(
        flops=2 * m * n * k,
        traffic=dy.nbytes + w.nbytes + 4 * up.nbytes,
        reference=[grads * up * share * (1 + gate * (1 - share)), grads * gate * share],
        slack=1e-3,
        outputs=[dgate, dup],
        arguments=lambda i: ([dy, w, gate, up, dgate[i], dup[i]], [m, n, k]),
        peers={f"Triton {columns}": partial(triton, columns) for columns in (128, 256)},
    )


def silu_attention(batch: int, longest: int, heads: int) -> Work:
    """The histories are a quarter of the longest, a half, three quarters and all of it, in turn."""
    size = 128
    scale, lengths = size**-0.5, [longest // 4 * (b % 4 + 1) for b in range(batch)]
    ends = list(accumulate(lengths, initial=0))
    q, k, v = (random(ends[-1], heads, size) for _ in range(3))
    starts, o = integers(ends), empty(1, *q.shape)

    def attend(start: int, stop: int) -> torch.Tensor:
        queries, keys, values = (t[start:stop].double().transpose(0, 1) for t in (q, k, v))
        return (functional.silu(queries @ keys.mT * scale).tril() @ values).transpose(0, 1)

    def triton(rows: int, i: int) -> torch.Tensor:
        blocks = ((q, rows), (k, 64), (v, 64), (o[i], rows))
        tensors = (in_tiles(tensor.flatten(1), height, size) for tensor, height in blocks)
        activated.silu_attention[(longest // rows, heads, batch)](
            *tensors, starts, scale, size, rows, num_warps=rows // 16, num_stages=2
        )
        return o[i]

    return Work(
        flops=2 * heads * size * sum(length**2 for length in lengths),
        traffic=4 * q.nbytes,
        reference=torch.cat([attend(*span) for span in pairwise(ends)]),
        slack=2e-2,
        outputs=o,
        arguments=lambda i: ([q, k, v, starts, o[i], scale], [batch, len(q), heads]),
        peers={f"Triton {rows}": partial(triton, rows) for rows in (64, 128)},
    )


def rotate_quantize(m: int) -> Work:
    size = 128
    x, rotation = random(m, size), random(size, size)
    y, scales = empty(1, m, size, dtype=torch.float8_e4m3fn), empty(1, m, dtype=torch.float32)
    rotated = x.double() @ rotation.double()
    scale = rotated.abs().amax(1) / 448

    def triton(rows: int, i: int) -> Result:
        activated.rotate_quantize[(m // rows,)](x, rotation, y, scales, size, rows)
        return [y[i], scales[i]]

    return Work(
        flops=0,
        traffic=x.nbytes + y.nbytes + scales.nbytes,
        reference=[rotated / scale[:, None], scale],
        slack=1e-4,
        outputs=[y, scales],
        arguments=lambda i: ([x, rotation, y[i], scales[i]], [m]),
        peers={f"Triton {rows}": partial(triton, rows) for rows in (64, 128)},
    )


def rows() -> list[Row]:
    return [
        plain_row(partial(dequantize_matmul, 1024, 8192, 4096)),
        plain_row(partial(cross_attention, 160, 4096)),
        plain_row(partial(swiglu_backward, 8192, 5632, 2048)),
        plain_row(partial(silu_attention, 64, 2048, 4)),
        plain_row(partial(rotate_quantize, 524288)),
    ]
