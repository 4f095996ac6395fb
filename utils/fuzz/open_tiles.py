"""Kernels that leave their tile sizes to the compiler, at sizes that call for each form."""

from choices import Choices
from loops import Loops


class OpenTiles(Loops):
    def __init__(self, choices: Choices) -> None:
        super().__init__(choices)
        self.batch = ("b",) if choices.chance(0.25) else ()

    def extent(self, *sizes: int) -> str:
        name = self.name("S")
        self.sizes[name] = max(self.pick.pick(sizes) - self.pick.weighted({0: 4, 8: 1, 3: 1}), 1)
        return name

    def header(self, **tiled: str) -> str:
        """The head of a parallel loop with these open ranges, which may prefer some tiling."""
        if self.pick.chance(0.3):
            self.values.arguments += ["--max-tilings=3", f"--tiling={self.pick.pick([1, 2, 3])}"]
        ranges = dict.fromkeys(self.batch, "3") | {k: f"tiles({v})" for k, v in tiled.items()}
        ranges = ranges or {"_": "1"}
        return f"for {', '.join(ranges)} in parallel({', '.join(ranges.values())})"

    def matmul(self) -> None:
        pick = self.pick
        element = pick.weighted({"bf16": 5, "f16": 1, "e4m3": 1, "i8": 1})
        k = self.extent(208, 1024, 4112, 32784)
        extents = (1, 24, 72) if self.sizes[k] > 2000 else (1, 24, 72, 200)
        m, n = self.extent(*extents), self.extent(*extents)
        with self.block(self.header(m=m, n=n)):
            start = f"full([m, n], {pick.pick([0, 3])}, {'i32' if element == 'i8' else 'f32'})"
            accumulators = [self.let(start) for _ in range(pick.pick([1, 2], [4, 1]))]
            with self.block(f"for k in tiles({k})"):
                left = self.let(self.tensor(element, m, k)["m", "k"])
                for accumulator in accumulators:
                    if pick.chance(0.3):
                        right = self.tensor(element, k, n)["k", "n"]
                    else:
                        right = self.tensor(element, n, k)["n", "k"] + ".T"
                    self.emit(f"{accumulator} += {left} @ {right}")
            result = self.let(" - ".join(accumulators))
            match pick.weighted({"store": 3, "bias": 1, "residual": 1, "transposed": 1}):
                case "bias":
                    bias = self.tensor("f32", n)["n"]
                    self.emit(f"{self.output('bf16', m, n)['m', 'n']} = {result} + {bias}")
                case "residual":
                    self.emit(f"{self.output('f32', m, n, access='inout')['m', 'n']} += {result}")
                case "transposed":
                    self.emit(f"{self.output('f32', n, m)['n', 'm']} = {result}.T")
                case _:
                    self.emit(f"{self.output('f32', m, n)['m', 'n']} = {result}")

    def reduction(self) -> None:
        """Along rows or columns, perhaps with a second pass that uses the result."""
        pick = self.pick
        element = pick.pick(["bf16", "f32", "i8"])
        k = self.extent(64, 776, 5000, 20000)
        m = self.extent(1, 8, 136 if self.sizes[k] < 6000 else 16)
        along_rows = pick.chance(0.6)
        shape, place = ((m, k), ("m", "k")) if along_rows else ((k, m), ("k", "m"))
        x, axis = self.tensor(element, *shape)[place], int(along_rows)
        with self.block(self.header(m=m)):
            self.emit("total, top = full([m], 2.0), full([m], -9.0)")
            with self.block(f"for k in tiles({k})"):
                self.emit(f"total += abs({x}).sum({axis})")
                if pick.chance(0.4):
                    self.emit(f"top = max(top, {x}.max({axis}))")
            if pick.chance(0.5):
                self.emit(f"{self.output('f32', m)['m']} = total + top")
                return
            with self.block(f"for k in tiles({k})"):
                scale = "(total - top)" + "[:, None]" * along_rows
                self.emit(f"{self.output('f32', *shape)[place]} = {x} / {scale}")

    def open_tiles(self) -> None:
        self.pick.pick([self.matmul, self.reduction])()
