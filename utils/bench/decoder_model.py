"""The decoder's tensors in PyTorch: the shapes of real models, random weights, and a KV cache."""

from dataclasses import dataclass
from typing import TypeAlias

import torch
from harness import Library

PAGE = 16
# By the names of the decoder's parameters, and in their order.
Weights: TypeAlias = dict[str, torch.Tensor]


@dataclass(frozen=True)
class Shape:
    layers: int
    vocabulary: int
    width: int
    inner: int
    heads: int
    key_heads: int
    head_norm: bool
    d: int = 128
    theta: float = 1e6

    def constants(self) -> dict[str, object]:
        names = "width", "inner", "heads", "key_heads", "d", "head_norm"
        return {name.upper(): getattr(self, name) for name in names}

    def count_step_bytes(self, batch: int, context: int) -> int:
        """The weights and the keys and values that one decode step reads."""
        rows = 2 * (self.heads + self.key_heads) * self.d + 3 * self.inner
        cache = batch * context * 2 * self.key_heads * self.d
        return 2 * (self.layers * (rows * self.width + cache) + self.vocabulary * self.width)

    def turns(self, positions: int) -> torch.Tensor:
        rates = self.theta ** -(torch.arange(0, self.d, 2, device="cuda") / self.d)
        angles = torch.arange(positions, device="cuda")[:, None] * rates
        return torch.stack([angles.cos(), angles.sin()])


MODELS = {
    "qwen3-1.7b": Shape(28, 151936, 2048, 6144, 16, 8, head_norm=True),
    "llama-3.1-8b": Shape(32, 128256, 4096, 14336, 32, 8, head_norm=False),
}


def normal(*shape: int, mean: float = 0, deviation: float = 0.02) -> torch.Tensor:
    return torch.empty(shape, dtype=torch.bfloat16, device="cuda").normal_(mean, deviation)


def random_weights(shape: Shape) -> Weights:
    torch.manual_seed(0)
    layers, width = shape.layers, shape.width
    weights = {
        "embeddings": normal(shape.vocabulary, width),
        "norms": normal(2 * layers + 1, width, mean=1),
        "w_qkv": normal(layers, (shape.heads + 2 * shape.key_heads) * shape.d, width),
        "head_norms": normal(layers, 2, shape.d, mean=1),
        "w_out": normal(layers, width, shape.heads * shape.d),
        "w_gate_up": normal(layers, 2, shape.inner, width),
        "w_down": normal(layers, width, shape.inner),
        "w_head": normal(shape.vocabulary, width),
    }
    if not shape.head_norm:
        del weights["head_norms"]
    return weights


class Sequences:
    """A batch for the greedy decoder, with room for `length` tokens each on shuffled pages."""

    def __init__(self, shape: Shape, weights: Weights, batch: int, length: int) -> None:
        slots = -(-length // PAGE)
        pages = batch * slots
        cache = normal(shape.layers, 2, pages, PAGE, shape.key_heads, shape.d, deviation=1)
        table = torch.randperm(pages, dtype=torch.int32, device="cuda").view(batch, slots)
        self.lengths = torch.zeros(batch, dtype=torch.int32, device="cuda")
        self.tokens = torch.zeros_like(self.lengths)
        self.logits = normal(batch, shape.vocabulary)
        state = shape.turns(slots * PAGE), cache, table, self.lengths, self.logits, self.tokens
        self.tensors = [*weights.values(), *state]
        self.sizes = [batch, shape.layers, shape.vocabulary, slots * PAGE, pages, slots]

    def decode(self, library: Library) -> None:
        library.call("decode", self.tensors, self.sizes)

    def prefill(self, library: Library, ids: torch.Tensor, starts: torch.Tensor) -> None:
        library.call("prefill", [*self.tensors, ids, starts], [len(ids), *self.sizes])
