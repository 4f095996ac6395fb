"""Products with e4m3 operands, and with four-bit weights."""

from functools import cache, partial

import torch
from harness import count_copies
from results import Reach
from row import Call, Row, Work, each, empty, from_examples, from_library, random
from triton_peers import matmul as triton_matmul

from families.products import through_cublas

E4M3 = torch.float8_e4m3fn
GROUP = 128


def fp8(m: int, n: int, k: int) -> Work:
    traffic = m * k + n * k + 2 * m * n
    sets = count_copies(traffic)
    a, b, c = random(sets, m, k, dtype=E4M3), random(sets, n, k, dtype=E4M3), empty(sets, m, n)
    one = torch.ones(1, device="cuda")

    def scaled(i: int) -> torch.Tensor:
        return torch._scaled_mm(a[i], b[i].T, one, one, out_dtype=c.dtype, use_fast_accum=False)

    return Work(
        flops=2 * m * n * k,
        traffic=traffic,
        reference=a[0].double() @ b[0].double().T,
        slack=3e-3,  # Hopper keeps fewer bits within each 128 terms.
        outputs=c,
        arguments=lambda i: ([a[i], b[i], one, one, c[i]], [m, n, k]),
        peers={"cuBLASLt": scaled} | triton_matmul.peers(a, b, c),
    )


def mixed(m: int, n: int, k: int) -> Work:
    """An e4m3 matrix by a bf16 one, with a column-major result."""
    traffic = m * k + 2 * n * k + 2 * m * n
    sets = count_copies(traffic)
    a, b, d = random(sets, m, k, dtype=E4M3), random(sets, n, k), empty(sets, n, m)
    ones = torch.ones(m, device="cuda")

    def transposed(call: Call, i: int) -> torch.Tensor:
        return each(call(i))[0].T

    # Triton is spared the transposition: it writes its result row by row.
    row_major = triton_matmul.peers(a, b, d.view(sets, m, n))
    return Work(
        flops=2 * m * n * k,
        traffic=traffic,
        reference=b[0].double() @ a[0].double().T,
        slack=1e-3,
        outputs=d,
        arguments=lambda i: ([b[i], a[i], ones, d[i]], [n, m, k]),
        other_arguments={"Kiln example": lambda i: ([a[i], b[i], d[i]], [m, n, k])},
        peers=through_cublas(lambda i: torch.mm(b[i], a[i].to(b.dtype).T, out=d[i]))
        | {name: partial(transposed, call) for name, call in row_major.items()},
    )


def in_bytes(codes: torch.Tensor) -> torch.Tensor:
    return (codes[..., 0::2] | codes[..., 1::2] << 4).contiguous()


def int4(m: int, n: int, k: int) -> Work:
    traffic = n * k // 2 + 2 * (m * k + k // GROUP * n + m * n)
    sets = count_copies(traffic)
    x, y = random(sets, m, k), empty(sets, m, n)
    scales = random(sets, k // GROUP, n, scale=0.01)
    # The weight is its code minus 8.
    codes = torch.randint(16, (sets, n, k), dtype=torch.uint8, device="cuda")
    plain = in_bytes(codes)
    signed = plain ^ 0x88
    # What `repack_int4` gives. Like PyTorch's layout, it is made once and outside the timing.
    ours = in_bytes(codes.unflatten(-1, (-1, 4, 8)).transpose(-1, -2).flatten(2))
    points = torch.full((sets, k // GROUP, n // 2), 0x88, dtype=torch.uint8, device="cuda")
    weights = (codes[0].double() - 8) * scales[0].double().T.repeat_interleave(GROUP, dim=1)

    @cache
    def repacked() -> list[tuple[torch.Tensor, torch.Tensor]]:
        pairs = plain << 4 | plain >> 4
        with_zeros = torch.stack([scales, torch.zeros_like(scales)], dim=-1)
        return [
            (torch._convert_weight_to_int4pack(pairs[i], 8), with_zeros[i]) for i in range(sets)
        ]

    def pytorch(i: int) -> torch.Tensor:
        packed, with_zeros = repacked()[i]
        return torch._weight_int4pack_mm(x[i], packed, GROUP, with_zeros)

    return Work(
        flops=2 * m * n * k,
        traffic=traffic,
        reference=x[0].double() @ weights.T,
        slack=1e-3,
        outputs=y,
        arguments=lambda i: ([x[i], ours[i], scales[i], points[i], y[i]], [m, n, k]),
        other_arguments={
            "Kiln not repacked": lambda i: (
                [x[i], plain[i], scales[i], points[i], y[i]],
                [m, n, k],
            ),
            "Kiln example": lambda i: ([x[i], signed[i], scales[i], y[i]], [m, n, k]),
        },
        peers={"PyTorch": pytorch},
    )


def rows() -> list[Row]:
    fp8_kernels = {"Kiln": from_library("quantized", "fp8_matmul")}
    mixed_kernels = {
        "Kiln": from_library("quantized", "mixed_matmul"),
        "Kiln example": from_examples("mixed_matmul"),
    }
    int4_kernels = {
        "Kiln": from_library("quantized", "int4_matmul_repacked"),
        "Kiln not repacked": from_library("quantized", "int4_matmul"),
        "Kiln example": from_examples("int4_matmul"),
    }
    return [
        *(
            Row(f"e4m3 {n}x{n}x{n}", fp8_kernels, partial(fp8, n, n, n), Reach(0.95))
            for n in (4096, 8192)
        ),
        Row("mixed 5120x4096x4096", mixed_kernels, partial(mixed, 5120, 4096, 4096), Reach(1.22)),
        *(
            Row(f"int4 {m}x14336x4096", int4_kernels, partial(int4, m, 14336, 4096), reach)
            for m, reach in ((1, Reach(2.0, copy=0.92)), (16, Reach(5.0, copy=0.92)))
        ),
    ]
