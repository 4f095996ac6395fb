"""Quantized, routed and small matmuls of inference, beside Triton."""

from functools import partial

import torch
from row import Row, Work, empty, integers, plain_row, random, shuffled
from triton_peers import inference
from triton_peers.matmul import in_tiles


def int8_matmul(m: int, n: int, k: int) -> Work:
    a, b = (random(rows, k, scale=24, dtype=torch.int8) for rows in (m, n))
    a_scales, b_scales = (torch.rand(rows, device="cuda") + 0.5 for rows in (m, n))
    c = empty(1, m, n)

    def triton(columns: int, warps: int, i: int) -> torch.Tensor:
        tensors = (in_tiles(a, 128, 128), in_tiles(b, columns, 128), in_tiles(c, 128, columns))
        inference.int8_matmul[(m // 128 * (n // columns),)](
            *tensors, a_scales, b_scales, m, n, k, columns, num_warps=warps, num_stages=3
        )
        return c[i]

    return Work(
        flops=2 * m * n * k,
        traffic=a.nbytes + b.nbytes + c.nbytes,
        reference=a.double() @ b.double().T * a_scales[:, None] * b_scales,
        slack=1e-5,
        outputs=c,
        arguments=lambda i: ([a, a_scales, b, b_scales, c[i]], [m, n, k]),
        peers={"Triton 128": partial(triton, 128, 4), "Triton 256": partial(triton, 256, 8)},
    )


def expert_matmul(count: int, share: int, n: int, k: int) -> Work:
    """Each of `count` experts has `share` rows."""
    m, padding = count * share, -share % 64
    x, w, y = random(m, k), random(count, n, k), empty(1, m, n)
    owned, gates = shuffled(m).view(count, share), torch.rand(m, device="cuda") + 0.5
    order = torch.nn.functional.pad(owned, (0, padding), value=m).flatten()
    blocks = len(order) // 64
    experts = integers([block * count // blocks for block in range(blocks)])
    reference = empty(m, n, dtype=torch.float64)
    for rows, weights in zip(owned.long(), w, strict=True):
        reference[rows] = x[rows].double() @ weights.double().T * gates[rows, None]
    inputs = (x, w, order, experts, gates)

    def triton(columns: int, stages: int, i: int) -> torch.Tensor:
        inference.expert_matmul[(blocks * n // columns,)](
            *inputs, y, m, n, k, blocks, columns, num_warps=4, num_stages=stages
        )
        return y[i]

    return Work(
        flops=2 * m * n * k,
        traffic=x.nbytes + w.nbytes + y.nbytes,
        reference=reference,
        slack=1e-3,
        outputs=y,
        arguments=lambda i: ([*inputs, y[i]], [m, n, k, count, blocks]),
        peers={"Triton 128": partial(triton, 128, 4), "Triton 256": partial(triton, 256, 3)},
    )


def fp8_decode(batch: int, groups: int, length: int) -> Work:
    group, size = 16, 128
    scale = size**-0.5
    q, o = random(batch, groups, group, size), empty(1, batch, groups, group, size)
    k, v = (random(batch, groups, length, size, dtype=torch.float8_e4m3fn) for _ in range(2))
    inputs = (q, k, v, integers([length] * batch))

    def attend(b: int) -> torch.Tensor:
        return (q[b].double() * scale @ k[b].double().mT).softmax(-1) @ v[b].double()

    def triton(step: int, stages: int, i: int) -> torch.Tensor:
        inference.fp8_decode[(batch * groups,)](
            *inputs, o, scale, groups, group, length, size, step, num_stages=stages
        )
        return o[i]

    return Work(
        flops=0,
        traffic=k.nbytes + v.nbytes,
        reference=torch.stack([attend(b) for b in range(batch)]),
        slack=2e-2,
        outputs=o,
        arguments=lambda i: ([*inputs, o[i], scale], [batch, groups, length]),
        peers={f"Triton {t}": partial(triton, t, stages) for t, stages in ((64, 3), (128, 2))},
    )


def window_attention(windows: int, heads: int) -> Work:
    length, size = 64, 32
    scale = size**-0.5
    qkv, bias = random(windows, length, 3, heads, size), random(heads, length, length)
    o = empty(1, windows, length, heads, size)
    q, k, v = qkv.double().permute(2, 0, 3, 1, 4)

    def triton(warps: int, i: int) -> torch.Tensor:
        grid = (windows * heads,)
        inference.window_attention[grid](qkv, bias, o, scale, heads, length, size, num_warps=warps)
        return o[i]

    return Work(
        flops=0,
        traffic=qkv.nbytes + o.nbytes,
        reference=((q @ k.mT * scale + bias).softmax(-1) @ v).transpose(1, 2),
        slack=2e-2,
        outputs=o,
        arguments=lambda i: ([qkv, bias, o[i], scale], [windows, heads]),
        peers={f"Triton {warps}": partial(triton, warps) for warps in (2, 4)},
    )


def indexer(m: int, n: int, heads: int) -> Work:
    size = 128
    q, k, weights = random(m, heads, size), random(n, size), random(heads, m, dtype=torch.float32)
    scores = empty(1, m, n, dtype=torch.float32)
    reference = torch.zeros_like(scores[0], dtype=torch.float64)
    for h in range(heads):
        reference += (q[:, h].double() @ k.double().T).relu() * weights[h, :, None]

    def triton(rows: int, i: int) -> torch.Tensor:
        tensors = (in_tiles(q.flatten(1), rows, size), in_tiles(k, 128, size), weights, scores)
        inference.indexer[(n // 128, m // rows)](
            *tensors, m, n, heads, size, rows, num_warps=rows // 16, num_stages=3
        )
        return scores[i]

    return Work(
        flops=2 * m * n * heads * size,
        traffic=q.nbytes + k.nbytes + scores.nbytes,
        reference=reference,
        slack=1e-3,
        outputs=scores,
        arguments=lambda i: ([q, k, weights, scores[i]], [m, n, heads]),
        peers={f"Triton {rows}": partial(triton, rows) for rows in (64, 128)},
    )


def rows() -> list[Row]:
    return [
        plain_row(partial(int8_matmul, 4096, 8192, 4096)),
        plain_row(partial(expert_matmul, 64, 240, 2048, 1536)),
        plain_row(partial(fp8_decode, 64, 8, 4096)),
        plain_row(partial(window_attention, 2048, 12)),
        plain_row(partial(indexer, 2048, 8192, 32)),
    ]
