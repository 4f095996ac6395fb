"""The functions that rearrange a value, and those that make one of a given shape."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from kiln.lang.types import Element, f32
from kiln.lang.values import Axes, Integer, Number, ReducedAxes, Tile, Value, only_in_kernels


def ones(axes: Axes, T: type[Element] = f32) -> Value:
    """A value of ones."""
    only_in_kernels("ones")


def zeros_like(x: Value, T: type[Element] | None = None) -> Value:
    """Zeros with the axes of `x`, and by default its type."""
    only_in_kernels("zeros_like")


def ones_like(x: Value, T: type[Element] | None = None) -> Value:
    """Ones with the axes of `x`, and by default its type."""
    only_in_kernels("ones_like")


def full_like(x: Value, value: Number, T: type[Element] | None = None) -> Value:
    """One scalar over the axes of `x`, by default in its type."""
    only_in_kernels("full_like")


def eye(N: Tile | int, M: Tile | int | None = None, k: int = 0, T: type[Element] = f32) -> Value:
    """Ones on the diagonal `k`, and zeros elsewhere."""
    only_in_kernels("eye")


def reshape(x: Value, axes: Axes | Tile | int, *more: Tile | int, **named: Any) -> Value:
    """The same elements with axes split or merged. One of the axes may be -1."""
    only_in_kernels("reshape")


def transpose(x: Value, axes: Sequence[int] | int | None = None, *more: int) -> Value:
    """Puts the axes in this order, or reverses them."""
    only_in_kernels("transpose")


def squeeze(x: Value, axis: ReducedAxes = None) -> Value:
    """Drops axes of length 1."""
    only_in_kernels("squeeze")


def swapaxes(x: Value, axis1: int, axis2: int) -> Value:
    """Exchanges two axes."""
    only_in_kernels("swapaxes")


def repeat(x: Value, repeats: int, axis: int | None = None) -> Value:
    """Repeats each element along a constant axis."""
    only_in_kernels("repeat")


def expand_dims(x: Value, axis: int) -> Value:
    """Inserts an axis of length 1."""
    only_in_kernels("expand_dims")


def broadcast_to(x: Number, shape: Axes) -> Value:
    """Repeats `x` over these axes."""
    only_in_kernels("broadcast_to")


def split(x: Value, sections: int | Sequence[int], axis: int = 0) -> tuple[Value, ...]:
    """Cuts a constant axis into equal parts, or at these positions."""
    only_in_kernels("split")


def flip(x: Value, axis: ReducedAxes = None) -> Value:
    """Reverses the order of the elements along an axis."""
    only_in_kernels("flip")


def roll(x: Value, shift: Integer, axis: int | None = None) -> Value:
    """Moves the elements along an axis, wrapping round at its end."""
    only_in_kernels("roll")


def tril(x: Value, k: Integer = 0) -> Value:
    """Zeroes what lies above the diagonal `k` of the last two axes."""
    only_in_kernels("tril")


def triu(x: Value, k: Integer = 0) -> Value:
    """Zeroes what lies below the diagonal `k` of the last two axes."""
    only_in_kernels("triu")


def take(x: Value, indices: Integer, axis: int | None = None) -> Value:
    """The elements at these positions of one axis."""
    only_in_kernels("take")


def take_along_axis(x: Value, indices: Value, axis: int = -1) -> Value:
    """For each element of `indices`, the element of `x` at that position of the axis."""
    only_in_kernels("take_along_axis")
