"""The functions that shape a program: loops, scratch tensors, and variants of an entry."""

from __future__ import annotations

import builtins
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, TypeVar

from kiln.lang.types import Element, f32
from kiln.lang.values import Integer, Tensor, Tile, Value, only_in_kernels

Constant = TypeVar("Constant")


def parallel(
    *ranges: Iterable[Any] | Integer,
    cluster: tuple[int, ...] | None = None,
    stages: int | None = None,
    warps: int | None = None,
) -> Iterator[Any]:
    """One kernel, whose body runs for each combination of the ranges, in any order.

    A range is a count, `range(...)` or `tiles(...)`. No iteration may write what another reads
    or writes, except through atomics. The keywords are hints, and never change a result.
    """
    only_in_kernels("parallel")


def tiles(start: Integer, stop: Any = None, size: Any = None) -> Iterator[Tile]:
    """`tiles(stop)`, `tiles(stop, size)` or `tiles(start, stop, size)` cuts a range into tiles.

    The size is a constant, which the compiler chooses if it is left out or is `auto`. The last
    tile is shorter where it has to be, and needs no mask.
    """
    only_in_kernels("tiles")


def auto(*never: Any) -> None:
    """In `tiles(start, stop, auto)`, leaves the size to the compiler. It is not called."""
    only_in_kernels("auto")


def range(start: Any, stop: Any = None, step: Any = None) -> Iterable[Any]:
    """The integers of Python's `range`. The bounds may be known only at run time."""
    return builtins.range(*(bound for bound in (start, stop, step) if bound is not None))


def len(x: Any) -> int:
    """The length of a tile or a tuple, or the first dimension of a tensor."""
    return builtins.len(x)


def print(*objects: Any, sep: str = " ", where: Any = None) -> None:
    """Prints strings, scalars and values, after the indices of the loops around it.

    A value takes one line for each element, or for each one at which `where` is true.
    """
    builtins.print(*objects, sep=sep)


def scratch(dims: Sequence[Integer], T: type[Element] = f32) -> Tensor:
    """An uninitialized tensor in the call's workspace. It is made outside `parallel`."""
    only_in_kernels("scratch")


def concurrent() -> AbstractContextManager[None]:
    """Under `with concurrent():`, the statements' kernels may run at the same time."""
    only_in_kernels("concurrent")


def fused(condition: bool = True, /) -> AbstractContextManager[None]:
    """Under `with fused():`, the parallel loops run as one kernel. The condition is a constant."""
    only_in_kernels("fused")


def sm_count() -> Value:
    """The number of SMs that the call may use."""
    only_in_kernels("sm_count")


def tune(default: Constant, *others: Constant) -> Constant:
    """A module's constant that takes its first value. `kiln tune` tries the others."""
    return default


def specialize(function: Any, **constants: Any) -> Any:
    """The kernel or helper with some constants of its module, or some of its sizes, set."""
    # That module imports this one.
    from kiln.definitions import Specialized

    return Specialized(function, constants)
