"""NCCL's all-reduce among the devices of one process."""

import ctypes
from collections.abc import Sequence
from ctypes import c_size_t, c_void_p
from math import prod
from typing import Any

from device import Array

BFLOAT16, SUM = 9, 0


class Group:
    """Device r is rank r."""

    def __init__(self, ranks: int) -> None:
        self.library = ctypes.CDLL("libnccl.so.2")
        self.library.ncclGetErrorString.restype = ctypes.c_char_p
        self.communicators = (c_void_p * ranks)()
        self.call("ncclCommInitAll", self.communicators, ranks, None)

    def call(self, name: str, *arguments: Any) -> None:
        if code := self.library[name](*arguments):
            raise RuntimeError(f"{name}: {self.library.ncclGetErrorString(code).decode()}")

    def all_reduce(self, parts: Sequence[Array], stream: int | None = None) -> None:
        """Replaces each rank's part by the sum of all, after what `stream` has been given."""
        # One thread speaks for all ranks, so their calls must form a group.
        self.call("ncclGroupStart")
        for part, communicator in zip(parts, self.communicators, strict=True):
            data = part.address, part.address, c_size_t(prod(part.shape)), BFLOAT16, SUM
            self.call("ncclAllReduce", *data, c_void_p(communicator), c_void_p(stream))
        self.call("ncclGroupEnd")

    def close(self) -> None:
        for communicator in self.communicators:
            self.call("ncclCommDestroy", c_void_p(communicator))
