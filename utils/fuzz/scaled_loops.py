"""Kernels whose matmuls take block-scaled operands on both sides."""

from loops import ASCENDING, Span
from matmul_loops import MatmulLoops


class ScaledLoops(MatmulLoops):
    def codes(self, element: str, rows: Span, step: Span) -> str:
        with self.pick.subtree():
            match self.pick.weighted({"rows": 8, "transposed": 1, "computed": 1}):
                case "transposed":
                    return self.tensor(element, step.size, rows.size)[step, rows] + ".T"
                case "computed":
                    return f"{self.rows('bf16', rows, step.size, step)}.to({element})"
                case _:
                    return self.rows(element, rows, step.size, step)

    def side(self, scales: str, rows: Span, step: Span) -> str:
        """A tile with the axes of `rows` and `step`. NVFP4 has scales of `e4m3`."""
        pick = self.pick
        with pick.subtree():
            is_nvfp4 = scales == "e4m3"
            element = "e2m1" if is_nvfp4 else pick.weighted({"e2m1": 4, "e4m3": 3, "e5m2": 1})
            codes = self.codes(element, rows, step)
            block = min((16 if is_nvfp4 else 32) * pick.pick([1, 2], [5, 1]), step.capacity)
            count, blocks = f"cdiv({step.size}, {block})", f"{step.tile} // {block}"
            if not step.tile:
                blocks = f"{step.start} // {block} + arange({step.capacity // block})"
            match pick.weighted({"rows": 8, "transposed": 1.5, "shared": 0.7, "none": 1}):
                case "transposed":
                    factors = self.tensor(scales, count, rows.size)[blocks, rows] + ".T"
                case "shared":
                    factors = self.tensor(scales, count)[blocks]
                case "none":
                    return codes
                case _:
                    factors = self.tensor(scales, rows.size, count)[rows, blocks]
            return f"scaled({codes}, {factors})"

    def block_scaled(self) -> None:
        pick = self.pick
        rows = pick.weighted({128: 5, 64: 1, 16: 1, 192: 0.5, 256: 0.5})
        columns = pick.weighted({64: 3, 128: 3, 24: 1, 96: 1})
        scales, depth = pick.pick(["e8m0", "e4m3"]), pick.weighted({128: 4, 64: 2, 256: 1, 32: 0.5})
        with self.grid(rows, columns) as (m, n):
            accumulator = self.let(f"zeros([{m.axis}, {n.axis}])")
            with self.loop(self.size(depth, 4), depth, ASCENDING | {"tiles": 20}) as step:
                left = self.let(self.side(scales, m, step))
                for _ in range(pick.pick([1, 2], [5, 1])):
                    term = f"{left} @ {self.side(scales, n, step)}.T"
                    self.emit(f"{accumulator} += {pick.weighted({term: 6, f'abs({term})': 1})}")
            self.element = "bf16"
            self.epilogue(accumulator, m, n)
