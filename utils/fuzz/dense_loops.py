"""Matmuls on plain boxes, which Blackwell leaves to an MMA role or to a pair of SMs."""

from loops import ANY_ORDER, Span
from matmul_loops import MatmulLoops


class DenseLoops(MatmulLoops):
    def operand(self, rows: Span, step: Span) -> str:
        if self.pick.chance(0.25) and "16" in self.element:
            return self.tensor(self.element, step.size, rows.size)[step, rows] + ".T"
        return self.tensor(self.element, rows.size, step.size)[rows, step]

    def hints(self, ranges: int, clustered: bool = False) -> str:
        if not self.pick.chance(0.5):
            return super().hints(ranges, clustered)
        shape = ["1"] * ranges
        shape[max(ranges - 2, 0)] = "2"
        return f", cluster=({', '.join(shape)},)"

    def dense(self) -> None:
        pick = self.pick
        rows = pick.weighted({128: 6, 256: 1, 64: 1, 192: 0.5})
        columns = pick.weighted({64: 3, 256: 2 * (rows <= 128), 128: 2, 96: 1, 40: 0.5})
        with self.grid(rows, columns) as (m, n):
            count = pick.pick([1, 2], [4, rows * columns <= 128 * 128])
            accumulators = [self.zeros(m.axis, n.axis) for _ in range(count)]
            for _ in range(pick.pick([1, 2], [5, 1])):
                depth = pick.pick([64, 32])
                with self.loop(self.size(depth, 5), depth, ANY_ORDER | {"tiles": 25}) as step:
                    self.multiply(accumulators, self.let(self.operand(m, step)), m, n, step)
            for accumulator in accumulators:
                self.epilogue(accumulator, m, n)
