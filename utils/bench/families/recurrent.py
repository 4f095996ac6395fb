"""The library's gated delta rule at Qwen3-Next's shapes, beside fla-core."""

from functools import partial
from typing import Any

import torch
from results import Reach
from row import Row, Work, empty, integers, random, untuned
from torch.nn.functional import logsigmoid, normalize

from families.layers import delta_rule


def prefill(batch: int, length: int) -> Work:
    """Both contenders normalise the queries and keys, begin at zero, and leave the last state."""
    heads, groups, size = 32, 16, 128
    q, k = random(2, batch, length, groups, size)
    v, o = random(batch, length, heads, size), empty(1, batch, length, heads, size)
    g, beta = random(2, batch, length, heads, dtype=torch.float32)
    g, beta, scale = logsigmoid(g + 4), beta.sigmoid(), size**-0.5
    starts, slots = integers(range(0, batch * length + 1, length)), integers(range(batch))
    resumed = torch.zeros(batch, dtype=torch.bool, device="cuda")
    states = empty(batch, heads, size, size, dtype=torch.float32)

    units = (normalize(x.double(), dim=-1).repeat_interleave(heads // groups, 2) for x in (q, k))
    by_head = delta_rule(*(x.transpose(1, 2).flatten(0, 1) for x in (*units, v, g, beta)))

    def fla(_: int) -> Any:
        from fla.ops.gated_delta_rule import chunk_gated_delta_rule

        options = {"output_final_state": True, "use_qk_l2norm_in_kernel": True}
        return chunk_gated_delta_rule(q, k, v, g, beta, **options)[0]

    return Work(
        flops=0,
        traffic=2 * (q.nbytes + v.nbytes + g.nbytes) + states.nbytes,
        reference=by_head.unflatten(0, (batch, heads)).transpose(1, 2) * scale,
        slack=6e-2,  # The state and four intermediate matrices are rounded to bf16.
        peers_absolute_slack=5e-4,  # fla-core also rounds the normalised queries and keys.
        outputs=o,
        arguments=lambda _: (
            [q, k, v, g, beta, starts, slots, resumed, states, o, scale],
            [batch, heads, groups, batch * length, batch],
        ),
        peers={"fla-core": fla},
    )


def rows() -> list[Row]:
    kernels = {"Kiln": untuned("recurrent", "gated_delta_prefill")}
    return [
        Row(f"gated delta {batch}x{length}", kernels, partial(prefill, batch, length), Reach(1.3))
        for batch, length in ((1, 4096), (4, 4096), (16, 1024))
    ]
