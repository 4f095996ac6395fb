"""Kiln, an ahead-of-time compiler of tile programs for NVIDIA GPUs.

ops = kiln.compile("matmul.kiln", defines={"T": "f16"})
c = ops.matmul(a, b)
"""

from kiln.cache import CompileError, compile
from kiln.entry import Entry
from kiln.library import Library, load
from kiln.tools import PREFIX as _PREFIX
from kiln.torch_op import register_torch_op

__all__ = ["CompileError", "Entry", "Library", "compile", "load", "register_torch_op"]
__version__ = (_PREFIX / "share/kiln/version").read_text(encoding="ascii").strip()
