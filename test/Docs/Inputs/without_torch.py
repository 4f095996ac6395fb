"""Runs a benchmark with mocks for the packages that only a GPU's machine has.

That is enough for its imports and its command line. With no arguments it is only loaded.
"""

import runpy
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from unittest.mock import MagicMock


class Mocks:
    def find_spec(self, name, *_):
        if name.partition(".")[0] in ("matplotlib", "torch", "transformers", "triton"):
            return ModuleSpec(name, self, is_package=True)

    def create_module(self, spec):
        return MagicMock()

    def exec_module(self, module):
        pass


sys.meta_path.insert(0, Mocks())
del sys.argv[0]
sys.path[0] = str(Path(sys.argv[0]).parent)
runpy.run_path(sys.argv[0], run_name="__main__" if sys.argv[1:] else None)
