"""Turns tensor parameters into views of larger ones."""

import re

from choices import Choices

TENSOR = re.compile(r"(\w+): (out\[|inout\[|)(\w+)\[(.*?)\]+")


def split_dimensions(text: str) -> list[str]:
    """Splits at the commas that stand outside brackets."""
    return [f"({each})" for each in re.split(r", (?![^(]*\))", text)]


def widen(pick: Choices, shape: list[str], has_nibbles: bool) -> tuple[list[str], str]:
    """A larger shape, and the operation that takes a view of `shape` from it."""
    place = pick.pick(range(len(shape)))
    before, own, after = shape[:place], shape[place], shape[place + 1 :]
    whole = ":, " * place
    keeps_bytes = bool(after) or not has_nibbles
    forms = {"index": 3, "slice": 4 * keeps_bytes, "step": bool(after)}
    forms |= {"merge": 2 * (len(after) > has_nibbles), "swap": len(after) > 1}
    match pick.weighted(forms):
        case "index":
            return [*before, "3", own, *after], f"[{whole}{pick.pick([1, 0, -1])}]"
        case "slice":
            start, rest = pick.pick([16, 0, 1, 8]), pick.pick([16, 0, 3])
            wider = [*before, f"({own} + {start + rest})", *after]
            return wider, f"[{whole}{start} : {start} + {own}]"
        case "step":
            return [*before, f"(2 * {own} + 1)", *after], f"[{whole}1::2]"
        case "merge":
            # Splitting a dimension is possible whatever the strides are.
            merged = [*before, f"({own} * {after[0]})", *after[1:]]
            return merged, f".reshape([{', '.join(shape)}])"
        case _:
            order = list(range(len(shape)))
            order[place], order[place + 1] = place + 1, place
            return [shape[axis] for axis in order], f".transpose({order})"


def as_view(pick: Choices, parameter: str) -> tuple[str, str]:
    """A parameter in place of this one, and the statement that makes the view, if there is one."""
    tensor = TENSOR.fullmatch(parameter)
    if not tensor:
        return parameter, ""
    name, access, element, dimensions = tensor.groups()
    shape, operations = split_dimensions(dimensions), ""
    for _ in range(pick.pick([0, 1, 2, 3], [2, 4, 2, 1])):
        with pick.subtree():
            if len(shape) < 6:
                shape, operation = widen(pick, shape, element in ("i4", "u4", "e2m1"))
                operations = operation + operations
    if not operations:
        return parameter, ""
    annotation = f"{access}{element}[{', '.join(shape)}]{']' * bool(access)}"
    return f"{name}: {annotation}", f"{name} = {name}{operations}"
