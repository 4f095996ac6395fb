"""The decoder's prefill in PyTorch. Its KV cache is dense, which favours it."""

from collections.abc import Callable

import torch
from decoder_model import Shape, Weights, normal
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import linear, rms_norm, scaled_dot_product_attention, silu

BACKENDS = SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION


def norm(x: Tensor, gains: Tensor | None) -> Tensor:
    return x if gains is None else rms_norm(x, gains.shape, gains, 1e-6)


def rotate(heads: Tensor, turns: Tensor) -> Tensor:
    (a, b), (cosines, sines) = heads.float().chunk(2, -1), turns[:, :, None]
    return torch.cat([a * cosines - b * sines, b * cosines + a * sines], -1).to(heads.dtype)


@torch.compile(dynamic=False)  # type: ignore[untyped-decorator, unused-ignore]
def project(
    x: Tensor, w_qkv: Tensor, gains: Tensor | None, turns: Tensor, keys: Tensor, values: Tensor
) -> Tensor:
    """Fills one layer's cache, and gives its queries."""
    length, key_heads, d = keys.shape
    heads = linear(x, w_qkv).view(length, -1, d)
    q_gains, k_gains = (None, None) if gains is None else gains
    keys.copy_(rotate(norm(heads[:, -2 * key_heads : -key_heads], k_gains), turns))
    values.copy_(heads[:, -key_heads:])
    return rotate(norm(heads[:, : -2 * key_heads], q_gains), turns)


@torch.compile(dynamic=False)  # type: ignore[untyped-decorator, unused-ignore]
def finish_layer(
    h: Tensor, o: Tensor, w_out: Tensor, w_gate_up: Tensor, w_down: Tensor, gains: Tensor
) -> tuple[Tensor, Tensor]:
    """Gives the new hidden state, without and with the norm that follows."""
    h = h + linear(o, w_out)
    gate, up = linear(norm(h, gains[0]), w_gate_up.flatten(0, 1)).chunk(2, -1)
    h = h + linear(silu(gate) * up, w_down)
    return h, norm(h, gains[1])


def prefill_in_pytorch(
    shape: Shape, weights: Weights, ids: Tensor, backend: SDPBackend
) -> Callable[[], Tensor]:
    """A function that gives the token after `ids`."""
    turns, norms = shape.turns(len(ids)), weights["norms"]
    caches = [[normal(len(ids), shape.key_heads, shape.d) for _ in "kv"] for _ in weights["w_qkv"]]

    def run() -> Tensor:
        h = weights["embeddings"][ids]
        x = norm(h, norms[0])
        for layer, (keys, values) in enumerate(caches):
            gains = weights["head_norms"][layer] if shape.head_norm else None
            queries = project(x, weights["w_qkv"][layer], gains, turns, keys, values)
            q, k, v = (each[None].transpose(1, 2) for each in (queries, keys, values))
            with sdpa_kernel(backend):
                o = scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
            matrices = (weights[name][layer] for name in ("w_out", "w_gate_up", "w_down"))
            o = o[0].transpose(0, 1).reshape(len(ids), -1)
            h, x = finish_layer(h, o, *matrices, norms[2 * layer + 1 : 2 * layer + 3])
        return linear(x[-1:], weights["w_head"]).argmax(-1)

    return run
