"""The library's sampler beside FlashInfer, and the language's `topk` beside PyTorch's."""

from functools import partial
from typing import Any

import torch
from harness import count_copies
from results import Reach
from row import Row, Work, empty, from_kernels, integers, random, untuned


def sample(batch: int, k: int, p: float) -> Work:
    """A draw is right if the cuts keep it. Without top-k, top-p keeps thousands of these logits."""
    vocabulary = 151936
    sets = count_copies(4 * batch * vocabulary)
    logits = random(sets, batch, vocabulary, scale=3, dtype=torch.float32)
    tokens = empty(sets, batch, dtype=torch.int32)
    temperatures, top_p, min_p = (torch.full([batch], x, device="cuda") for x in (1.0, p, 0.0))
    top_k, (seeds, steps) = integers([k] * batch), torch.arange(2 * batch, device="cuda").chunk(2)
    best = logits[0].double().topk(k or vocabulary).values
    cutoffs = best.gather(1, (best.softmax(1).cumsum(1) < p + 1e-4).sum(1, keepdim=True))

    def flashinfer(i: int) -> Any:
        from flashinfer import sampling

        if k:
            return sampling.top_k_top_p_sampling_from_logits(
                logits[i], top_k, top_p, seed=1, offset=0
            )
        chances = sampling.softmax(logits[i])
        return sampling.top_p_sampling_from_probs(chances, top_p, seed=1, offset=0)

    settings = temperatures, top_k, top_p, min_p, seeds, steps
    return Work(
        flops=0,
        traffic=logits[0].nbytes,
        reference=torch.ones_like(cutoffs),
        slack=0,
        outputs=tokens,
        arguments=lambda i: ([logits[i], *settings, tokens[i]], [batch, vocabulary]),
        peers={"FlashInfer": flashinfer},
        compared=lambda drawn: logits[0].gather(1, drawn.long()[:, None]) >= cutoffs,
    )


def top_k(batch: int, length: int, k: int, *, is_fixed: bool = False) -> Work:
    """With `is_fixed`, the length is a constant of the program."""
    x, places = random(batch, length, dtype=torch.float32), empty(1, batch, k, dtype=torch.int32)
    return Work(
        flops=0,
        traffic=x.nbytes,
        reference=x.double().topk(k).values,
        slack=0,
        outputs=places,
        arguments=lambda i: ([x, places[i]], [batch] if is_fixed else [batch, length]),
        peers={"PyTorch": lambda _: x.topk(k).indices},
        compared=lambda found: x.gather(1, found.long()),
    )


def rows() -> list[Row]:
    sampler = {"Kiln": untuned("sampler", "sample_requests")}
    return [
        *(
            Row(f"sample {batch} k={k} p=0.9", sampler, partial(sample, batch, k, 0.9), Reach(2.0))
            for k in (50, 0)
            for batch in (1, 64, 256)
        ),
        Row(
            "top_k 256x32768 k=2048",
            {"Kiln": from_kernels("top_k"), "Kiln long steps": from_kernels("top_k", STEP=14336)},
            partial(top_k, 256, 32768, 2048),
            Reach(1.0),
        ),
        *(
            Row(
                f"top_k_tile {lines}x{length} k={k}",
                {"Kiln": from_kernels("top_k_tile", ROWS=lines, N=length, K=k)},
                partial(top_k, (1 << 25) // length, length, k, is_fixed=True),
                Reach(1.0),
            )
            for lines, length in ((1, 16384), (4, 2048))
            for k in (8, 32, 128, 512, 1024)
        ),
    ]
