"""Loops without matmuls, which only move and reduce tiles."""

from collections.abc import Iterator
from contextlib import contextmanager

from choices import Choices
from loops import ANY_ORDER, Loops, Span


class StreamingLoops(Loops):
    def __init__(self, choices: Choices) -> None:
        super().__init__(choices)
        self.element = choices.weighted({"bf16": 4, "f32": 4, "f16": 1, "e4m3": 0.7, "i8": 0.7})
        shapes = {(64, 64): 4, (32, 128): 2, (128, 32): 2, (8, 512): 1.5, (16, 16): 1, (1, 1024): 1}
        self.height, self.depth = choices.weighted(shapes | {(64, 128): 1, (24, 64): 0.5})

    def load(self, m: Span, step: Span) -> str:
        """A tile with the axes of `m` and `step`, of which either is contiguous."""
        with self.pick.subtree():
            if self.pick.chance(0.25):
                return self.rows(self.element, step, m.size, m) + ".T"
            return self.rows(self.element, m, step.size, step)

    def reduce(self, m: Span, step: Span) -> None:
        """Folds one step into `total`, and perhaps into `top`."""
        pick = self.pick
        forms = {"rows": 3, "columns": 4, "gemv": 2, "squares": 1, "max": 1, "softmax": 1.5}
        match pick.weighted(forms | {"prefix": 1, "decayed": 0.7}):
            case "rows":
                self.emit(f"total += {self.load(m, step)}.sum(1)")
            case "columns":
                self.emit(f"total += {self.rows(self.element, step, m.size, m)}.sum(0)")
            case "gemv":
                vector = self.tensor(self.element, step.size)[step]
                self.emit(f"total += ({self.load(m, step)} * {vector}).sum(1)")
            case "squares":
                x = self.let(self.load(m, step))
                self.emit(f"total, top = total + ({x} * {x}).sum(1), max(top, {x}.max(1))")
            case "max":
                self.emit(f"top = max(top, {self.rows(self.element, step, m.size, m)}.max(0))")
            case "softmax":
                x = self.let(self.load(m, step))
                new = self.let(f"max(top, {x}.max(1))")
                self.emit(f"total = total * exp(top - {new}) + exp({x} - {new}[:, None]).sum(1)")
                self.emit(f"top = {new}")
            case "prefix":
                x, place = self.let(self.load(m, step)), self.output("f32", m.size, step.size)
                self.emit(f"{place[m, step]} = {x}.cumsum(1) + total[:, None]")
                self.emit(f"total += {x}.sum(1)")
            case _:
                self.emit(f"total = total * 0.5 + {self.load(m, step)}.sum(1)")

    def reduction(self) -> None:
        """Carries reductions through a loop, and may normalise by them in a second one."""
        pick, depth = self.pick, self.depth
        with self.grid(self.height) as (m,):
            size = self.size(depth, 6)
            self.emit(f"total, top = zeros([{m.axis}]), full([{m.axis}], -9.0)")
            if pick.chance(0.15):
                self.emit(f"lanes = zeros([{depth}, {m.axis}])")
                with self.loop(size, depth, {"range": 2, "shifted": 1, "while": 1}) as step:
                    self.emit(f"lanes += {self.rows(self.element, step, m.size, m)}")
                self.emit("total = lanes.sum(0)")
            else:
                with self.loop(size, depth, ANY_ORDER) as step:
                    for _ in range(pick.pick([1, 2], [4, 1])):
                        with pick.subtree():
                            self.reduce(m, step)
            self.emit(f"{self.output('f32', m.size)[m]} = total + top")
            if pick.chance(0.3):
                with self.loop(size, depth, ANY_ORDER) as step:
                    place = self.output("f32", m.size, size, access="inout")[m, step]
                    x = place if pick.chance(0.4) else self.load(m, step)
                    self.emit(f"{place} = {x} / (abs(total) + 1)[:, None]")

    @contextmanager
    def each_tile(self) -> Iterator[tuple[Span, Span]]:
        """Covers a matrix, with a loop along its rows or with the grid alone."""
        if self.pick.chance(0.6):
            with (
                self.grid(self.height) as (m,),
                self.loop(self.size(self.depth, 5), self.depth, ANY_ORDER) as step,
            ):
                yield m, step
        else:
            with self.grid(self.height, self.depth) as (m, n):
                yield m, n

    def transpose(self) -> None:
        pick = self.pick
        with self.each_tile() as (m, n):
            x = self.let(self.rows(self.element, m, n.size, n))
            element = pick.pick([self.element, "f32", "bf16"], [3, 1, 1])
            value = f"{x}.T"
            if pick.chance(0.25):
                value += f" + {self.rows(self.element, n, m.size, m)}"
            self.emit(f"{self.output(element, n.size, m.size)[n, m]} = {value}")
            if pick.chance(0.25):
                self.emit(f"{self.output(element, m.size, n.size)[m, n]} = {x}")

    def spread(self, span: Span) -> str:
        """Distinct positions for those of a span, below twice its dimension."""
        if self.pick.chance(0.5):
            return f"{span.positions} * 2 + {self.tensor('i32', span.size, values='0..1')[span]}"
        return f"{span.size} - 1 - {span.positions}"

    def scatter(self) -> None:
        pick = self.pick
        with self.each_tile() as (m, n):
            x, element = self.let(self.load(m, n)), pick.pick([self.element, "f32"])
            match pick.weighted({"rows": 4, "columns": 1.5, "pages": 2}):
                case "rows":
                    place = self.output(element, f"2 * {m.size}", n.size)[self.spread(m), n]
                case "columns":
                    place = self.output(element, m.size, f"2 * {n.size}")[m, self.spread(n)]
                case _:
                    slots = self.let(self.spread(m))
                    pool = self.output(element, f"cdiv({m.size}, 8)", 16, n.size)
                    place = pool[f"{slots} // 16", f"{slots} % 16", n]
            self.emit(f"{place} = {x}")

    def regular_gathers(self) -> None:
        """Subscripts that follow a rule: interleaved columns, shared scales and outer products."""
        pick = self.pick
        with self.each_tile() as (m, n):
            step, shift = pick.pick([2, 4, 3], [4, 1, 1]), pick.pick([0, 1, -2], [6, 1, 1])
            target = self.output(self.element, m.size, f"{step} * {n.size}", access="inout")
            in_place = pick.chance(0.3)
            source = target if in_place else self.tensor(self.element, m.size, f"{step} * {n.size}")
            order = pick.pick([list(range(step)), list(range(step))[::-1], [1]], [4, 2, 1])
            columns = [f"{step} * {n.positions} + {shift + place}" for place in order]
            parts = [self.let(source[m, each]) for each in columns]
            for each, part in zip(columns, parts[::-1], strict=True):
                with pick.subtree():
                    group = pick.pick([8, 2, 32, 256, 3])
                    rows, across = f"{m.positions}[:, None]", f"{n.positions}[None, :]"
                    other = self.tensor(self.element, m.size, n.size)
                    terms = [other[m, f"{n.positions} // {group}"], other[rows, across]]
                    terms += [other[f"{m.positions} // {group}", n], other[f"{rows} % 5", across]]
                    self.emit(f"{target[m, each]} = max({part}, {pick.pick(terms)})")

    def atomics(self) -> None:
        """Adds whole tiles to places that several iterations share."""
        pick = self.pick
        with self.each_tile() as (m, n):
            x = self.let(self.load(m, n))
            element = (
                "i32" if self.element == "i8" else pick.pick(["f32", "bf16", "f16"], [4, 1, 1])
            )
            combiner = pick.pick(["add", "max", "min"], [8, 1, 1])
            folded = f"{m.tile} - {m.start}" if m.tile else ":"
            match pick.weighted({"folded": 4, "gathered": 3, "summed": 1.5, "transposed": 1}):
                case "folded":
                    place = self.output(element, m.capacity, n.size, access="inout")[folded, n]
                case "gathered":
                    rows = self.tensor("i32", m.size, values="-1..50")[m]
                    place = self.output(element, 50, n.size, access="inout")[rows, n]
                case "summed":
                    place, x = self.output(element, n.size, access="inout")[n], f"{x}.sum(0)"
                case _:
                    place = self.output(element, n.size, m.capacity, access="inout")[n, folded]
                    x += ".T"
            self.emit(f"atomic_{combiner}({place}, {x})")

    def exchanges(self) -> None:
        """Scans and reductions along either axis, which decide how threads lie over a tile."""
        pick, depth = self.pick, self.depth
        with (
            self.grid(self.height) as (m,),
            self.loop(self.size(depth, 3), depth, {"tiles": 3, "range": 1}) as step,
        ):
            x, axis = self.let(self.load(m, step)), pick.pick([0, 1])
            for _ in range(pick.pick([1, 2, 3])):
                with pick.subtree():
                    forms = [
                        f"{x}.cumsum({axis})",
                        f"scan(max, {x}, {axis})",
                        f"{x} - {x}.max({axis}, True)",
                        f"{x} * {self.tensor('f32', step.count)[step.number]}",
                        f"max({x}, {self.load(m, step)})",
                    ]
                    x = self.let(pick.pick(forms))
            self.emit(f"{self.output('f32', m.size, step.size)[m, step]} = {x}")
            if pick.chance(0.5):
                search = f"{self.load(m, step)}.{pick.pick(['argmin', 'argmax'])}(1)"
                self.emit(f"{self.output('i32', step.count, m.size)[step.number, m]} = {search}")
