"""Matmuls along a sequence, and one in tf32, beside Triton and cuBLAS."""

from functools import partial

import torch
from row import Row, Work, empty, plain_row, random
from torch.nn import functional
from triton_peers import sequences
from triton_peers.matmul import in_tiles


def tf32_matmul(n: int) -> Work:
    a, b = (random(n, n, dtype=torch.float32) for _ in range(2))
    c = empty(1, n, n, dtype=torch.float32)

    def cublas(i: int) -> torch.Tensor:
        torch.set_float32_matmul_precision("high")
        torch.mm(a, b, out=c[i])
        torch.set_float32_matmul_precision("highest")
        return c[i]

    def triton(columns: int, i: int) -> torch.Tensor:
        grid = (n // 128 * (n // columns),)
        sequences.tf32_matmul[grid](a, b, c, n, columns, num_warps=8, num_stages=3)
        return c[i]

    return Work(
        flops=2 * n**3,
        traffic=3 * a.nbytes,
        reference=a.double() @ b.double(),
        slack=3e-3,
        outputs=c,
        arguments=lambda i: ([a, b, c[i]], [n, n, n]),
        peers={"cuBLAS": cublas} | {f"Triton {w}": partial(triton, w) for w in (128, 256)},
    )


def sink_attention(length: int, heads: int) -> Work:
    size, group, window = 64, 8, 128
    scale = size**-0.5
    q, o = random(length, heads, size), empty(1, length, heads, size)
    k, v = (random(length, heads // group, size) for _ in range(2))
    sinks = random(heads, dtype=torch.float32)
    places = torch.arange(length, device="cuda")

    def attend(rows: torch.Tensor) -> torch.Tensor:
        columns = places[max(int(rows[0]) - window, 0) : int(rows[-1]) + 1]
        keys, values = (t[columns].double().repeat_interleave(group, 1) for t in (k, v))
        scores = torch.einsum("mhd,nhd->hmn", q[rows].double() * scale, keys)
        behind = rows[:, None] - columns
        weights = scores.exp() * ((behind >= 0) & (behind < window))
        weights /= weights.sum(2, keepdim=True) + sinks.double().exp()[:, None, None]
        return torch.einsum("hmn,nhd->mhd", weights, values)

    def triton(step: int, i: int) -> torch.Tensor:
        sequences.sink_attention[(heads, length // 64)](
            q, k, v, sinks, o, scale, heads, group, size, window, step, num_stages=2
        )
        return o[i]

    return Work(
        flops=4 * length * heads * window * size,
        traffic=2 * (q.nbytes + k.nbytes),
        reference=torch.cat([attend(rows) for rows in places.split(512)]),
        slack=2e-2,
        outputs=o,
        arguments=lambda i: ([q, k, v, sinks, o[i], scale], [length, heads]),
        peers={f"Triton {step}": partial(triton, step) for step in (32, 64)},
    )


def chunk_output(chunks: int) -> Work:
    length, size = 64, 128
    q, k, v = (random(chunks, length, size) for _ in range(3))
    decay = (torch.rand(chunks, length, device="cuda") / -32).cumsum(1)
    states, o = random(chunks, size, size), empty(1, chunks, length, size)
    g = decay.double()[..., None]
    scores = (q.double() @ k.double().mT * (g - g.mT).exp()).tril()

    def triton(warps: int, i: int) -> torch.Tensor:
        sequences.chunk_output[(chunks,)](q, k, v, decay, states, o, length, size, num_warps=warps)
        return o[i]

    return Work(
        flops=0,
        traffic=4 * q.nbytes + states.nbytes,
        reference=q.double() @ states.double() * g.exp() + scores @ v.double(),
        slack=2e-2,
        outputs=o,
        arguments=lambda i: ([q, k, v, decay, states, o[i]], [chunks]),
        peers={f"Triton {warps}": partial(triton, warps) for warps in (4, 8)},
    )


def norm_linear(m: int, n: int, k: int) -> Work:
    x, gain, w, y = random(m, k), random(k), random(n, k), empty(1, m, n)

    def triton(columns: int, i: int) -> torch.Tensor:
        tensors = (in_tiles(x, 128, 64), in_tiles(w, columns, 64), in_tiles(y, 128, columns))
        sequences.norm_linear[(m // 128 * (n // columns),)](
            *tensors, gain, m, n, k, columns, num_warps=8, num_stages=3
        )
        return y[i]

    return Work(
        flops=2 * m * n * k,
        traffic=x.nbytes + w.nbytes + y.nbytes,
        reference=functional.rms_norm(x.double(), [k], gain.double(), 1e-6) @ w.double().T,
        slack=2e-2,  # The weighted rows are rounded to bf16.
        outputs=y,
        arguments=lambda i: ([x, gain, w, y[i]], [m, n, k]),
        peers={"cuBLAS": lambda _: functional.rms_norm(x, [k], gain, 1e-6) @ w.T}
        | {f"Triton {columns}": partial(triton, columns) for columns in (128, 256)},
    )


def dilated_conv1d(batch: int, length: int, channels: int) -> Work:
    taps, dilation = 7, 3
    x, w, bias = random(batch, length, channels), random(taps, channels, channels), random(channels)
    y = empty(1, *x.shape)
    padded = functional.pad(x.double(), (0, 0, taps // 2 * dilation, taps // 2 * dilation))
    total = bias.double()
    for tap in range(taps):
        total = total + padded[:, tap * dilation :][:, :length] @ w[tap].double()

    def triton(columns: int, i: int) -> torch.Tensor:
        sequences.dilated_conv1d[(channels // columns, length // 128, batch)](
            x, w, bias, y, length, channels, taps, dilation, columns, num_warps=8, num_stages=3
        )
        return y[i]

    return Work(
        flops=2 * x.numel() * taps * channels,
        traffic=2 * x.nbytes + w.nbytes,
        reference=functional.leaky_relu(total, 0.1),
        slack=1e-3,
        outputs=y,
        arguments=lambda i: ([x, w, bias, y[i]], [batch, length, channels, channels]),
        peers={f"Triton {columns}": partial(triton, columns) for columns in (128, 256)},
    )


def rows() -> list[Row]:
    return [
        plain_row(partial(tf32_matmul, 4096)),
        plain_row(partial(sink_attention, 16384, 64)),
        plain_row(partial(chunk_output, 4096)),
        plain_row(partial(norm_linear, 4096, 6144, 2048)),
        plain_row(partial(dilated_conv1d, 16, 8192, 256)),
    ]
