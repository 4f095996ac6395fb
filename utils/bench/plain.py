"""The work of a plain kernel whose Triton peer takes the same arguments."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import torch
from harness import Argument
from row import Result, Work

# Triton's constants and options for one launch, by their names.
Configuration = Mapping[str, int]


def beside_triton(
    kernel: Any,
    grid: Callable[[Configuration], tuple[int, ...]],
    configurations: Sequence[Configuration],
    *,
    inputs: Sequence[Argument],
    outputs: Sequence[torch.Tensor],
    sizes: Sequence[int],
    reference: Result,
    flops: float = 0,
    slack: float = 1e-3,
) -> Work:
    """Both kernels take the inputs, the outputs and the sizes, in that order.

    There is one set of tensors, so they must exceed the L2 unless arithmetic bounds the kernel.
    """

    def triton(configuration: Configuration, _: int) -> Result:
        kernel[grid](*inputs, *outputs, *sizes, **configuration)
        return outputs

    tensors = [each for each in (*inputs, *outputs) if isinstance(each, torch.Tensor)]
    return Work(
        flops=flops,
        traffic=sum(tensor.nbytes for tensor in tensors),
        reference=reference,
        slack=slack,
        outputs=[output[None] for output in outputs],
        arguments=lambda _: ([*inputs, *outputs], sizes),
        peers={
            f"Triton {'/'.join(map(str, each.values()))}": partial(triton, each)
            for each in configurations
        },
    )


def tried(names: str, *rows: Sequence[int]) -> list[Configuration]:
    """Configurations as a table: `tried("BM num_warps", (64, 4), (128, 8))`."""
    return [dict(zip(names.split(), row, strict=True)) for row in rows]
