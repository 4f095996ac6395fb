"""Runs a checkpoint's layers with tensor parallelism: each device has a share of the heads and of
the MLP, and an all-reduce follows each half of a layer."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import kiln
import numpy as np
from checkpoint import Checkpoint
from device import Array, open_device
from ml_dtypes import bfloat16
from numpy.typing import NDArray

PAGE = 16
PROGRAM = Path(__file__).with_name("halves.kiln")
Half = dict[str, Array]


class ShardedLayers:
    def __init__(self, folder: Path, ranks: int) -> None:
        self.checkpoint, self.ranks = Checkpoint(folder), ranks
        self.constants = self.checkpoint.constants | {"PAGE": PAGE}
        for name in "HEADS", "KEY_HEADS", "INNER":
            if self.constants[name] % ranks:
                raise ValueError(f"{ranks} ranks cannot share {name} = {self.constants[name]}")
            self.constants[name] //= ranks
        self.ops = kiln.compile(PROGRAM, self.constants, targets=open_device())
        weights = dict(self.checkpoint.weights())
        self.embeddings = weights["embeddings"]
        self.layers = [
            [self.shard(weights, layer, rank) for rank in range(ranks)]
            for layer in range(self.checkpoint.layers)
        ]

    def shard(self, weights: dict[str, NDArray[Any]], layer: int, rank: int) -> tuple[Half, Half]:
        """A half's first matmul is cut by its outputs, and its second by the same as inputs."""

        def own(tensor: NDArray[Any], axis: int) -> NDArray[Any]:
            return np.split(tensor, self.ranks, axis)[rank]

        whole = self.checkpoint.constants
        ends = np.cumsum([whole["HEADS"], whole["KEY_HEADS"]]) * whole["D"]
        qkv = [own(part, 0) for part in np.split(weights["w_qkv"][layer], ends)]
        attention = {"w_qkv": np.concatenate(qkv), "w_out": own(weights["w_out"][layer], 1)}
        if whole["HEAD_NORM"]:
            attention["head_norms"] = weights["head_norms"][layer]
        mlp = {name: own(weights[name][layer], 1) for name in ("w_gate_up", "w_down")}
        attention["gains"], mlp["gains"] = weights["norms"][2 * layer : 2 * layer + 2]
        return put(attention, rank), put(mlp, rank)

    def run(self, ids: list[int], all_reduce: Callable[[Sequence[Array]], None]) -> NDArray[Any]:
        """The hidden state of each token of a new sequence, after the last layer."""
        pages, rows = -(-len(ids) // PAGE), np.arange(len(ids), dtype=np.int32)
        heads = self.constants["KEY_HEADS"], self.constants["D"]
        sequence = {
            "turns": self.checkpoint.turns(pages * PAGE),
            # Nothing is generated here, so all layers can use one cache.
            "cache": np.zeros((2, pages, PAGE, *heads), bfloat16),
            "table": np.arange(pages, dtype=np.int32)[None],
            "lengths": np.array([len(ids)], np.int32),
            "starts": np.array([0, len(ids)], np.int32),
            "positions": rows,
            "slots": rows,
        }
        ranks, x = range(self.ranks), self.embeddings[ids]
        states = [put(sequence, rank) for rank in ranks]
        h, middle, zeros = ([Array(each, rank) for rank in ranks] for each in (x, x, 0 * x))
        for shards in self.layers:
            # Only the first rank adds the residual, so the sum over the ranks holds it once.
            for r, (attention, _) in enumerate(shards):
                residual = zeros[r] if r else h[r]
                self.ops.attention_half(
                    h=h[r], **attention, **states[r], residual=residual, y=middle[r]
                )
            all_reduce(middle)
            for r, (_, mlp) in enumerate(shards):
                self.ops.mlp_half(h=middle[r], **mlp, residual=zeros[r] if r else middle[r], y=h[r])
            all_reduce(h)
        return h[0].get()


def put(tensors: dict[str, NDArray[Any]], device: int) -> Half:
    return {name: Array(values, device) for name, values in tensors.items()}
