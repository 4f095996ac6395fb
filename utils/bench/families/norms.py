"""RMSNorm and softmax, along the rows of a matrix."""

from functools import partial

import torch
from harness import count_copies
from results import Reach
from row import Row, Work, empty, from_examples, from_library, random

EPSILON = 1e-5


def normalise(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.rms_norm(x, weight.shape, weight, EPSILON)


def rmsnorm(m: int, n: int) -> Work:
    sets = count_copies(4 * m * n)
    x, weight, y = random(sets, m, n), random(n), empty(sets, m, n)
    compiled = torch.compile(normalise, dynamic=False)
    return Work(
        flops=4 * m * n,
        traffic=4 * m * n,
        reference=normalise(x[0].double(), weight.double()),
        slack=0,
        outputs=y,
        arguments=lambda i: ([x[i], weight, y[i], EPSILON], [m, n]),
        other_arguments={"Kiln example": lambda i: ([x[i], weight, y[i], EPSILON], [m])},
        peers={
            "PyTorch": lambda i: normalise(x[i], weight),
            "torch.compile": lambda i: compiled(x[i], weight),
        },
    )


def along_rows(x: torch.Tensor) -> torch.Tensor:
    return torch.softmax(x, dim=-1)


def softmax(m: int, n: int) -> Work:
    sets = count_copies(4 * m * n)
    x, y = random(sets, m, n), empty(sets, m, n)
    compiled = torch.compile(along_rows, dynamic=False)
    return Work(
        flops=5 * m * n,
        traffic=4 * m * n,
        reference=along_rows(x[0].double()),
        slack=0,
        outputs=y,
        arguments=lambda i: ([x[i], y[i]], [m, n]),
        peers={"PyTorch": lambda i: along_rows(x[i]), "torch.compile": lambda i: compiled(x[i])},
    )


def rows() -> list[Row]:
    norm, soft = (
        {"Kiln": from_library("norms", entry), "Kiln example": from_examples("rows", entry)}
        for entry in ("rmsnorm", "softmax")
    )
    return [
        Row("rmsnorm 32768x4096", norm, partial(rmsnorm, 32768, 4096), Reach(1.0, copy=0.92)),
        Row("softmax 32768x4096", soft, partial(softmax, 32768, 4096), Reach(1.8, copy=0.92)),
        Row("softmax 1024x131072", soft, partial(softmax, 1024, 131072), Reach(1.2, copy=0.92)),
    ]
