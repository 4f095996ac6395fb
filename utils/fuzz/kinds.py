"""The kinds of program, and how often a sweep writes each."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from chained_loops import ChainedLoops
from choices import Choices
from composition import Composition
from dense_loops import DenseLoops
from general import General
from matmul_loops import MatmulLoops
from open_tiles import OpenTiles
from scaled_loops import ScaledLoops
from streaming_loops import StreamingLoops
from writer import Program, Writer


@dataclass(frozen=True)
class Kind:
    weight: float
    writer: type[Writer]
    write: Callable[[Any], None]

    def generate(self, choices: Choices) -> Program:
        writer = self.writer(choices)
        with choices.subtree():
            self.write(writer)
        return writer.finish()


LOOPS = {
    "matmul": Kind(14, MatmulLoops, MatmulLoops.matmul),
    "cluster_hint": Kind(2, MatmulLoops, MatmulLoops.cluster_hint),
    "convolution": Kind(1.5, MatmulLoops, MatmulLoops.convolution),
    "grouped": Kind(2, MatmulLoops, MatmulLoops.grouped),
    "dense": Kind(4, DenseLoops, DenseLoops.dense),
    "block_scaled": Kind(3, ScaledLoops, ScaledLoops.block_scaled),
    "attention": Kind(7, ChainedLoops, ChainedLoops.attention),
    "mlp": Kind(1.5, ChainedLoops, ChainedLoops.mlp),
    "backward": Kind(1.5, ChainedLoops, ChainedLoops.backward),
    "recurrence": Kind(2, ChainedLoops, ChainedLoops.recurrence),
    "logits": Kind(1.5, ChainedLoops, ChainedLoops.logits),
    "exchanges": Kind(2, StreamingLoops, StreamingLoops.exchanges),
    "reduction": Kind(5, StreamingLoops, StreamingLoops.reduction),
    "transpose": Kind(2, StreamingLoops, StreamingLoops.transpose),
    "scatter": Kind(2, StreamingLoops, StreamingLoops.scatter),
    "regular_gathers": Kind(2, StreamingLoops, StreamingLoops.regular_gathers),
    "atomics": Kind(2, StreamingLoops, StreamingLoops.atomics),
}
KINDS = {
    "general": Kind(50, General, General.general),
    "nested_parallel": Kind(3, General, General.nest),
    "long_chain": Kind(1.5, General, General.long_chain),
    "early_returns": Kind(3, General, General.early_returns),
    "overlapping_views": Kind(3, Composition, Composition.overlapping_views),
    "shared_workspace": Kind(1.5, Composition, Composition.shared_workspace),
    "open_tiles": Kind(5, OpenTiles, OpenTiles.open_tiles),
} | LOOPS
GROUPS = {"all": list(KINDS), "loops": list(LOOPS)}


def choose_kind(seed: int, names: list[str]) -> str:
    """One of the kinds that `names` give, directly or through a group."""
    kinds = [kind for name in names for kind in GROUPS.get(name, [name])]
    return random.Random(seed).choices(kinds, [KINDS[kind].weight for kind in kinds])[0]
