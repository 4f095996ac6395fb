"""Calls the C functions of a library that `kiln build` wrote."""

import ctypes
from pathlib import Path


class Status(ctypes.Structure):
    _fields_ = (("code", ctypes.c_int32), ("message", ctypes.c_char_p))


def word(value):
    """Python's integers are sizes or addresses, and its floats are f32 scalars."""
    if isinstance(value, float):
        return ctypes.c_float(value)
    return ctypes.c_int64(value) if isinstance(value, int) else value


class CLibrary:
    def __init__(self, path):
        self.code = ctypes.CDLL(str(Path(path).absolute()))
        self.name = Path(path).stem.removeprefix("lib")
        self.context = ctypes.c_void_p()

    def call(self, name, *arguments, result=Status):
        function = self.code[f"{self.name}_{name}"]
        function.restype = result
        value = function(*map(word, arguments))
        assert result is not Status or value.code == 0, value.message
        return value

    def prepare(self):
        """Makes a new context, on the CUDA context that is current."""
        self.call("init", ctypes.byref(self.context))
        self.call("prepare", self.context)

    def workspace_bytes(self, entry, *sizes):
        return self.call(f"{entry}_workspace", *sizes, result=ctypes.c_int64)

    def launch(self, entry, *arguments, workspace=None, workspace_bytes=0):
        """Enqueues an entry on the default stream."""
        self.call(entry, self.context, None, *arguments, workspace, workspace_bytes)
