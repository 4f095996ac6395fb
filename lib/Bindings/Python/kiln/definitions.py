"""Functions that Kiln compiles when they are first called."""

import ast
import linecache
import re
import sys
from collections.abc import Callable, Mapping
from functools import partial, update_wrapper
from pathlib import Path
from types import FunctionType
from typing import Any, overload

from kiln.cache import compile, store
from kiln.entry import Entry, Kernel
from kiln.extract.constants import is_same
from kiln.extract.sources import definition_of, file_of, parameters_of
from kiln.signature import Signature


class Definition(Kernel):
    """An entry or a helper. Calling an entry compiles it for the device of its arguments."""

    def __init__(self, name: str, is_entry: bool, checks: str | bool | None = None) -> None:
        super().__init__(name)
        self.is_entry, self.checks = is_entry, checks
        # The entry, and the values of the Python names with which it was compiled.
        self._compiled: tuple[Entry, list[tuple[Callable[[], Any], Any]]] | None = None

    def __repr__(self) -> str:
        return f"<kiln {'kernel' if self.is_entry else 'helper'} {self.__name__}>"

    def specialize(self, **constants: Any) -> "Specialized":
        """The same function with some constants of its module, or some of its sizes, set."""
        return Specialized(self, constants)

    @property
    def signature(self) -> Signature:
        return self.entry().signature

    def entry(self) -> Entry:
        """Compiles it again if a constant or a helper that it uses has been rebound."""
        if self._compiled:
            entry, watched = self._compiled
            for read, value in watched:
                if (now := read()) is not value and not is_same(now, value):
                    break
            else:
                return entry
        path, watched = self._extract()
        self._compiled = compile(path, checks=self.checks).entries[self.__name__], watched
        return self._compiled[0]

    def source_words(self) -> list[str]:
        return [str(self._extract()[0])]

    def _extract(self) -> tuple[Path, list[tuple[Callable[[], Any], Any]]]:
        # That module imports this one.
        from kiln.extract.programs import extract_kernel

        if not self.is_entry:
            raise TypeError(
                f"'{self.__name__}' is a helper, which only a kernel can call; an entry has a "
                'type for each parameter, such as x: f32["N"]'
            )
        extract = extract_kernel(self)
        return store(extract.text, "ops.extract"), extract.watched

    def run(self, positional: tuple[Any, ...], named: dict[str, Any]) -> Any:
        return self.entry().run(positional, named)


class PythonKernel(Definition):
    def __init__(
        self, function: FunctionType, enclosing: Mapping[str, Any], checks: str | bool | None = None
    ) -> None:
        # A module that is imported again may have been edited.
        linecache.checkcache(function.__code__.co_filename)
        self.function, self.file = function, file_of(function)
        self.definition = definition = definition_of(function, self.file)
        annotations = [each.annotation for each in parameters_of(definition) if each.annotation]
        words = set(re.findall(r"\w+", " ".join(map(ast.unparse, annotations))))
        self.enclosing = {name: enclosing[name] for name in words if name in enclosing}
        super().__init__(definition.name, is_entry=bool(annotations), checks=checks)
        update_wrapper(self, function, ("__module__", "__qualname__", "__doc__"), ())

    def __reduce__(self) -> str:
        """Like a function, it is pickled and copied by its name."""
        return self.function.__qualname__


class Shipped(Definition):
    """A function of the kernel library."""

    def __init__(self, file: str, name: str, is_entry: bool, doc: str) -> None:
        super().__init__(name, is_entry)
        self.file, self.__doc__ = file, doc


class Specialized(Definition):
    def __init__(self, function: Any, constants: Mapping[str, Any]) -> None:
        if not isinstance(function, Definition | FunctionType):
            raise TypeError(f"'specialize' needs a kernel or a helper, not {function!r}")
        is_entry, checks = getattr(function, "is_entry", False), getattr(function, "checks", None)
        super().__init__(function.__name__, is_entry, checks)
        self.function, self.constants, self.__doc__ = function, constants, function.__doc__


@overload
def kernel(function: Callable[..., Any], *, checks: str | bool | None = None) -> Definition: ...
@overload
def kernel(*, checks: str | bool | None = None) -> Callable[[Callable[..., Any]], Definition]: ...
def kernel(function: Any = None, *, checks: str | bool | None = None) -> Any:
    """Makes a function an entry, which Kiln compiles and Python never runs.

        @kiln.kernel
        def scale(x: f32["N"], y: out[f32["N"]], by: f32):
            for i in parallel(tiles(N, 1024)):
                y[i] = by * x[i]

    It sees the constants and the plain helper functions of its module. With
    `@kiln.kernel(checks="all")`, its asserts and the bounds of its accesses are checked as it runs.
    """
    if function is None:
        return partial(kernel, checks=checks)
    if not isinstance(function, FunctionType):
        raise TypeError(f"@kiln.kernel stands directly above a 'def', and was given {function!r}")
    caller = sys._getframe(1)
    is_nested = caller.f_locals is not caller.f_globals
    is_definer = caller.f_globals is function.__globals__
    return PythonKernel(function, caller.f_locals if is_nested and is_definer else {}, checks)
