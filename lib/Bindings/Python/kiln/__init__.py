"""Kiln, a compiler of tile programs for NVIDIA GPUs.

import kiln
from kiln.lang import *

@kiln.kernel
def scale(x: f32["N"], y: out[f32["N"]], by: f32):
    for i in parallel(tiles(N, 1024)):
        y[i] = by * x[i]

y = scale(x, 2.0)
"""

from kiln import debug, testing
from kiln.cache import compile
from kiln.definitions import kernel
from kiln.entry import Entry, Kernel
from kiln.library import Library, load
from kiln.tools import PREFIX as _PREFIX
from kiln.tools import CompileError
from kiln.torch_op import register_torch_op

__all__ = [
    "CompileError",
    "Entry",
    "Kernel",
    "Library",
    "compile",
    "debug",
    "kernel",
    "load",
    "register_torch_op",
    "testing",
]
__version__ = (_PREFIX / "share/kiln/version").read_text(encoding="ascii").strip()
