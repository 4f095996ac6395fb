"""Tensor copies of every rank and swizzle, within the tensor and across its edges."""

import numpy as np
from data import noise
from ptx import copy_shared, entry, module, wait

SHARED = 16384
BARRIER = f"[%smem+{SHARED}]"
# cuda.h's number for each type of element, and its size.
TYPES = {
    "u8": (0, 1),
    "u16": (1, 2),
    "u32": (2, 4),
    "f16": (6, 2),
    "f32": (7, 4),
    "f64": (8, 8),
    "tf32": (11, 4),
}


def copy(driver, verb, kind, sizes, box, corner, span=0, offset=0, steps=None, fill=0):
    """Returns all of shared memory after a load, or all of the tensor after a store."""
    dtype, each = TYPES[kind]
    strides = [(sizes[0] * each + 47) // 16 * 16]
    for size in sizes[1:]:
        strides.append(strides[-1] * size)
    tensor = driver.buffer(noise(strides.pop() // 8, 1))
    swizzle = [0, 32, 64, 128].index(span)
    encoded = driver.tensor_map(tensor.address, dtype, sizes, strides, box, swizzle, steps, fill)
    rows = [-(-side // step) for side, step in zip(box, steps or [1] * len(box), strict=True)]
    size = box[0] * each * int(np.prod(rows[1:]))

    place, rank = f"[%map, {{{', '.join(map(str, corner))}}}]", f"tensor.{len(sizes)}d"
    body = f"setp.eq.u32 %p1, %t, 0; @%p1 mbarrier.init.shared.b64 {BARRIER}, 1;\n"
    body += copy_shared("memory", SHARED, True)
    if verb == "load":
        body += f"""@%p1 mbarrier.arrive.expect_tx.shared.b64 _, {BARRIER}, {size};
@%p1 cp.async.bulk.{rank}.shared::cluster.global.mbarrier::complete_tx::bytes
  [%smem+{offset}], {place}, {BARRIER};
{wait(BARRIER, 0)}{copy_shared("memory", SHARED, False)}"""
    else:
        opcode = "cp" if verb == "store" else "cp.reduce"
        operation = "" if verb == "store" else f".{verb}"
        body += f"""@%p1 {opcode}.async.bulk.{rank}.global.shared::cta{operation}.tile.bulk_group
  {place}, [%smem+{offset}];
cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"""
    memory = driver.buffer(noise(SHARED // 8, 2))
    function = driver.function(module(entry("k", "map memory", body)))
    driver.run(function, 1, 128, encoded, memory, shared=SHARED + 8)
    return (memory if verb == "load" else tensor).read().view(np.uint32)


def cases():
    def case(group, *arguments, **options):
        def run(driver):
            return copy(driver, *arguments, **options)

        return group, f"{arguments} {options}", run

    for verb in ["load", "store"]:
        group = f"tensor-{verb}"
        for span in [0, 32, 64, 128]:
            box = [(span or 48) // 2, 20]
            for corner in [(0, 0), (8, 3), (88, 25), (200, 0)]:
                yield case(group, verb, "u16", [96, 30], box, corner, span)
            yield case(group, verb, "u16", [96, 30], box, (8, 1), span, offset=384)
            if span:
                narrow = [span // 4, 20]
                yield case(f"{group}-narrow", verb, "u16", [96, 30], narrow, (8, 1), span)
        yield case(group, verb, "f32", [100], [64], (48,))
        yield case(group, verb, "u8", [160, 5, 6], [128, 4, 3], (64, 2, 4), 128)
        yield case(group, verb, "f64", [8, 3, 4, 5], [8, 2, 3, 2], (2, 1, 2, 3), 64)
        yield case(group, verb, "u32", [12, 3, 2, 3, 4], [8, 2, 2, 2, 3], (4, 0, 1, 1, 2), 32)
        yield case(group, verb, "u16", [64, 30], [64, 15], (0, 3), 128, steps=[1, 2])
        for kind, length in [("u16", 21), ("u8", 35), ("f32", 9)]:
            box = [64 // TYPES[kind][1], 4]
            yield case(f"{group}-ragged", verb, kind, [length, 6], box, (0, 3))
    yield case("tensor-load", "load", "u16", [96, 30], [64, 16], (-8, -3), 128)
    yield case("tensor-tf32", "load", "tf32", [32, 8], [32, 8], (0, 0))
    for kind in ["f16", "f32"]:
        yield case("tensor-nan-fill", "load", kind, [20, 6], [32, 8], (0, 0), fill=1)
    for verb in ["add", "max", "xor"]:
        yield case("tensor-reduce", verb, "u32", [40, 10], [32, 8], (16, 4), 128)
