"""The library's block-scaled fp8 matmuls, and its experts' layer at Qwen3-30B-A3B's shapes."""

from dataclasses import replace
from functools import partial
from typing import Any

import torch
from results import Reach
from row import Row, Work, empty, integers, random, untuned

from families import four_bit, scaled

E4M3 = torch.float8_e4m3fn


def through_cublas(*tensors: Any) -> torch.Tensor:
    """Takes x, w, their scales and y. cuBLASLt wants the scales of x by columns."""
    x, w, x_scales, w_scales, y = tensors
    return torch._scaled_mm(x, w.T, x_scales, w_scales.T, out_dtype=y.dtype, out=y)


def by_columns(scales: torch.Tensor) -> torch.Tensor:
    return scales.mT.contiguous().mT


def dense(m: int, n: int, k: int) -> Work:
    work = scaled.block_scaled_matmul(m, n, k)
    parameters: Any = work.arguments(0)[0]
    x, x_scales, w, w_scales, y = parameters
    theirs = x, w, by_columns(x_scales), w_scales, y
    return replace(
        work,
        arguments=lambda _: ([x, w, x_scales, w_scales, y], [m, n, k]),
        peers={**work.peers, "cuBLASLt": lambda _: through_cublas(*theirs)},
    )


def random_fp8(experts: int, n: int, k: int) -> tuple[torch.Tensor, torch.Tensor]:
    scales = (torch.rand(experts, n // 128, k // 128, device="cuda") + 0.5) * k**-0.5
    return random(experts, n, k, dtype=E4M3), scales


def fp8_values(w: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
    return w.double() * scales.repeat_interleave(128, -2).repeat_interleave(128, -1)


def grouped(experts: int, m: int, n: int, k: int) -> Work:
    (w, w_scales), x = random_fp8(experts, n, k), random(experts, m, k, dtype=E4M3)
    x_scales, y = torch.rand(experts, m, k // 128, device="cuda") + 0.5, empty(1, experts, m, n)
    starts, columns = integers(range(0, experts * m + 1, m)), by_columns(x_scales)

    def one_by_one(_: int) -> torch.Tensor:
        for tensors in zip(x, w, columns, w_scales, y[0], strict=True):
            through_cublas(*tensors)
        return y[0]

    return Work(
        flops=2 * experts * m * n * k,
        traffic=x.nbytes + w.nbytes + y.nbytes,
        reference=x.double() * x_scales.repeat_interleave(128, 2) @ fp8_values(w, w_scales).mT,
        slack=1e-2,
        outputs=y,
        arguments=lambda _: ([x, w, x_scales, w_scales, starts, y], [experts, experts * m, n, k]),
        peers={"cuBLASLt": one_by_one},
    )


def random_matrices(entry: str, experts: int, n: int, k: int) -> tuple[Any, ...]:
    """The weights and the scales that the entry takes, and a function for one expert's values."""
    if entry == "mixture":
        w = random(experts, n, k, scale=k**-0.5)
        return w, None, lambda e: w[e].double()
    if entry == "fp8_mixture":
        w, scales = random_fp8(experts, n, k)
        return w, scales, lambda e: fp8_values(w[e], scales[e])
    codes = four_bit.random_codes(experts, n, k)
    scales = torch.randint(119, 122, (experts, k // 32, n), dtype=torch.uint8, device="cuda")
    factors = (scales.mT.double() - 127).exp2()
    return (
        four_bit.repacked(codes),
        scales,
        lambda e: four_bit.fp4_values(codes[e]) * factors[e].repeat_interleave(32, 1),
    )


def layer(entry: str, tokens: int) -> Work:
    """The traffic is the weights of the experts that some token chose."""
    experts, top, n, k = 128, 8, 768, 2048
    x, y = random(tokens, k), empty(1, tokens, k)
    weights, chosen = random(tokens, experts, dtype=torch.float32).softmax(1).topk(top)
    shapes = (n, k), (n, k), (k, n)
    matrices, scales, values = zip(
        *(random_matrices(entry, experts, *shape) for shape in shapes), strict=True
    )
    stored = [each for each in matrices + scales if each is not None]

    reference = torch.zeros_like(x, dtype=torch.float64)
    for e in range(experts):
        own, place = (chosen == e).nonzero().T
        inputs, (gate, up, down) = x[own].double(), (each(e) for each in values)
        hidden = torch.nn.functional.silu(inputs @ gate.T) * (inputs @ up.T)
        reference[own] += hidden @ down.T * weights[own, place, None]
    parameters = [x, chosen.int(), weights, *stored, y]
    return Work(
        flops=6 * tokens * top * n * k,
        traffic=len(chosen.unique()) * sum(each[0].nbytes for each in stored),
        reference=reference,
        # With fp8 weights, the activations are rounded to three bits twice.
        slack=0.4 if entry == "fp8_mixture" else 2e-2,
        outputs=y,
        arguments=lambda _: (parameters, [tokens, experts, n, k]),
    )


def rows() -> list[Row]:
    blocks = {"Kiln": untuned("quantized", "fp8_matmul_blocks")}
    groups = {"Kiln": untuned("mixture", "grouped_fp8_matmul")}
    return [
        *(
            Row(f"fp8 blocks {m}x{n}x{k}", blocks, partial(dense, m, n, k), Reach(1.0))
            for m, n, k in ((4096, 4096, 7168), (4096, 7168, 2048))
        ),
        *(
            Row(
                f"fp8 grouped {e}x{m}x4096x7168",
                groups,
                partial(grouped, e, m, 4096, 7168),
                Reach(1.0),
            )
            for e, m in ((4, 2048), (8, 256))
        ),
        *(
            Row(
                f"{entry} {tokens}",
                {"Kiln": untuned("mixture", entry)},
                partial(layer, entry, tokens),
                Reach(copy=0.85) if tokens < 1024 else Reach(),
            )
            for entry in ("mixture", "fp8_mixture", "mxfp4_mixture")
            for tokens in (16, 512, 8192)
        ),
    ]
