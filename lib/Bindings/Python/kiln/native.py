"""A built shared library, with a prepared context for each device that uses it."""

import ctypes
import hashlib
import json
import os
import struct
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from kiln.signature import Parameter
from kiln.tools import PREFIX

# As lib/Bindings/Ffi.cpp spells the kinds of arguments.
SCALAR_LETTERS = {"f32": "f", "f64": "d", "i32": "i", "i64": "l", "bool": "b"}
TENSOR_LETTERS = {"i4": "s", "u4": "u", "e2m1": "e"}
# e_shoff, e_shentsize and e_shnum of a 64-bit ELF file.
ELF_HEADER = struct.Struct("=40xQ10xHH2x")


class Status(ctypes.Structure):
    _fields_ = (("code", ctypes.c_int32), ("message", ctypes.c_char_p))


@cache
def binder() -> Any:
    """The package's native part, lib/Bindings."""
    # It takes a moment, and imports PyTorch if there is one.
    import tvm_ffi

    return tvm_ffi.load_module(str(PREFIX / "lib/libKilnFfi.so"))


def require_whole(path: Path) -> None:
    """The loader maps a truncated library without complaint, and the process dies of SIGBUS."""
    with path.open("rb") as file:
        header = file.read(ELF_HEADER.size)
    if len(header) == ELF_HEADER.size:
        # Linkers put the table of sections last.
        table, entry_bytes, entries = ELF_HEADER.unpack(header)
        if table + entry_bytes * entries <= path.stat().st_size:
            return
    raise OSError(f"{path} is truncated or is no shared library; build it again")


class NativeLibrary:
    """It is never unloaded, since a captured graph may launch its kernels at any time."""

    def __init__(self, path: Path, manifest: Mapping[str, Any]) -> None:
        require_whole(path)
        self.name = manifest["name"]
        self._identity = json.dumps(manifest)
        # The loader knows a library by its path, and would take a rebuilt one for the old.
        self._library = ctypes.CDLL(f"/proc/self/fd/{os.open(path, os.O_RDONLY)}")
        self._contexts: dict[int, ctypes.c_void_p] = {}
        self._lock = threading.Lock()

    def _function(self, name: str, result: Any) -> Any:
        function = self._library[f"{self.name}_{name}"]
        function.restype = result
        return function

    def _call(self, name: str, argument: Any) -> None:
        status = self._function(name, Status)(argument)
        if status.code:
            raise RuntimeError(status.message.decode(errors="replace"))

    def _prepare(self, device: int) -> None:
        if device not in self._contexts:
            context = ctypes.c_void_p()
            self._call("init", ctypes.byref(context))
            self._contexts[device] = context
        self._call("prepare", self._contexts[device])

    def context_on(self, device: int) -> ctypes.c_void_p:
        with self._lock:
            binder().run_on_device(device, lambda: self._prepare(device))
            return self._contexts[device]

    def address_of(self, name: str) -> ctypes.c_void_p:
        return ctypes.cast(self._function(name, Status), ctypes.c_void_p)

    def key_of(self, entry: str) -> int:
        """A number that stands for this entry of this build."""
        digest = hashlib.sha256((self._identity + entry).encode()).digest()
        return int.from_bytes(digest[:7], "little")

    def workspace_bytes(self, entry: str, sizes: Sequence[int]) -> int:
        measure = self._function(f"{entry}_workspace_packed", ctypes.c_ssize_t)
        # On overflow this is -1, and the call itself is left to say why.
        return max(0, int(measure((ctypes.c_int64 * len(sizes))(*sizes))))


def letter_of(p: Parameter) -> str:
    if not p.is_tensor:
        return SCALAR_LETTERS[p.type]
    return TENSOR_LETTERS.get(p.type, "o" if p.is_one_element else "t")


class BoundEntry:
    """The DLPack form of an entry, on each device that has been added."""

    # It gives False, having done nothing, if the call needs another device or a workspace.
    call: Callable[..., bool]

    def __init__(self, name: str, arguments: Sequence[Parameter]) -> None:
        self._name = name
        self._kinds = "".join(map(letter_of, arguments))
        self._devices: set[int] = set()
        self._lock = threading.Lock()

    def add_device(self, device: int, native: NativeLibrary) -> None:
        with self._lock:
            if device in self._devices:
                return
            if not self._devices:
                self.call, self._add = binder().bind(self._kinds)
            function = native.address_of(f"{self._name}_dl_packed")
            self._add(device, function, native.context_on(device))
            self._devices.add(device)
