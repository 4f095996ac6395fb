"""The library's attention on a paged KV cache, beside FlashInfer."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import torch
from harness import Program, count_copies
from results import Reach
from row import Row, Work, empty, integers, random, shuffled, untuned

from families import serving


def paged_prefill(batch: int, length: int) -> Work:
    work = serving.prefill(batch, length, heads=32, groups=8)
    (q, k, v, starts, lengths, table, *results), (_, _, *sizes) = work.arguments(0)
    arguments = [q, k, v, table, starts, lengths, *results], [batch, *sizes]
    return replace(work, arguments=lambda _: arguments)


def latent(batch: int, length: int) -> Work:
    work = serving.mla_decode(batch, length)
    parameters, (_, *sizes) = work.arguments(0)
    return replace(work, arguments=lambda _: (parameters, [batch, 128, *sizes]))


def decode(batch: int, length: int, dtype: torch.dtype) -> Work:
    groups, heads, size, page = 8, 32, 128, 16
    slots, scale = length // page, size**-0.5
    pages = batch * slots
    traffic = 2 * batch * length * groups * size * dtype.itemsize
    sets = count_copies(traffic)
    q, o = random(batch, heads, size), empty(sets, batch, heads, size)
    k, v = (random(sets, pages, page, groups, size, dtype=dtype) for _ in range(2))
    table, lengths = shuffled(pages).view(batch, slots), integers([length] * batch)
    scales = [torch.ones(groups, device="cuda")] * 2 if dtype != q.dtype else []
    keys, values = (x[0].double()[table.long()].flatten(1, 2).transpose(1, 2) for x in (k, v))
    scores = q.double().view(batch, groups, -1, size) @ keys.mT * scale

    @cache
    def planned() -> Any:
        from flashinfer import BatchDecodeWithPagedKVCacheWrapper

        workspace = torch.zeros(serving.WORKSPACE, dtype=torch.uint8, device="cuda")
        wrapper = BatchDecodeWithPagedKVCacheWrapper(
            workspace, "NHD", use_tensor_cores=True, backend="fa2"
        )
        layout = integers(range(0, pages + 1, slots)), table.flatten(), integers([page] * batch)
        wrapper.plan(*layout, heads, groups, size, page, q_data_type=q.dtype, kv_data_type=dtype)
        return wrapper

    return Work(
        flops=0,
        traffic=traffic,
        reference=(scores.softmax(-1) @ values).flatten(1, 2),
        slack=2e-2,
        outputs=o,
        arguments=lambda i: (
            [q, k[i], v[i], table, lengths, *scales, o[i], scale],
            [batch, groups, batch, pages, slots],
        ),
        peers={"FlashInfer": lambda i: planned().run(q, (k[i], v[i]), out=o[i])},
    )


def rows() -> list[Row]:
    fp8, bf16 = torch.float8_e4m3fn, torch.bfloat16
    decodes = (64, 4096), (8, 16384), (256, 1024)
    attention: list[tuple[str, Program, Callable[[int, int], Work]]] = [
        ("paged prefill", untuned("serving", "paged_attention"), paged_prefill),
        ("latent decode", untuned("latent", "latent_attention"), latent),
        ("decode", untuned("serving", "decode_attention"), partial(decode, dtype=bf16)),
        (
            "fp8 decode",
            untuned("serving", "decode_attention", KV="e4m3"),
            partial(decode, dtype=fp8),
        ),
    ]
    return [
        Row(f"{name} {b}x{length}", {"Kiln": program}, partial(work, b, length), Reach(1.0))
        for name, program, work in attention
        for b, length in (((4, 4096), (16, 1024)) if work is paged_prefill else decodes)
    ]
