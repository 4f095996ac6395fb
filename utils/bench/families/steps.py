"""Small steps of a model, without a matmul. Each row's tensors far exceed the L2."""

from functools import partial

import torch
from plain import beside_triton, tried
from row import Row, Work, empty, plain_row, random
from triton_peers import steps


def triangular_inverse(batch: int) -> Work:
    a = random(batch, 16, 16, scale=0.25, dtype=torch.float32)
    # The inverse of I + A is (I - A)(I + A^2)(I + A^4)(I + A^8), since A^16 is zero.
    power, identity = a.double().tril(-1), torch.eye(16, device="cuda")
    reference = identity - power
    for _ in range(3):
        power = power @ power
        reference = reference @ (identity + power)
    return beside_triton(
        steps.triangular_inverse,
        lambda _: (batch,),
        tried("num_warps", (1,), (2,)),
        inputs=[a],
        outputs=[torch.empty_like(a)],
        sizes=[batch],
        reference=reference,
        slack=1e-5,
    )


def selective_scan(batch: int, length: int, channels: int) -> Work:
    x, dt = random(batch, length, channels), random(batch, length, channels, scale=0.1).abs()
    a = -random(channels, 16, dtype=torch.float32).abs()
    b, c = (random(batch, length, 16) for _ in range(2))
    state, reference = torch.zeros((), device="cuda"), x.double()
    for t in range(length):
        step = dt[:, t, :, None].double()
        state = state * (step * a).exp() + step * x[:, t, :, None] * b[:, t, None]
        reference[:, t] = (state * c[:, t, None]).sum(-1)
    return beside_triton(
        steps.selective_scan,
        lambda c: (channels // c["BC"], batch),
        tried("BC num_warps", (64, 4), (64, 1), (32, 1)),
        inputs=[x, dt, a, b, c],
        outputs=[torch.empty_like(x)],
        sizes=[batch, length, channels],
        reference=reference,
    )


def dequantize_nf4(n: int) -> Work:
    packed = torch.randint(256, (n,), dtype=torch.uint8, device="cuda")
    table, scales = (random(size, dtype=torch.float32) for size in (16, n // 32))
    codes = torch.stack([packed >> 4, packed & 15], 1).view(-1, 64).int()
    return beside_triton(
        steps.dequantize_nf4,
        lambda c: (n // c["BN"],),
        tried("BN num_warps", (1024, 4), (512, 4)),
        inputs=[packed, table, scales],
        outputs=[empty(2 * n)],
        sizes=[n],
        reference=(table.double()[codes] * scales[:, None]).flatten(),
    )


def norm_rotary(m: int, heads: int) -> Work:
    x, gain, angles = random(m, heads, 128), random(128), random(m, 64, dtype=torch.float32)
    normal = torch.nn.functional.rms_norm(x.double(), [128], gain.double(), 1e-6)
    pairs = torch.view_as_complex(normal.unflatten(2, (64, 2)))
    cos, sin = angles.double().cos(), angles.double().sin()
    return beside_triton(
        steps.norm_rotary,
        lambda c: (heads // c["BH"], m),
        tried("BH num_warps", (16, 4), (32, 4), (16, 1)),
        inputs=[x, gain, angles],
        outputs=[torch.empty_like(x)],
        sizes=[m, heads],
        reference=torch.view_as_real(pairs * torch.complex(cos, sin)[:, None]).flatten(2),
    )


def greedy_tokens(m: int, vocabulary: int) -> Work:
    """The penalty is a power of two, so that no rounding decides between tokens."""
    logits, penalty = random(m, vocabulary), 0.5
    counts = torch.randint(3, (m, vocabulary), dtype=torch.uint8, device="cuda")
    return beside_triton(
        steps.greedy_tokens,
        lambda _: (m,),
        tried("BV num_warps", (2048, 4), (8192, 8)),
        inputs=[logits, counts, penalty],
        outputs=[empty(m, dtype=torch.int32)],
        sizes=[m, vocabulary],
        reference=(logits.double() - penalty * counts).argmax(1).double(),
    )


def rows() -> list[Row]:
    return [
        plain_row(partial(triangular_inverse, 131072)),
        plain_row(partial(selective_scan, 32, 256, 4096)),
        plain_row(partial(dequantize_nf4, 58720256)),
        plain_row(partial(norm_rotary, 16384, 32)),
        plain_row(partial(greedy_tokens, 512, 131072)),
    ]
