"""Reductions, scans and sorts as functions. Most are methods of a value too."""

from __future__ import annotations

import builtins
from typing import Any

from kiln.lang.values import ReducedAxes, Tile, Value, only_in_kernels


def sum(x: Any, axis: Any = None, keepdims: bool = False) -> Any:
    """The sum, in `f32` or `i32` if the type is narrower."""
    return builtins.sum(x, axis or 0)


def any(x: Any, axis: Any = None, keepdims: bool = False) -> Any:
    """Whether some element is true."""
    return builtins.any(x)


def all(x: Any, axis: Any = None, keepdims: bool = False) -> Any:
    """Whether every element is true."""
    return builtins.all(x)


def argmax(x: Value, axis: ReducedAxes = None, keepdims: bool = False) -> Value:
    """The position of the first largest element, as an `i64`. NaN wins."""
    only_in_kernels("argmax")


def argmin(x: Value, axis: ReducedAxes = None, keepdims: bool = False) -> Value:
    """The position of the first smallest element, as an `i64`. NaN wins."""
    only_in_kernels("argmin")


def prod(x: Value, axis: ReducedAxes = None, keepdims: bool = False) -> Value:
    """The product of the elements."""
    only_in_kernels("prod")


def mean(x: Value, axis: ReducedAxes = None, keepdims: bool = False) -> Value:
    """The mean of the elements."""
    only_in_kernels("mean")


def var(x: Value, axis: ReducedAxes = None, keepdims: bool = False, ddof: int = 0) -> Value:
    """The variance. The divisor is the count less `ddof`."""
    only_in_kernels("var")


def std(x: Value, axis: ReducedAxes = None, keepdims: bool = False, ddof: int = 0) -> Value:
    """The standard deviation. The divisor is the count less `ddof`."""
    only_in_kernels("std")


def count_nonzero(x: Value, axis: ReducedAxes = None, keepdims: bool = False) -> Value:
    """How many elements are not zero."""
    only_in_kernels("count_nonzero")


def cumprod(x: Value, axis: int | None = None) -> Value:
    """The product of the elements up to each position."""
    only_in_kernels("cumprod")


def cumsum(x: Value, axis: int | None = None) -> Value:
    """The sum of the elements up to each position."""
    only_in_kernels("cumsum")


def cummax(x: Value, axis: int | None = None) -> Value:
    """The largest element up to each position."""
    only_in_kernels("cummax")


def cummin(x: Value, axis: int | None = None) -> Value:
    """The smallest element up to each position."""
    only_in_kernels("cummin")


def sort(
    x: Value,
    axis: int = -1,
    kind: str | None = None,
    stable: bool | None = None,
    descending: bool = False,
) -> Value:
    """The elements in order along an axis, as NumPy orders them."""
    only_in_kernels("sort")


def argsort(
    x: Value,
    axis: int = -1,
    kind: str | None = None,
    stable: bool | None = None,
    descending: bool = False,
) -> Value:
    """The positions that would sort an axis."""
    only_in_kernels("argsort")


def histogram(
    x: Value, bins: Tile | int, weights: Value | None = None, axis: int | None = None
) -> Value:
    """How often each integer below `bins` occurs in `x`, or the sum of its weights."""
    only_in_kernels("histogram")
