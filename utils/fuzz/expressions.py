"""Random expressions of a wanted kind and shape, and the tensors that they read."""

import math
from dataclasses import dataclass, field

from choices import Choices

FLOATS = {"f32": 5.0, "bf16": 4.0, "f16": 2.0, "e4m3": 1.0, "e5m2": 0.5, "f64": 0.7}
FLOATS |= {"e2m1": 0.5, "e8m0": 0.3}
INTEGERS = {
    "i32": 4.0,
    "i64": 2.0,
    "i8": 2.0,
    "u8": 1.0,
    "i16": 1.0,
    "u32": 1.0,
    "u16": 0.7,
    "i4": 1,
    "u4": 0.5,
}
TYPES = {"float": FLOATS, "int": INTEGERS, "bool": {"bool": 1.0}}
FLOAT_PAIRS = {
    ("bf16", "bf16"): 8.0,
    ("f16", "f16"): 3.0,
    ("f32", "f32"): 1.0,
    ("tf32", "tf32"): 1.0,
    ("f64", "f64"): 0.3,
    ("e4m3", "e4m3"): 1.5,
    ("e4m3", "e5m2"): 0.5,
    ("e4m3", "bf16"): 1.5,
    ("e5m2", "f16"): 0.5,
    ("i8", "f16"): 1.0,
    ("i4", "bf16"): 1.5,
    ("u4", "f16"): 0.5,
    ("bf16", "f32"): 0.3,
    ("e2m1", "bf16"): 0.5,
    ("e2m1", "e4m3"): 0.3,
}
# The codes and the scales of `scaled`.
FORMATS = [("e2m1", "e8m0"), ("e2m1", "e4m3"), ("e4m3", "e8m0"), ("u4", "bf16"), ("i8", "f32")]
WIDTHS = {"u4": 4, "i8": 8, "u16": 16, "i32": 32, "i64": 64}
INTEGER_PAIRS = {("i8", "i8"): 3.0, ("u8", "i8"): 1, ("i4", "i8"): 1, ("i16", "i32"): 0.5}
FUNCTIONS = ["-{}", "abs({})", "tanh({})", "sigmoid({})", "erf({})", "sin({})", "cos({})"]
FUNCTIONS += ["exp(min({}, 4))", "exp2(-abs({}))", "log(abs({}) + 1)", "log2(abs({}) + 0.5)"]
FUNCTIONS += ["sqrt(abs({}))", "rsqrt({} ** 2 + 1)", "floor({})", "ceil({})", "round({})"]
FUNCTIONS += ["(abs({}) + 1) ** 1.5", "{} % 1.5", "{} // 0.75", "sqrt({})"]
FUNCTIONS += ["log1p(abs({}))", "expm1(clip({}, -4, 4))", "arctan({})", "sign({})", "trunc({})"]
OPERATORS = {
    "float": ["{} + {}", "{} - {}", "{} * {}", "{} / (abs({}) + 1)", "max({}, {})", "min({}, {})"],
    "int": [f"{{}} {op} {{}}" for op in ["+", "-", "*", "//", "%", "&", "|", "^", ">>"]]
    + ["{} << ({} & 7)", "max({}, {})", "min({}, {})", "cdiv({}, {})", "abs({}) + ~{}"],
    "bool": ["{} & {}", "{} | {}", "{} ^ ~{}"],
}
MOST_LANES = 128 * 192
MOST_SORTED = 4096


@dataclass(frozen=True)
class Axis:
    """A tile, or a constant axis, whose name is its length."""

    name: str
    capacity: int
    size: str = ""

    @property
    def dimension(self) -> str:
        return self.size or self.name

    @property
    def index(self) -> str:
        return f"{self.name}.index" if self.size else f"arange({self.name})"

    @property
    def subscript(self) -> str:
        return self.name if self.size else ":"


Shape = tuple[Axis, ...]


def lanes(shape: Shape) -> int:
    return math.prod(axis.capacity for axis in shape)


@dataclass
class Expressions:
    choices: Choices
    parameters: list[str] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)
    # What is in scope.
    axes: list[Axis] = field(default_factory=list)
    counters: list[str] = field(default_factory=list)
    variables: list[tuple[str, str, Shape]] = field(default_factory=list)
    # Inside a nested parallel loop: the assignments that go before it, and the counters there.
    hoisted: list[str] | None = None
    outer_counters: list[str] = field(default_factory=list)

    def declare(self, annotation: str, value: str = "") -> str:
        name = f"p{len(self.parameters)}"
        self.parameters.append(f"{name}: {annotation}")
        if value:
            self.arguments.append(f"{name}={value}")
        return name

    def tensor(self, element: str, dimensions: list[str], values: str = "") -> str:
        if not values and element in ("i32", "i64", "u32"):
            values = "0..4000000000" if element == "u32" else "-100..100"
        return self.declare(f"{element}[{', '.join(dimensions)}]", values)

    def load(self, element: str, shape: Shape) -> str:
        pick = self.choices
        with pick.subtree():
            is_invariant = not any(axis.size for axis in shape)
            if self.hoisted is not None and is_invariant and pick.chance(0.7):
                return self.hoist(element, shape, self.hoisted)
            if len(shape) == 2 and pick.chance(0.35):
                return self.load(element, shape[::-1]) + ".T"
            gathered = pick.pick(range(len(shape))) if shape and pick.chance(0.2) else -1
            parts = [self.subscript(axis, n == gathered) for n, axis in enumerate(shape)]
            if not shape or pick.chance(0.2):
                place = pick.pick(range(len(parts) + 1), [6] + [1] * len(parts))
                parts.insert(place, (pick.pick(["1", *self.counters]), "3"))
            name = self.tensor(element, [dimension for _, dimension in parts])
            return f"{name}[{', '.join(subscript for subscript, _ in parts)}]"

    def hoist(self, element: str, shape: Shape, assignments: list[str]) -> str:
        """A variable that is loaded before the nested parallel loop."""
        counters, self.counters, self.hoisted = self.counters, self.outer_counters, None
        name = f"w{len(self.parameters)}"
        assignments.append(f"{name} = {self.load(element, shape)}")
        self.counters, self.hoisted = counters, assignments
        return name

    def subscript(self, axis: Axis, gathers: bool) -> tuple[str, str]:
        """A subscript that gives the axis, and the dimension that it goes with."""
        pick = self.choices
        with pick.subtree():
            if gathers and pick.chance(0.5):
                rows = self.tensor(pick.pick(["i32", "i64"]), [axis.dimension], "-1..20")
                return f"{rows}[{axis.subscript}]", "20"
            if gathers:
                formula = pick.pick(["{} // 2", "{} % 16", "{} * 3 - 4", "{} // 16 + 1", "{} >> 7"])
                return formula.format(axis.index), axis.dimension
            offset = pick.weighted({0: 12, 8: 1, 1: 1, -3: 1})
            longer = pick.weighted({"": 6, " + 8": 1, " + 3": 1})
            if axis.size:
                return axis.name + (f" + {offset}" if offset else ""), axis.size + longer
            whole = not offset and not longer
            return ":" if whole else f"{offset}:{offset + axis.capacity}", axis.name + longer

    def other_axis(self, *shapes: Shape) -> Axis:
        """An axis to sum over, with which each of the shapes stays small enough."""
        room = MOST_LANES // max(map(lanes, shapes))
        constants = [Axis(str(n), n) for n in (16, 64, 32, 5, 2, 1)]
        tiles = [axis for axis in self.axes[::-1] if all(axis not in shape for shape in shapes)]
        options = dict.fromkeys(constants, 1.0) | {a: 30 / 5**n for n, a in enumerate(tiles)}
        return self.choices.weighted({a: w for a, w in options.items() if a.capacity <= room})

    def product(self, kind: str, shape: Shape, depth: int) -> str:
        pick = self.choices
        with pick.subtree():
            pair = pick.weighted(FLOAT_PAIRS if kind == "float" else INTEGER_PAIRS)
            pair = pair[::-1] if pick.chance(0.5) else pair
            batch, rows, columns = shape[:-2], shape[-2], shape[-1]
            inner = self.other_axis((*batch, rows), (*batch, columns))
            sides = [(*batch, rows, inner), (*batch, inner, columns)]
            operands = []
            for element, own in zip(pair, sides, strict=True):
                if element == "bf16" and len(own) == 2 and pick.chance(0.2):
                    flipped = own[0] == inner
                    operands.append(self.scaled(own[::-1] if flipped else own) + ".T" * flipped)
                elif element == "tf32" and pick.chance(0.6):
                    operands.append(f"{self.load('f32', own)}.to(tf32)")
                elif element == "tf32" or pick.chance(0.3):
                    computed = self.value("int" if element in INTEGERS else "float", own, depth)
                    operands.append(f"{computed}.to({element})")
                else:
                    operands.append(self.load(element, own))
            return "(" + " @ ".join(operands) + ")"

    def broadcast(self, kind: str, shape: Shape, depth: int) -> str:
        """An expression that only broadcasts to the shape."""
        pick = self.choices
        with pick.subtree():
            form = pick.weighted({"literal": 1, "whole": 3, "part": 2 * bool(shape), "scalar": 1})
            if form == "literal":
                return pick.pick(
                    {"float": ["0.5", "-3.0"], "int": ["3", "(-8)"]}.get(kind, ["True"])
                )
            if form != "part":
                return self.value(kind, shape if form == "whole" else (), depth)
            dropped = pick.pick(range(len(shape)))
            part = self.value(kind, shape[:dropped] + shape[dropped + 1 :], depth)
            marks = ", ".join("None" if n == dropped else ":" for n in range(len(shape)))
            return f"{part}[{marks}]" if dropped else part

    def reduction(self, kind: str, shape: Shape, depth: int) -> str:
        pick = self.choices
        place = pick.pick(range(len(shape), -1, -1))
        wider = (*shape[:place], self.other_axis(shape), *shape[place:])
        if kind == "bool":
            return f"{self.value(kind, wider, depth)}.{pick.pick(['any', 'all'])}({place})"
        if kind == "int" and pick.chance(0.4):
            source = self.load(pick.weighted(FLOATS | INTEGERS), wider)
            return f"{source}.{pick.pick(['argmax', 'argmin'])}({place})"
        names = ["sum", "max", "min"] + ["mean"] * (kind == "float")
        return f"{self.value(kind, wider, depth)}.{pick.pick(names)}({place})"

    def regroup(self, kind: str, shape: Shape, depth: int) -> str:
        """Reshapes, or takes a piece of, a value with a constant last axis."""
        pick, last = self.choices, shape[-1].capacity
        names = ", ".join(axis.name for axis in shape)
        if last % 2 == 0 and pick.chance(0.6):
            split = (Axis("2", 2), Axis(str(last // 2), last // 2))
            source = self.value(kind, shape[:-1] + split[:: pick.pick([1, -1])], depth)
            return f"{source}.reshape([{names}])"
        source = self.value(kind, (*shape[:-1], Axis(str(2 * last), 2 * last)), depth)
        part = pick.pick([f":{last}", f"{last}:", "::2", "1::2", f"1:{last + 1}"])
        return f"{source}[{':, ' * (len(shape) - 1)}{part}]"

    def blocks(self, axis: Axis) -> tuple[Axis, int]:
        """The axis of the blocks that an axis splits into, and their size."""
        sizes = [n for n in (32, 16, 4, 3, 1) if axis.capacity % n == 0]
        size = self.choices.pick(sizes)
        return Axis(str(axis.capacity // size), axis.capacity // size), size

    def scaled(self, shape: Shape) -> str:
        codes, scales = self.choices.pick(FORMATS)
        blocks, _ = self.blocks(shape[-1])
        factors = self.load(scales, (*shape[:-1], blocks))
        return f"scaled({self.load(codes, shape)}, {factors}, bf16)"

    def reorder(self, kind: str, shape: Shape, depth: int) -> str:
        """Moves the lanes of a value along one of its axes."""
        pick = self.choices
        axis = pick.pick(range(len(shape)))
        form = pick.pick(["sort", "argsort" if kind == "int" else "flip", "gather", "roll", "part"])
        if form == "argsort":
            source = self.load(pick.weighted(FLOATS | INTEGERS), shape)
            return f"argsort({source}, {axis}, descending={pick.chance(0.5)})"
        source = self.value(kind, shape, depth)
        if form == "gather":
            positions = f"{self.load('u8', shape)} % {shape[axis].capacity + 2} - 1"
            return f"take_along_axis({source}, {positions}, {axis})"
        if form == "part":
            _, size = self.blocks(shape[axis])
            names = [each.name for each in shape]
            split = ", ".join([*names[:axis], "-1", str(size), *names[axis + 1 :]])
            return f"flip({source}.reshape([{split}]), {axis + 1}).reshape([{', '.join(names)}])"
        return f"{form}({source}, {'3, ' * (form == 'roll')}{axis})"

    def summary(self, kind: str, shape: Shape, depth: int) -> str:
        """Makes a constant last axis from one of another length."""
        pick, count = self.choices, shape[-1].capacity
        form = pick.pick(["topk", "histogram", "bitcast" if kind == "int" else "topk"])
        if form == "bitcast":
            source, target = pick.pick(list(WIDTHS)), pick.pick(list(WIDTHS))
            count, rest = divmod(count * WIDTHS[target], WIDTHS[source])
            wider = (*shape[:-1], Axis(str(count), count))
            if not rest and lanes(wider) <= MOST_LANES:
                return f"{self.load(source, wider)}.bitcast({target})"
        wider, count = (*shape[:-1], self.other_axis(shape[:-1])), shape[-1].capacity
        source = self.value(kind, wider, depth)
        if form == "histogram":
            return f"histogram({self.load('u4', wider)}, {count}, {source}, -1)"
        return f"topk({source}, {count})[0]"

    def conversion(self, kind: str, shape: Shape, depth: int) -> str:
        pick = self.choices
        if kind == "bool":
            left = self.load(pick.weighted(FLOATS | INTEGERS), shape)
            right = self.broadcast(pick.pick(["int", "float"]), shape, depth)
            return f"({left} {pick.pick(['<', '<=', '>', '>=', '==', '!='])} {right})"
        source = self.value(pick.pick([kind, "float", "int", "bool"]), shape, depth)
        return f"{source}.to({pick.weighted(TYPES[kind])})"

    def position(self, shape: Shape) -> str:
        if not shape:
            return self.choices.pick(self.counters)
        terms = [
            f"{axis.index}[{', '.join(':' if n == m else 'None' for m in range(len(shape)))}]"
            for n, axis in enumerate(shape)
        ]
        return "(" + " - ".join(terms) + ")"

    def value(self, kind: str, shape: Shape, depth: int) -> str:
        """An expression of exactly this shape, in brackets where it needs them."""
        pick = self.choices
        known = [name for name, own, axes in self.variables if (own, axes) == (kind, shape)]
        deep, number = depth > 0, kind != "bool"
        constant_end = bool(shape) and not shape[-1].size and 2 * lanes(shape) <= MOST_LANES
        is_batch = len(shape) == 3 and shape[0].capacity <= 8
        with pick.subtree():
            form = pick.weighted(
                {
                    "load": 2,
                    "variable": 5 * bool(known),
                    "position": (kind == "int") * bool(shape or self.counters),
                    "operator": 5 * deep,
                    "function": 2 * deep * (kind == "float"),
                    "where": 1.5 * deep,
                    "conversion": deep * (1.5 if number else 8),
                    "reduction": deep * {0: 4, 1: 4, 2: 0.4}.get(len(shape), 0),
                    "scan": 0.5 * deep * number * bool(shape),
                    "transpose": 0.7 * deep * (len(shape) > 1),
                    "regroup": 0.7 * deep * constant_end * (len(shape) < 3),
                    "product": 3 * deep * number * (len(shape) == 2 or is_batch),
                    "reorder": deep * bool(shape) * (lanes(shape) <= MOST_SORTED),
                    "summary": 0.7 * deep * number * constant_end * (lanes(shape) <= MOST_SORTED),
                    "scaled": 0.3 * (kind == "float") * bool(shape),
                }
            )
            depth -= 1
            match form:
                case "load":
                    return self.load(pick.weighted(TYPES[kind]), shape)
                case "variable":
                    return pick.pick(known[::-1])
                case "position":
                    return self.position(shape)
                case "operator":
                    operands = [self.value(kind, shape, depth), self.broadcast(kind, shape, depth)]
                    order = pick.pick([1, -1])
                    return "(" + pick.pick(OPERATORS[kind]).format(*operands[::order]) + ")"
                case "function":
                    return "(" + pick.pick(FUNCTIONS).format(self.value(kind, shape, depth)) + ")"
                case "where":
                    test, first = self.broadcast("bool", shape, 1), self.value(kind, shape, depth)
                    return f"where({test}, {first}, {self.broadcast(kind, shape, depth)})"
                case "scan":
                    method, axis = pick.pick(["cumsum", "cummax"]), pick.pick(range(len(shape)))
                    return f"{self.value(kind, shape, depth)}.{method}({axis})"
                case "transpose":
                    return self.value(kind, shape[::-1], depth) + ".T"
                case "conversion":
                    return self.conversion(kind, shape, depth)
                case "reduction":
                    return self.reduction(kind, shape, depth)
                case "regroup":
                    return self.regroup(kind, shape, depth)
                case "reorder":
                    return self.reorder(kind, shape, depth)
                case "summary":
                    return self.summary(kind, shape, depth)
                case "scaled":
                    return self.scaled(shape)
                case _:
                    return self.product(kind, shape, depth)
