"""Kernels with open tile sizes, whose loops the blocks of a cluster share.

All sums are exact, so every tiling must give the same bits, and the runs take them in turn.
"""

from choices import Choices
from kernels import Program
from values import Tensor

TILINGS = 4

MATMUL = """\
    for b, m, n in parallel(B, tiles(M), tiles(N)):
        acc = zeros([m, n])
        for k in tiles(K):
            acc += x[b % P, m, k] @ w[b % P, n, k].T
        y[b, m, n] = acc
"""
TWO_PASSES = """\
    for b, m in parallel(B, tiles(M)):
        total, top = zeros([m]), full([m], -inf)
        for k in tiles(K):
            total += x[b % P, m, k].sum(1)
            top = max(top, x[b % P, m, k].max(1))
        for k in tiles(K):
            y[b, m, k] = x[b % P, m, k] + (total - top)[:, None]
"""


def generate_split(seed: int, small: bool) -> Program:
    choices = Choices(seed)
    if choices.chance(0.6):
        body, depth = MATMUL, 520 if small else choices.pick([1032, 2048, 4096])
        sizes = {"M": choices.pick([16, 64, 100]), "N": choices.pick([64, 136]), "K": depth}
        tensors = [
            Tensor("x", "bf16", ("B", "M", "K")),
            Tensor("w", "bf16", ("B", "N", "K")),
            Tensor("y", "f32", ("B", "M", "N"), written=True),
        ]
    else:
        body, sizes = TWO_PASSES, {"M": 2, "K": choices.pick([12000, 16384, 40000])}
        tensors = [
            Tensor("x", "bf16", ("B", "M", "K")),
            Tensor("y", "f32", ("B", "M", "K"), written=True),
        ]
    parameters = ", ".join(tensor.declare() for tensor in tensors)
    source = f"def soak[B, P, {', '.join(sizes)}]({parameters}):\n{body}"
    # With few items a loop has eight parts, and with many two.
    tiles = 66 if small else choices.pick([1, 6, 12, 26])
    return Program(source, tensors, sizes, {}, tiles, waves=1, tilings=TILINGS)
