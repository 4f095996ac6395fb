"""Programs of any statements and expressions, and the host code round their kernels."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from expressions import MOST_LANES, TYPES, Axis, Shape, lanes
from writer import Writer

TILES = {
    16: 3,
    64: 6,
    32: 3,
    128: 3,
    8: 1,
    48: 1,
    96: 1,
    24: 0.5,
    192: 0.4,
    256: 0.4,
    5: 0.5,
    1: 0.2,
}


class General(Writer):
    def tile(self, room: int, most_tiles: int) -> tuple[Axis, str]:
        """A new tile, and the range that it runs over."""
        pick = self.pick
        with pick.subtree():
            capacity = pick.weighted({n: w for n, w in TILES.items() if n <= room})
            whole = pick.pick(range(1, most_tiles + 1))
            ragged = pick.weighted({0: 4, -8: 4, -1: 1, 3 - capacity: 1, -capacity: 0.3})
            axis = Axis(self.name("t"), capacity, self.name("S"))
            self.sizes[axis.size] = max(whole * capacity + ragged, 0)
            form = pick.weighted({"{0}": 10, "3, {0}": 1, "8, {0} - 8": 1, "{0} + 5": 0.5})
            return axis, f"tiles({form.format(axis.size)}, {capacity})"

    def shape(self) -> Shape:
        pick, axes = self.pick, self.values.axes
        with pick.subtree():
            shape = tuple(axis for axis, _, _ in self.owners if axis)
            if pick.chance(0.35):
                shape = tuple(axis for axis in axes if pick.chance(0.6))[:2]
            shape = shape if lanes(shape) <= MOST_LANES else shape[:1]
            if len(shape) < 3 and pick.chance([0.5, 0.5, 0.04][len(shape)]):
                shape += (self.values.other_axis(shape),)
            return shape[::-1] if pick.chance(0.2) else shape

    def kind(self) -> str:
        return self.pick.weighted({"float": 6, "int": 3, "bool": 0.5})

    def value(self, kind: str, shape: Shape) -> str:
        return self.values.value(kind, shape, self.pick.pick([0, 1, 2, 3], [1, 3, 3, 1]))

    def store(self, kind: str, shape: Shape, value: str) -> None:
        """Writes to a new output, in which no two iterations share a place."""
        pick = self.pick
        with pick.subtree():
            element = pick.weighted(TYPES[kind])
            has_nibbles = element in ("i4", "u4", "e2m1")
            if has_nibbles and (not shape or shape[-1].size):
                element, has_nibbles = "e4m3" if kind == "float" else "i8", False
            dimensions = [axis.dimension for axis in shape]
            subscripts = [axis.subscript for axis in shape]
            if shape and not has_nibbles and pick.chance(0.12):
                n = pick.pick(range(len(shape)))
                subscripts[n] = f"{dimensions[n]} - 1 - {shape[n].index}"
            if (
                element in ("f32", "i32", "i64", "u32", "f64", "f16")
                and shape
                and pick.chance(0.12)
            ):
                target = self.values.declare(f"inout[{element}[{', '.join(dimensions)}]]", "1")
                combiner = pick.pick(["add", "max", "min"])
                self.emit(f"atomic_{combiner}({target}[{', '.join(subscripts)}], {value})")
                return
            for axis, subscript, dimension in self.owners:
                if axis not in shape:
                    subscripts.insert(0, subscript)
                    dimensions.insert(0, dimension)
            target = self.values.declare(f"out[{element}[{', '.join(dimensions)}]]")
            place = f"{target}[{', '.join(subscripts)}]"
            if pick.chance(0.04):
                form = pick.pick(["atomic_exchange({}, {})", "atomic_cas({}, 0, {})"])
                self.emit(form.format(place, value))
                return
            self.emit(f"{place} {'+=' if kind != 'bool' and pick.chance(0.1) else '='} {value}")
            if pick.chance(0.1):
                self.assign(kind, shape, place)

    def assign(self, kind: str, shape: Shape, value: str) -> str:
        name = self.let(value)
        self.values.variables.append((name, kind, shape))
        return name

    def replace_part(self, name: str, kind: str, shape: Shape) -> None:
        """Assigns to one position, a slice or some positions of the last axis."""
        pick, last = self.pick, shape[-1]
        form = pick.pick(["0", "positions", "0" if last.size else "::2"])
        count = 5 if form == "positions" else -(-last.capacity // 2)
        part = shape[:-1] if form == "0" else (*shape[:-1], Axis(str(count), count))
        subscript = self.values.load("i4", part[-1:]) if form == "positions" else form
        self.emit(f"{name}[{':, ' * (len(shape) - 1)}{subscript}] = {self.value(kind, part)}")
        self.store(kind, shape, name)

    def chain(self) -> None:
        """Unrolls hundreds or thousands of steps, each of which needs the one before."""
        pick = self.pick
        kind, shape = pick.pick(["float", "int"]), self.shape()
        element = "f32" if kind == "float" else "i32"
        name = self.assign(kind, shape, f"{self.value(kind, shape)}.to({element})")
        # Rounding errors shrink from step to step, so the reference can settle the result.
        steps = {
            "float": ["{0} * 0.5 + {1}", "abs({0} - {1}) * 0.75", "max({0} * -0.5, 1 - {1})"],
            "int": ["{0} * 5 + {1}", "({0} >> 3) ^ ({0} + {1})", "where({0} > {1}, {0} - 7, -{0})"],
        }
        depth = pick.pick([2, 3, 4][: 1 + (lanes(shape) <= 2048) + (lanes(shape) <= 128)])
        with ExitStack() as loops:
            for _ in range(depth):
                term = self.name("c")
                loops.enter_context(self.block(f"for {term} in (1, 2, 3, 4, 5, 6, 7)"))
            step = pick.pick(steps[kind]).format(name, term)
            if pick.chance(0.5):
                narrow = pick.pick(["bf16", "f16"] if kind == "float" else ["i16", "i8"])
                step = f"({step}).to({narrow}).to({element})"
            self.emit(f"{name} = {step}")
        self.store(kind, shape, name)

    def control(self, depth: int) -> None:
        """A loop or a choice that updates some variables, which are then stored."""
        pick, values = self.pick, self.values
        carried = []
        for _ in range(pick.pick([1, 2], [3, 1])):
            with pick.subtree():
                kind, shape = pick.weighted({"float": 4, "int": 1}), self.shape()
                element = "f32" if kind == "float" else "i32"
                first = f"zeros([{', '.join(axis.name for axis in shape)}], {element})"
                if pick.chance(0.25):
                    first = f"{self.value(kind, shape)}.to({element})"
                carried.append((self.assign(kind, shape, first), kind, shape, element))

        def body() -> None:
            self.statements(depth - 1, pick.pick([0, 1, 2], [4, 2, 1]))
            for name, kind, shape, element in carried:
                with pick.subtree():
                    multiplies, known = len(shape) == 2 and pick.chance(0.75), values.variables
                    if not pick.chance(0.3):
                        values.variables = [each for each in known if each[0] != name]
                    term = values.product(kind, shape, 2) if multiplies else self.value(kind, shape)
                    values.variables = known
                    form = pick.weighted({"{} + {}": 6, "max({}, {})": 1, "{} * 2 - {}": 1})
                    self.emit(f"{name} = ({form.format(name, term)}).to({element})")

        form, counter = pick.weighted({"tiles": 8, "range": 2, "while": 1, "if": 2}), self.name("j")
        if form == "tiles":
            widest = max((axis.capacity for _, _, shape, _ in carried for axis in shape), default=1)
            axis, text = self.tile(MOST_LANES // widest, 5)
            with self.block(f"for {axis.name} in {text}"):
                values.axes.append(axis)
                values.counters.append(f"({axis.name}.start // {axis.capacity})")
                body()
        elif form == "if":
            with self.block(f"if {values.value('bool', (), 1)}"):
                body()
            if pick.chance(0.5):
                with self.block("else"):
                    body()
        else:
            count = f"{values.value('int', (), 0)} % 4" if pick.chance(0.5) else "3"
            if pick.chance(0.25):
                count = self.consumed_count()
            if form == "while":
                self.emit(f"{counter} = 0")
            loop = f"while {counter} < {count}"
            with self.block(loop if form == "while" else f"for {counter} in range({count})"):
                values.counters.append(counter)
                body()
                if form == "while":
                    self.emit(f"{counter} += 1")
        for name, kind, shape, _ in carried:
            self.store(kind, shape, self.value(kind, shape) if pick.chance(0.3) else name)

    def statements(self, depth: int, count: int) -> None:
        with self.pick.subtree():
            for _ in range(count):
                with self.pick.subtree():
                    options = {"nothing": 0.01, "store": 2, "assign": 2, "control": 2.5 * depth}
                    form, kind, shape = self.pick.weighted(options), self.kind(), self.shape()
                    if form == "control":
                        self.control(depth)
                    elif form == "store":
                        self.store(kind, shape, self.value(kind, shape))
                    elif form == "assign":
                        name = self.assign(kind, shape, self.value(kind, shape))
                        if shape and self.pick.chance(0.2):
                            self.replace_part(name, kind, shape)

    def own(self, axis: Axis) -> None:
        """Brings a tile of a parallel loop into scope."""
        number = f"({axis.name}.start // {axis.capacity})"
        self.owners.append((axis, number, f"cdiv({axis.size}, {axis.capacity})"))
        self.values.axes.append(axis)
        self.values.counters.append(number)

    @contextmanager
    def parallel(self, tile_count: int, counted: bool) -> Iterator[None]:
        names, ranges = [], []
        axes: list[Axis] = []
        if counted:
            names.append(self.name("b"))
            ranges.append(self.pick.pick(["2", "range(1, 3)", "range(2, -1, -1)"]))
        for _ in range(tile_count):
            axis, text = self.tile(MOST_LANES // lanes((*self.values.axes, *axes)), 3)
            axes.append(axis)
            names.append(axis.name)
            if self.owners and self.pick.chance(0.5):
                ends, at = self.values.tensor("i32", ["4"], "0..70"), self.values.counters[0]
                text = f"tiles({ends}[{at}] // 4, {ends}[{at} + 1], {axis.capacity})"
            ranges.append(text)
        hints = self.hints(len(ranges))
        with self.block(f"for {', '.join(names)} in parallel({', '.join(ranges)}{hints})"):
            if counted:
                self.owners.append((None, names[0], "3"))
                self.values.counters.append(names[0])
            for axis in axes:
                self.own(axis)
            yield

    def body(self) -> None:
        self.statements(2, self.pick.pick([0, 1, 2], [1, 5, 2]))
        if self.lines[-1].endswith(":") or self.pick.chance(0.4) or not self.values.parameters:
            kind, shape = self.kind(), self.shape()
            self.store(kind, shape, self.value(kind, shape))

    def nest(self, tile_count: int = 1) -> None:
        """A parallel loop in another, with some of its loads hoisted above it."""
        values = self.values
        with self.parallel(0, True):
            hoisted: list[str] = []
            values.hoisted, values.outer_counters = hoisted, values.counters[:]
            header = len(self.lines)
            with self.parallel(tile_count, False):
                self.body()
            values.hoisted = None
            self.lines[header:header] = ["    " * self.indent + line for line in hoisted]

    def kernel(self) -> None:
        pick = self.pick
        with pick.subtree():
            tiles = pick.weighted({1: 3, 2: 6, 0: 0.5})
            if tiles and pick.chance(0.08):
                self.nest(tiles)
            else:
                with self.parallel(tiles, not tiles or pick.chance(0.25)):
                    self.body()

    def handover(self) -> None:
        """Two kernels, the second of which reads the first's scratch tensor."""
        element = self.pick.weighted(TYPES["float"])
        axis, _ = self.tile(256, 3)
        shape, store = (axis, Axis("32", 32)), self.name("s")
        self.emit(f"{store} = scratch([{axis.size}, 32], {element})")
        with self.block(f"for {axis.name} in parallel(tiles({axis.size}, {axis.capacity}))"):
            self.emit(f"{store}[{axis.name}, :] = {self.value('float', shape)}")
        with self.block(f"for {axis.name} in parallel(tiles({axis.size}, {axis.capacity}))"):
            self.owners.append((axis, "", ""))
            self.assign("float", shape, f"{store}[{axis.name} + 1, :]")
            self.store("float", shape, self.value("float", shape))

    def guards(self) -> None:
        """Early returns, which a call seldom takes, and a counter that depends on its path."""
        pick = self.pick
        mode, counter = self.values.declare("i64", str(pick.pick(range(40)))), self.name("h")
        self.emit(f"{counter} = {mode}")

        def guard(depth: int) -> None:
            with self.block(f"if {mode} {pick.pick(['>', '<'])} {pick.pick(range(40))}"):
                if depth and pick.chance(0.3):
                    guard(depth - 1)
                with self.block(f"if {counter} == {pick.pick(range(100))}"):
                    self.emit("return")
                if pick.chance(0.4):
                    self.emit(f"{counter} += 1")
            if depth and pick.chance(0.3):
                with self.block("else"):
                    guard(depth - 1)

        for _ in range(pick.pick([1, 3, 8, 20])):
            with pick.subtree():
                guard(2)
        self.values.counters.append(f"({counter} % 3)")

    def general(self) -> None:
        pick, values = self.pick, self.values
        if pick.chance(0.3):
            values.variables.append((values.declare("f32", "0.75"), "float", ()))
        match pick.weighted({"one": 20, "concurrent": 1, "repeated": 1, "scratch": 1}):
            case "one":
                self.kernel()
            case "concurrent":
                with self.block("with concurrent()"):
                    self.kernel()
                    self.kernel()
            case "repeated":
                with self.block(f"for step in range({values.declare('i32', '2')})"):
                    values.counters.append("step")
                    self.kernel()
            case _:
                self.handover()

    def long_chain(self) -> None:
        with self.parallel(1, False):
            self.chain()

    def early_returns(self) -> None:
        for _ in range(self.pick.pick([1, 2], [3, 1])):
            with self.pick.subtree():
                self.guards()
            self.kernel()
