"""Random tile expressions on small integers.

Each value carries a bound on its magnitude, and one that could outgrow exact arithmetic is wrapped
back to a small range. So no order of summation changes a result, and there is no tolerance.
"""

from dataclasses import dataclass, field

from choices import Choices

# The bound of every input.
SMALL = 2
# The bound of one term of an accumulator. 256 of them still add up exactly in f32.
TERM = 2**16
# No kernel's tiles take more than this in one pipeline stage, so most kernels fit shared memory.
STAGE_BYTES = 80 * 1024
# The pages of a paged operand, among which its table chooses.
PAGES = 6
BITS = {"f32": 32, "i32": 32, "bf16": 16, "f16": 16, "e4m3": 8, "i8": 8, "i4": 4}


@dataclass(frozen=True)
class Axis:
    """`subscript` selects up to `capacity` positions of a dimension of `extent`."""

    subscript: str
    capacity: int
    extent: str
    # The axis as `zeros` takes it, its first position, and its positions as a value.
    shape: str
    start: str
    index: str


@dataclass(frozen=True)
class Value:
    text: str
    axes: tuple[Axis, ...]
    bound: int
    type: str = "f32"

    def to(self, type: str) -> str:
        return self.text if type == self.type else f"{self.text}.to({type})"


@dataclass(frozen=True)
class Tensor:
    """An input holds random integers from `low` to `high`. The first dimension is the batch."""

    name: str
    type: str
    dimensions: tuple[str, ...]
    written: bool = False
    low: int = -SMALL
    high: int | str = SMALL

    def declare(self) -> str:
        type = f"{self.type}[{', '.join(self.dimensions)}]"
        return f"{self.name}: {f'out[{type}]' if self.written else type}"


@dataclass
class Scope:
    """A block of statements. `loops` maps each axis that it steps along to the step's number."""

    loops: dict[Axis, str]
    lines: list[str] = field(default_factory=list)
    # The loads and accumulators that later statements may read.
    values: list[Value] = field(default_factory=list)


class Values:
    def __init__(self, choices: Choices) -> None:
        self.choices = choices
        self.half = choices.weighted({"bf16": 3, "f16": 1})
        self.tensors: list[Tensor] = []
        self.scopes: list[Scope] = []
        # The axes that every statement of the kernel may use.
        self.outer: list[Axis] = []
        self.matmuls_left = choices.weighted({2: 5, 3: 6, 4: 3, 1: 1, 0: 1})
        self.bytes_left = STAGE_BYTES
        self.names = 0

    def emit(self, line: str) -> None:
        self.scopes[-1].lines.append(line)

    def name(self, prefix: str) -> str:
        self.names += 1
        return f"{prefix}{self.names}"

    def let(self, text: str, axes: tuple[Axis, ...], bound: int, type: str = "f32") -> Value:
        self.emit(f"{(name := self.name('v'))} = {text}")
        return Value(name, axes, bound, type)

    def input(self, type: str, *dimensions: str, low: int = -SMALL, high: int | str = SMALL) -> str:
        self.tensors.append(Tensor(self.name("x"), type, ("P", *dimensions), False, low, high))
        return self.tensors[-1].name

    def wrap(self, value: Value, limit: int) -> Value:
        """Keeps the low bits, which change with any element that went into the value."""
        if value.bound <= limit:
            return value
        half = min(limit, 4)
        text = f"(({value.to('i32')} & {2 * half - 1}) - {half // 2 * 2}).to(f32)"
        return self.let(text, value.axes, half)

    def known(self, *axes: Axis) -> list[Value]:
        """The values at hand that have these axes, as they are or transposed."""
        found = []
        for value in (value for scope in self.scopes for value in scope.values):
            if value.axes == axes:
                found.append(value)
            elif value.axes == axes[::-1]:
                found.append(Value(f"{value.text}.T", axes, value.bound, value.type))
        return found

    def subscripted(self, type: str, rows: Axis, columns: Axis) -> str:
        """Reads a new tensor, in one of the forms that the compiler stages differently."""
        whole = columns.subscript == ":" and columns.capacity * BITS[type] >= 512
        # A step of a `range` loop has a constant axis, so one whole page can stand for it.
        stepped = rows.shape.isdigit() and rows.subscript != ":"
        form = self.choices.weighted(
            {
                "plain": 14,
                "gather": 1,
                "paged": 1,
                "page": 2 * stepped,
                "slice": 2 * whole,
                "reshape": 2 * whole,
            }
        )
        self.bytes_left -= rows.capacity * columns.capacity * BITS[type] // 8
        width, row = columns.capacity, rows.subscript
        if form == "gather":
            table = self.input("i32", rows.extent, low=0, high=rows.extent)
            row = f"{table}[p, {row}]"
        if form in ("paged", "page"):
            page = rows.capacity if form == "page" else self.choices.pick([16, 32])
            table = self.input("i32", rows.extent, low=0, high=PAGES - 1)
            pool = self.input(type, str(PAGES), str(page), columns.extent)
            at, slot = (
                (rows.start, ":") if form == "page" else (rows.index, f"{rows.index} % {page}")
            )
            return f"{pool}[p, {table}[p, {at} // {page}], {slot}, {columns.subscript}]"
        if form == "slice":
            self.bytes_left -= rows.capacity * width * BITS[type] // 8
            part = self.choices.pick([f":{width}", f"{width}:", "1::2"])
            return f"{self.input(type, rows.extent, str(2 * width))}[p, {row}, :][:, {part}]"
        if form == "reshape":
            tensor = self.input(type, rows.extent, "2", str(width // 2))
            return f"{tensor}[p, {row}, :, :].reshape([{rows.shape}, {width}])"
        return f"{self.input(type, rows.extent, columns.extent)}[p, {row}, {columns.subscript}]"

    def load(self, type: str, *axes: Axis, reuse: float = 0.4, transpose: float = 0.4) -> Value:
        """Often a tile that is already in use, so that matmuls and other readers share stages."""
        known = [value for value in self.known(*axes) if value.bound == SMALL]
        if known and (self.bytes_left < 0 or self.choices.chance(reuse)):
            return self.choices.pick(known)
        if len(axes) == 1:
            text = f"{self.input(type, axes[0].extent)}[p, {axes[0].subscript}]"
        elif self.choices.chance(transpose):
            text = self.subscripted(type, axes[1], axes[0]) + ".T"
        else:
            text = self.subscripted(type, axes[0], axes[1])
        # A tile that no loop moves is loaded before the loops.
        moves = any(axis in scope.loops for scope in self.scopes[1:] for axis in axes)
        scope = self.scopes[-1 if moves else 0]
        scope.values.append(value := Value(self.name("t"), axes, SMALL, type))
        # A tile that is loaded well before its use is still being read when its stage is released.
        early = moves and self.choices.chance(0.5)
        scope.lines.insert(0 if early else len(scope.lines), f"{value.text} = {text}")
        return value

    def by_element(self, value: Value) -> Value:
        """Combines a value with a tile, a row or a column that is read from memory."""
        rows, columns = value.axes
        form = self.choices.weighted({"tile": 2 * (rows != columns), "row": 1, "column": 1})
        type = self.choices.pick(["f32", self.half])
        if form == "tile":
            other = self.load(type, rows, columns, reuse=0.7).text
        elif form == "row":
            other = self.load(type, columns).text
        else:
            other = self.load(type, rows).text + "[:, None]"
        # A tile minus itself would hide whatever was read.
        sign = self.choices.pick("+*" if other == value.text else "+-*")
        value = self.wrap(value, TERM // SMALL)
        bound = value.bound * SMALL if sign == "*" else value.bound + SMALL
        return self.let(f"{value.to('f32')} {sign} {other}", value.axes, bound)

    def operand(self, type: str, rows: Axis, columns: Axis, limit: int, right: bool) -> Value:
        states = [value for value in self.known(rows, columns) if value.bound > SMALL]
        form = self.choices.weighted(
            {
                "load": 6 * (rows != columns),
                "computed": 2 * (rows != columns),
                "matmul": (2 if right else 8) * (self.matmuls_left > 0) or rows == columns,
                "state": 8 * bool(states),
            }
        )
        stored = {"tf32": "f32", "e4m3": "e4m3", "i8": "i8"}.get(type) or self.choices.weighted(
            {type: 12, "i4": 2, "e4m3": 1, "i8": 1}
        )
        if form == "matmul":
            value = self.matmul(rows, columns)
            if self.choices.chance(0.6):
                value = self.by_element(value)
        elif form == "state":
            value = self.choices.pick(states)
        else:
            value = self.load(stored, rows, columns, transpose=0.6 if right else 0.25)
            if form == "computed":
                value = self.by_element(value)
        value = self.wrap(value, limit)
        return Value(value.to(type), value.axes, value.bound, type)

    def matmul(self, rows: Axis, columns: Axis, depth: Axis | None = None) -> Value:
        self.matmuls_left -= 1
        if depth is None:
            others = [axis for axis in self.outer if axis not in (rows, columns)]
            # An axis of the result comes up again in a matmul such as (q @ k.T) @ v.
            again = [rows] if rows != columns and self.matmuls_left > 0 else []
            depth = self.choices.pick(others * 4 + again)
        type = self.choices.weighted({self.half: 14, "tf32": 2, "e4m3": 1, "i8": 1})
        # Hopper's fp8 tensor cores keep only about 13 bits of a sum.
        narrow = type in ("e4m3", "i8")
        right = self.operand(type, depth, columns, SMALL if narrow else 4, right=True)
        room = SMALL if narrow else TERM // (depth.capacity * right.bound)
        left = self.operand(type, rows, depth, room, right=False)
        text, bound = f"({left.text} @ {right.text})", left.bound * right.bound * depth.capacity
        if narrow:
            # The scale keeps a large accumulator out of that sum.
            scale = self.load("f32", rows).text
            return self.let(f"{text}.to(f32) * {scale}[:, None]", (rows, columns), bound * SMALL)
        return self.let(text[1:-1], (rows, columns), bound)

    def tile(self, rows: Axis, columns: Axis, depth: Axis | None = None) -> Value:
        """A matmul while the kernel may have more, and otherwise arithmetic by element."""
        if self.matmuls_left > 0:
            value = self.matmul(rows, columns, depth)
        elif depth:
            across = self.load(self.half, rows, depth, reuse=0.9).text
            down = self.load(self.half, depth, columns, reuse=0.9).text
            text = f"{across}.sum(1)[:, None] + {down}.sum(0)"
            value = self.let(text, (rows, columns), 2 * SMALL * depth.capacity)
        else:
            value = self.by_element(self.load(self.half, rows, columns, reuse=0.9))
        return self.wrap(self.by_element(value) if self.choices.chance(0.3) else value, TERM)
