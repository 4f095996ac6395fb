"""Random kernels whose loops keep several pipeline stages busy.

A kernel runs over a batch of `B`, and item `b` solves problem `b % P`. So the interpreter need
only solve a few problems, however many blocks the device runs.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from choices import Choices
from values import SMALL, TERM, Axis, Scope, Tensor, Value, Values

ACCUMULATED = 256 * TERM


@dataclass(frozen=True)
class Program:
    source: str
    tensors: list[Tensor]
    # Every size but B and P, in the order of the signature.
    sizes: dict[str, int]
    constants: dict[str, int]
    # The parallel iterations of one item of the batch, and how many each SM should get.
    tiles: int
    waves: int
    # How many tilings to build, if it leaves its sizes open.
    tilings: int = 0
    # Whether each call must be one fused kernel.
    is_fused: bool = False

    def evaluate(self, dimension: int | str) -> int:
        named = self.sizes | self.constants
        return named[str(dimension)] if dimension in named else int(dimension)

    def shape(self, tensor: Tensor) -> list[int]:
        """Of one item of the batch."""
        return [self.evaluate(dimension) for dimension in tensor.dimensions[1:]]


def whole(size: int, name: str) -> Axis:
    return Axis(":", size, name, str(size), "0", f"arange({size})")


def tiled(name: str, size: int, extent: str) -> Axis:
    return Axis(name, size, extent, name, f"{name}.start", f"{name}.index")


class Kernel(Values):
    def __init__(self, choices: Choices, small: bool) -> None:
        super().__init__(choices)
        self.small = small
        self.sizes: dict[str, int] = {}
        self.constants: dict[str, int] = {}
        # The accumulators, which are stored at the end.
        self.results: list[Value] = []

    def size(self, name: str, capacity: int, steps: int) -> str:
        """A size of so many tiles, of which the last is sometimes ragged."""
        short = 32 if capacity > 32 and self.choices.chance(0.3) else 0
        self.sizes[name] = capacity * steps - short
        self.sizes[f"{name}_STEPS"] = steps
        return name

    def constant(self, name: str, size: int) -> Axis:
        self.constants[name] = size
        return whole(size, name)

    @contextmanager
    def block(self, header: str, loops: dict[Axis, str]) -> Iterator[None]:
        self.scopes.append(scope := Scope(loops))
        yield
        self.scopes.pop()
        self.scopes[-1].lines += [header, *(f"    {line}" for line in scope.lines)]

    def accumulator(self, *axes: Axis, start: str = "0.0") -> Value:
        value = Value(self.name("acc"), axes, ACCUMULATED)
        shape = ", ".join(axis.shape for axis in axes)
        self.scopes[0].lines.append(f"{value.text} = full([{shape}], {start})")
        self.scopes[0].values.append(value)
        self.results.append(value)
        return value

    def tile_accumulator(self) -> Value:
        """The registers hold two at most."""
        tiles = [value for value in self.results if len(value.axes) == 2]
        held = sum(value.axes[0].capacity * value.axes[1].capacity for value in tiles)
        if tiles and (len(tiles) > 1 or held > 64 * 128 or self.choices.chance(0.6)):
            return self.choices.pick(tiles)
        m, n, d = self.outer
        return self.accumulator(
            *self.choices.weighted({(m, n): 6, (m, d): 2, (n, m): 1, (d, n): 1})
        )

    def store(self, value: Value) -> None:
        """Each loop that does not move the value gets a dimension, so that all stores show."""
        steps = {
            f"{axis.extent}_STEPS": step
            for scope in self.scopes
            for axis, step in scope.loops.items()
            if axis not in value.axes
        }
        type = self.choices.weighted({"f32": 2, "bf16": 1})
        dimensions = ("B", *steps, *(axis.extent for axis in value.axes))
        self.tensors.append(tensor := Tensor(self.name("y"), type, dimensions, written=True))
        subscripts = ["b", *steps.values(), *(axis.subscript for axis in value.axes)]
        self.emit(f"{tensor.name}[{', '.join(subscripts)}] = {value.text}")

    def accumulate(self, k: Axis) -> None:
        acc = self.tile_accumulator()
        self.emit(f"{acc.text} += {self.tile(acc.axes[0], acc.axes[1], k).text}")

    def reduce(self, k: Axis) -> None:
        """Reads a tile by element, which a matmul has usually read as well."""
        axis = self.choices.pick(self.outer)
        tile = self.load(self.half, axis, k, reuse=0.95)
        if self.choices.chance(0.5):
            tile = self.by_element(tile)
        self.emit(f"{self.accumulator(axis).text} += {tile.to('f32')}.sum(1)")

    def stream(self, k: Axis) -> None:
        self.store(self.tile(k, self.choices.pick(self.outer[1:])))

    def attend(self, k: Axis) -> None:
        """Online softmax, with powers of two for weights and a sign for the rescaling."""
        acc = self.tile_accumulator()
        rows, columns = acc.axes
        top, total = self.accumulator(rows, start="-inf").text, self.accumulator(rows).text
        self.matmuls_left -= 1
        scores = self.tile(rows, k) if self.matmuls_left > 0 else self.matmul(rows, k)
        if self.choices.chance(0.4):
            seen = f"{k.index}[None, :] <= {rows.index}[:, None] + 100"
            scores = self.let(f"where({seen}, {scores.text}, -1e6)", scores.axes, 10**6)
        new_top = self.let(f"max({top}, {scores.text}.max(1))", (rows,), 10**6).text
        text = f"exp2(max({scores.text} - {new_top}[:, None], -3.0) + 3.0)"
        weights = self.let(text, scores.axes, 8)
        fade = self.let(f"where({new_top} > {top}, -1.0, 1.0)", (rows,), 1).text
        values = self.operand(self.half, k, columns, 4, right=True).text
        self.emit(f"{total} = {total} * {fade} + {weights.text}.sum(1)")
        self.emit(f"{acc.text} = {acc.text} * {fade}[:, None] + {weights.to(self.half)} @ {values}")
        self.emit(f"{top} = {new_top}")

    def recur(self, k: Axis) -> None:
        """A chunk of linear attention with the delta rule: five matmuls round a carried state."""
        _, n, d = self.outer
        half, state = self.half, self.accumulator(d, n)
        self.matmuls_left -= 5

        def load(type: str, *axes: Axis) -> str:
            return self.load(type, *axes, reuse=0, transpose=0.1).to(type)

        queries, keys, decay = load(half, k, d), load(half, k, d), load("f32", k)
        held = self.let(self.wrap(state, 4).to(half), (d, n), 4, half).text
        fresh = self.let(f"{load(half, k, n)} - {load(half, k, d)} @ {held}", (k, n), TERM)
        fresh = self.wrap(fresh, 4)
        near = f"{queries} @ {keys}.T * ({decay}[:, None] - {decay}[None, :])"
        near = f"where({k.index}[:, None] >= {k.index}[None, :], {near}, 0.0)"
        near = self.let(near, (k, k), 16 * d.capacity).to(half)
        text = f"{queries} @ {held} * {decay}[:, None] + {near} @ {fresh.to(half)}"
        self.store(self.let(text, (k, n), ACCUMULATED))
        scaled = f"({fresh.text} * {decay}[:, None]).to({half})"
        self.emit(f"{state.text} = {keys}.T @ {scaled} - {state.text}")

    def deepen(self, k: Axis) -> None:
        """A loop within the step, whose sum feeds a second matmul."""
        acc = self.tile_accumulator()
        rows, columns = acc.axes
        e = tiled(name := self.name("e"), 64, self.size(name.upper(), 64, 2))
        inner = self.let(f"zeros([{rows.shape}, {k.shape}])", (rows, k), 2 * TERM)
        self.matmuls_left -= 1
        with self.block(f"for {name} in tiles({e.extent}, 64):", {e: f"{name}.start // 64"}):
            self.emit(f"{inner.text} += {self.matmul(rows, k, e).text}")
        right = self.operand(self.half, k, columns, 4, right=True).text
        self.emit(f"{acc.text} += {self.wrap(inner, 4).to(self.half)} @ {right}")

    def step(self, k: Axis) -> None:
        """Statements until the matmuls are used up, and often one that has none."""
        for _ in range(3):
            several = self.matmuls_left > 1
            fresh = not self.results and self.bytes_left > 0
            statement = self.choices.weighted(
                {
                    self.accumulate: 8,
                    self.stream: 3,
                    self.attend: 4 * several,
                    self.deepen: 2 * several,
                    self.recur: 4 * (several and fresh and k.capacity <= 64),
                }
            )
            if self.choices.chance(0.15):
                number = self.scopes[-1].loops[k]
                flags = self.choices.chance(0.5) and self.input("i32", f"{k.extent}_STEPS")
                test = f"{flags}[p, {number}] > -{SMALL}" if flags else f"{number} % 3 != 1"
                with self.block(f"if {test}:", {}):
                    statement(k)
            else:
                statement(k)
            if self.matmuls_left <= 0:
                break
        if self.choices.chance(0.5):
            self.choices.weighted({self.reduce: 3, self.stream: 1})(k)

    def loop(self) -> None:
        pick, name = self.choices.pick, self.name("k")
        size = self.choices.weighted({64: 6, 32: 2, 128: 1})
        steps = pick([4, 5, 7, 9, 12])
        extent = self.size(name.upper(), size, 3 if self.small else steps)
        form = self.choices.weighted({"tiles": 6, "range": 4, "while": 1, "nested": 1, "read": 1})
        if form in ("range", "while"):
            positions = f"({name} + arange({size}))"
            k = Axis(f"{name} : {name} + {size}", size, extent, str(size), name, positions)
        else:
            k = tiled(name, size, extent)
        number = {k: f"{k.start} // {size}"}
        if form == "while":
            self.emit(f"{name} = 0")
            with self.block(f"while {name} < {extent}:", number):
                self.step(k)
                self.emit(f"{name} += {size}")
        elif form == "nested":
            with (
                self.block(f"for outer in tiles({extent}, {2 * size}):", {}),
                self.block(f"for {name} in tiles(outer.start, outer.stop, {size}):", number),
            ):
                self.step(k)
        else:
            steps_of = f"range(0, {extent}, {size})"
            if form == "tiles":
                steps_of = f"tiles({extent}, {size})"
            elif form == "read":
                steps_of = f"tiles({self.input('i32', low=size, high=extent)}[p], {size})"
            with self.block(f"for {name} in {steps_of}:", number):
                self.step(k)

    def hints(self, ranges: int) -> str:
        clusters = (
            {"(1, 2)": 3} if ranges == 1 else {"(1, 2, 1)": 1, "(1, 1, 2)": 1, "(1, 2, 2)": 1}
        )
        hints = {
            "cluster": self.choices.weighted({"": 9, **clusters}),
            "stages": self.choices.weighted({"": 8, "1": 1, "2": 3, "3": 1, "4": 1}),
            "warps": self.choices.weighted({"": 8, "4": 1, "8": 2}),
        }
        return "".join(f", {name}={value}" for name, value in hints.items() if value)

    def program(self) -> Program:
        weighted = self.choices.weighted
        rows, columns = weighted({64: 5, 128: 5, 32: 1}), weighted({64: 4, 128: 4, 32: 1})
        m = tiled("m", rows, self.size("M", rows, weighted({1: 1, 2: 3})))
        if self.choices.chance(0.5):
            n = tiled("n", columns, self.size("N", columns, weighted({1: 2, 2: 1})))
        else:
            n = self.constant("N", columns)
        self.outer = [m, n, self.constant("D", weighted({64: 4, 128: 3, 32: 1}))]
        ranges = [axis for axis in (m, n) if axis.subscript != ":"]
        numbers = {axis: f"{axis.start} // {axis.capacity}" for axis in ranges}
        self.scopes = [Scope(numbers, ["p = b % P"])]
        self.loop()
        if self.bytes_left > 32 * 1024 and self.choices.chance(0.3):
            self.matmuls_left = 1
            self.loop()
        for value in self.results:
            self.store(value)

        variables = ", ".join(axis.subscript for axis in ranges)
        tiles = ", ".join(f"tiles({axis.extent}, {axis.capacity})" for axis in ranges)
        lines = [
            *(f"{name} = {size}" for name, size in self.constants.items()),
            f"def soak[B, P, {', '.join(self.sizes)}](",
            *(f"    {tensor.declare()}," for tensor in self.tensors),
            "):",
            f"    for b, {variables} in parallel(B, {tiles}{self.hints(len(ranges))}):",
            *(f"        {line}" for line in self.scopes[0].lines),
        ]
        count = self.sizes["M_STEPS"] * self.sizes.get("N_STEPS", 1)
        waves = 2 if self.small else weighted({3: 2, 1: 1, 6: 1})
        return Program(
            "\n".join(lines) + "\n", self.tensors, self.sizes, self.constants, count, waves
        )


def generate(seed: int, small: bool) -> Program:
    """A small program has the same source, with shorter loops and fewer blocks."""
    return Kernel(Choices(seed), small).program()
