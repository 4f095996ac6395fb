"""Chains of short dependent kernels, which are fused or launched one after another.

Each link reads what other blocks wrote just before, and overwrites what they have just read. Its
weights may load meanwhile, by the streamer of a fused kernel or ahead of a dependent launch's wait.
"""

from choices import Choices
from kernels import Program
from values import Tensor

STATES = ("a", "c", "d")
# The rows, the columns and the depth of a matmul's tile: sliced-K, plain mma.sync and WGMMA.
TILES = ((8, 16, 256), (16, 32, 128), (16, 16, 32), (16, 64, 64), (64, 64, 64))
NARROWEST = min(columns for _, columns, _ in TILES)

PARTS = """\
def wrap(values):
    return values % 5 - 2


def shift(source, target, by):
    B, M, N = source.shape
    for b, n in parallel(B, tiles(N, 128)):
        for m in tiles(M, 16):
            target[b, m, n] = source[b, m, (n.index + by) % N]


def multiply(source, w, gains, residual, target, rows, columns, depth):
    B, M, N = target.shape
    for b, m, n in parallel(B, tiles(M, rows), tiles(N, columns)):
        acc = zeros([m, n])
        for k in tiles(N, depth):
            own = source[b, m, k] if gains is None else source[b, m, k] * gains[b % len(gains), k]
            acc += own.to(bf16) @ w[b % len(w), n, k].T
        target[b, m, n] = wrap(acc if residual is None else acc + residual[b, m, n])


"""


def write_link(choices: Choices, number: int, source: str, target: str) -> list[str]:
    if choices.chance(0.25):
        return [f"shift({source}, {target}, {choices.pick([64, 72, 129])})"]
    lines, weights = [], f"w[:P, step, {number}]"
    # Weights that an earlier link writes must not load ahead of it.
    if choices.chance(0.2):
        lines, weights = [f"shift({weights}, moved[:P], {number + 8})"], "moved[:P]"
    gains = choices.pick(["None", "gains[:P, step]"])
    residual = choices.pick(["None", source, target])
    tile = ", ".join(map(str, choices.pick(TILES)))
    return [*lines, f"multiply({source}, {weights}, {gains}, {residual}, {target}, {tile})"]


def generate_chain(seed: int, small: bool) -> Program:
    choices = Choices(seed)
    links, is_fused = choices.pick([2, 3, 4, 5]), choices.chance(0.6)
    width = 256 if small else choices.pick([256, 512, 328])
    sizes = {"M": choices.pick([8, 1, 20]), "N": width, "S": 2 if small else 6}
    tensors = [
        Tensor("x", "bf16", ("B", "M", "N")),
        Tensor("w", "bf16", ("B", "S", "LINKS", "N", "N")),
        Tensor("gains", "bf16", ("B", "S", "N")),
        Tensor("y", "bf16", ("B", "M", "N"), written=True),
    ]
    body = ["for b, n in parallel(B, tiles(N, 128)):", "    for m in tiles(M, 16):"]
    body += [f"        {state}[b, m, n] = x[b % P, m, n]" for state in STATES]
    body.append("for step in range(S):")
    source = STATES[0]
    for number in range(links):
        others = [state for state in STATES[1:] if state != source]
        target = STATES[0] if number == links - 1 else choices.pick(others)
        body += ["    " + line for line in write_link(choices, number, source, target)]
        source = target
    body.append(f"shift({source}, y, 0)")

    parameters = ", ".join(tensor.declare() for tensor in tensors)
    lines = [
        f"LINKS = {links}\n\n\n{PARTS}def soak[B, P, {', '.join(sizes)}]({parameters}):",
        *(f"    {state} = scratch([B, M, N], bf16)" for state in STATES),
        "    moved = scratch([B, N, N], bf16)",
        f"    with fused({is_fused}):",
        *("        " + line for line in body),
    ]
    text, tiles = "\n".join(lines) + "\n", width // NARROWEST
    return Program(text, tensors, sizes, {"LINKS": links}, tiles, waves=2, is_fused=is_fused)
