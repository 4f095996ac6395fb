"""The library's matmuls on int4, MXFP4 and NVFP4 weights, beside Humming."""

from dataclasses import replace
from functools import cache, partial
from typing import Any

import torch
from harness import Program, count_copies
from results import Reach
from row import Row, Work, empty, random, untuned

from families.quantised import in_bytes

N, K = 14336, 4096
MAGNITUDES = [0, 0.5, 1, 1.5, 2, 3, 4, 6]
# The block, the type of its scale, and Humming's description.
FORMATS: dict[str, tuple[int, torch.dtype, dict[str, object]]] = {
    "int4": (128, torch.bfloat16, {"dtype": "uint4", "has_zero_point": True}),
    "mxfp4": (32, torch.float8_e8m0fnu, {"dtype": "float4e2m1", "scale_dtype": "float8e8m0"}),
    "nvfp4": (
        16,
        torch.float8_e4m3fn,
        {"dtype": "float4e2m1", "scale_dtype": "float8e4m3", "scale_2_type": "tensor"},
    ),
}


def random_codes(*shape: int) -> torch.Tensor:
    return torch.randint(16, shape, dtype=torch.uint8, device="cuda")


def repacked(codes: torch.Tensor) -> torch.Tensor:
    """What `repack_int4` and `repack_fp4` give."""
    return in_bytes(codes.unflatten(-1, (-1, 4, 8)).mT.flatten(-3))


def fp4_values(codes: torch.Tensor) -> torch.Tensor:
    magnitudes = torch.tensor(MAGNITUDES, dtype=torch.float64, device="cuda")
    return torch.cat([magnitudes, -magnitudes])[codes.int()]


def matmul(name: str, m: int, n: int, k: int) -> Work:
    """Both contenders put their weights in order once, outside the timing."""
    block, scale_type, description = FORMATS[name]
    traffic = n * k // 2 + n * k // block * scale_type.itemsize + 2 * m * (k + n)
    sets = count_copies(traffic)
    x, y = random(sets, m, k), empty(sets, m, n)
    codes, points = random_codes(sets, n, k), random_codes(sets, k // block, n)
    scales = (torch.rand(sets, k // block, n, device="cuda") / 4 + 0.05).to(scale_type)
    one, ours = torch.ones(sets, 1, device="cuda"), repacked(codes)
    extras = {"int4": [in_bytes(points)], "nvfp4": [one]}.get(name, [])

    def spread(each: torch.Tensor) -> torch.Tensor:
        return each[0].float().double().T.repeat_interleave(block, 1)

    values = codes[0] - spread(points) if name == "int4" else fp4_values(codes[0])

    @cache
    def layer(i: int) -> Any:
        from humming.layer import HummingLayer

        made = HummingLayer(n, k, {**description, "group_size": block}, torch_dtype=x.dtype).cuda()
        made.load_from_tensors(
            {
                "weight": in_bytes(codes[i]).view(torch.int32),
                "weight_scale": scales[i].T,
                "zero_point": in_bytes(points[i]).view(torch.int32).T,
                "weight_scale_2": one[i],
            }
        )
        made.transform()
        return made

    def humming(i: int) -> Any:
        return [layer(each) for each in range(sets)][i](x[i])

    work = Work(
        flops=2 * m * n * k if m > 64 else 0,
        traffic=traffic,
        reference=x[0].double() @ (values * spread(scales)).T,
        slack=1e-3,
        outputs=y,
        arguments=lambda i: ([x[i], ours[i], scales[i], *(e[i] for e in extras), y[i]], [m, n, k]),
        peers={"Humming": humming},
    )
    # Like Humming, that kernel rounds each weight to bf16.
    return replace(work, other_work={"Kiln rounded": replace(work, slack=2e-2)})


def kernels(name: str, m: int) -> dict[str, Program]:
    file = "quantized" if name == "int4" else "microscaled"
    program = untuned(file, f"{name}_matmul_repacked")
    if name == "int4" and m > 128:
        return {"Kiln": program, "Kiln rounded": replace(program, defines={"ROUNDED": True})}
    return {"Kiln": program}


def rows() -> list[Row]:
    return [
        Row(f"{name} {m}x{N}x{K}", kernels(name, m), partial(matmul, name, m, N, K), Reach(1.0))
        for name in FORMATS
        for m in (1, 16, 64, 256, 2048)
    ]
