"""Finds what a Python function takes from its surroundings."""

import ast
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from types import FunctionType
from typing import Any

from kiln import lang
from kiln.extract.sources import (
    EditedFunction,
    File,
    definition_of,
    end_of,
    names_in,
    parameters_of,
)

# The value of a name that Python does not know, which is left to the compiler.
UNBOUND = object()
# The front end knows these by their spelling, and not by their value.
KEYWORDS = {id(each): each.__name__ for each in (lang.concurrent, lang.fused, lang.tune)}


@dataclass(frozen=True)
class Reference:
    name: str
    """What the compiler calls it. For `config.block`, that is `config_block`."""
    node: ast.expr
    read: Callable[[], Any]
    is_global: bool


def read_cell(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return UNBOUND


def step_into(read: Callable[[], Any], node: ast.expr | None) -> Callable[[], Any] | None:
    """Reads `node`, if it takes an attribute or an item that only Python can."""
    value = read()
    match node:
        case ast.Attribute(attr=name) if not isinstance(value, int | float | lang.Element):
            if value is not UNBOUND and hasattr(value, name):
                return lambda: getattr(read(), name, UNBOUND)
        case ast.Subscript(slice=ast.Constant(key)) if isinstance(value, Mapping) and key in value:
            return lambda: read().get(key, UNBOUND)
    return None


@dataclass
class Function:
    """A function as the compiler is to see it."""

    function: FunctionType
    file: File
    is_entry: bool
    # The variables round a nested entry. Python keeps none that only annotations use.
    enclosing: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.definition = definition_of(self.function, self.file)
        self.edited = EditedFunction(self.file, self.definition)
        self.sizes: list[str] = []
        self.references: list[Reference] = []
        definition, parameters = self.definition, parameters_of(self.definition)
        declared = [each.name for each in getattr(definition, "type_params", [])]
        annotations = [each.annotation for each in parameters if each.annotation]
        if not self.is_entry and not declared:
            annotations = []
            for each in parameters:
                self.edited.erase((each.lineno, each.col_offset + len(each.arg)), end_of(each))
        self._parents = {
            child: node for node in ast.walk(definition) for child in ast.iter_child_nodes(node)
        }

        self._read_sizes(annotations, declared)
        sizes = {*declared, *self.sizes}
        variables = {each.arg for each in parameters} | {
            name.id for name in names_in(*definition.body) if isinstance(name.ctx, ast.Store)
        }
        for name in names_in(*annotations):
            if name.id not in sizes:
                self._refer(name)
        for default, value in zip(
            definition.args.defaults, self.function.__defaults__ or (), strict=True
        ):
            if isinstance(default, ast.Name):
                self._refer(default, partial(lambda fixed: fixed, value))
            else:
                for name in names_in(default):
                    self._refer(name)
        for name in names_in(*definition.body):
            if name.id not in sizes and name.id not in variables:
                self._refer(name)

    def _quoted_dimensions(self, annotations: list[ast.expr]) -> Iterator[tuple[ast.expr, str]]:
        for node in (each for annotation in annotations for each in ast.walk(annotation)):
            match node:
                case ast.Subscript(ast.Name(name)) if isinstance(self._reader(name)(), Mapping):
                    continue
                case ast.Subscript(slice=dimensions):
                    for each in getattr(dimensions, "elts", [dimensions]):
                        if isinstance(each, ast.Constant) and isinstance(each.value, str):
                            yield each, each.value

    def _read_sizes(self, annotations: list[ast.expr], declared: list[str]) -> None:
        """A name in quotes is a size, unless it is a constant that stands only in formulas."""
        formulas = []
        for node, text in self._quoted_dimensions(annotations):
            try:
                formula = ast.parse(text.strip(), mode="eval").body
            except SyntaxError:
                advice = 'a dimension in quotes is a size or a formula, such as "N" or "B + 1"'
                raise self.file.error(node, advice) from None
            self.edited.replace(node, " " + text)
            formulas.append((node, formula))
        formulas.sort(key=lambda each: (each[0].lineno, each[0].col_offset))
        alone = {
            each.id
            for _, formula in formulas
            for each in getattr(formula, "elts", [formula])
            if isinstance(each, ast.Name)
        }
        for node, formula in formulas:
            for name in names_in(formula):
                if name.id in (*declared, *self.sizes, "cdiv"):
                    continue
                if name.id not in alone and isinstance(self._reader(name.id)(), int):
                    self._refer(ast.copy_location(name, node))
                else:
                    self.sizes.append(name.id)

    def _reader(self, name: str) -> Callable[[], Any]:
        code = self.function.__code__
        if name in code.co_freevars and self.function.__closure__:
            return partial(read_cell, self.function.__closure__[code.co_freevars.index(name)])
        if name in self.enclosing:
            return partial(self.enclosing.get, name)
        return partial(self.function.__globals__.get, name, UNBOUND)

    def _refer(self, root: ast.Name, default: Callable[[], Any] | None = None) -> None:
        read, name = default or self._reader(root.id), root.id
        node: ast.expr = root
        while isinstance(parent := self._parents.get(node), ast.Attribute | ast.Subscript):
            deeper = step_into(read, parent) if parent.value is node else None
            if deeper is None or parent.end_lineno != root.lineno:
                break
            read, node = deeper, parent
        if keyword := KEYWORDS.get(id(read())):
            name = keyword
        elif node is not root:
            spelled = self.edited.line(node.lineno)[node.col_offset : node.end_col_offset]
            name = re.sub(r"\W", "_", spelled.decode(), flags=re.ASCII)
        if name != root.id:
            self.edited.replace(node, name)
        is_global = node is root and read() is self.function.__globals__.get(name, UNBOUND)
        self.references.append(Reference(name, node, read, is_global))
