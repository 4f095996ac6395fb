"""The tensor cores and the moves that feed them, with registers and memory taken raw."""

from functools import partial
from itertools import product

import numpy as np
from data import noise, operand_bytes
from ptx import copy_shared, each_thread, entry, module, registers

SHARED = 65536
BITS = {"f16": 16, "bf16": 16, "tf32": 32, "e4m3": 8, "e5m2": 8, "s8": 8, "u8": 8}
MODES = {0: 0, 128: 1, 64: 2, 32: 3}


def mma(depth, total, left, right, driver):
    words, sums = depth * BITS[left] // 128, 2 if total == "f16" else 4
    a, b, d = registers(0, 2 * words), registers(4, words), registers(8, sums)
    body = each_thread("ld", "a", 0, 4) + each_thread("ld", "b", 4, 2)
    body += each_thread("ld", "c", 8, 4)
    body += f"mma.sync.aligned.m16n8k{depth}.row.col.{total}.{left}.{right}.{total} "
    body += f"{d}, {a}, {b}, {d};\n" + each_thread("st", "c", 8, 4)
    buffers = [driver.buffer(operand_bytes(512, t, i)) for i, t in enumerate([left, right, total])]
    driver.run(driver.function(module(entry("k", "a b c", body))), 1, 32, *buffers)
    return buffers[2].read().view(np.uint32)


def move(name, count, transposed, driver):
    # Each lane names a row of its own, out of order.
    body = copy_shared("memory", 1024, True) + each_thread("ld", "held", 0, 4)
    body += "mul.lo.u32 %r9, %t, 37; and.b32 %r9, %r9, 63; mad.lo.u32 %r9, %r9, 16, %smem;\n"
    operands = [registers(0, count), "[%r9]"][:: 1 if name == "ldmatrix" else -1]
    body += f"{name}.sync.aligned.m8n8.x{count}{transposed}.shared.b16 {', '.join(operands)};\n"
    body += "movmatrix.sync.aligned.m8n8.trans.b16 %r3, %r3; bar.sync 0;\n"
    body += copy_shared("memory", 1024, False) + each_thread("st", "held", 0, 4)
    buffers = [driver.buffer(noise(128, 1)), driver.buffer(noise(64, 2))]
    function = driver.function(module(entry("k", "memory held", body)))
    driver.run(function, 1, 32, *buffers, shared=1024)
    return np.concatenate([buffer.read() for buffer in buffers])


def descriptor(start, leading, stride, span, base=0):
    fields = start >> 4 | leading >> 4 << 16 | stride >> 4 << 32
    return np.uint64(fields | base << 49 | MODES[span] << 62)


def wgmma(driver, a, b, columns=32, kinds=("f32", "f16", "f16"), flips=(0, 0), scales=(1, 1, 1)):
    """`a` is a descriptor, or None for registers. Shared memory is full of small integers."""
    total, left, right = kinds
    sums = columns // (4 if total == "f16" else 2)
    operands = [registers(8, sums), registers(0, 4) if a is None else "%da", "%db", "%p1"]
    operands += scales[1:] if total != "s32" else []
    operands += flips[a is None :] if BITS[left] == 16 else []
    shape = f"m64n{columns}k{256 // BITS[left]}"
    body = copy_shared("memory", SHARED, True)
    body += each_thread("ld", "a", 0, 4) + each_thread("ld", "c", 8, sums)
    body += f"""shr.u32 %r5, %smem, 4; cvt.u64.u32 %d1, %r5;
add.u64 %da, %da, %d1; add.u64 %db, %db, %d1; setp.ne.u32 %p1, {scales[0]}, 0;
wgmma.fence.sync.aligned;
wgmma.mma_async.sync.aligned.{shape}.{".".join(kinds)} {", ".join(map(str, operands))};
wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;
""" + each_thread("st", "c", 8, sums)
    arrays = [(SHARED, right, 1), (2048, left, 2), (512 * sums, total, 3)]
    buffers = [driver.buffer(operand_bytes(*array)) for array in arrays]
    function = driver.function(module(entry("k", "memory a c da db", body)))
    driver.run(function, 1, 128, *buffers, np.uint64(a or 0), b, shared=SHARED)
    return buffers[2].read().view(np.uint32)


def wgmma_cases():
    for span, flips in product(MODES, [(0, 0), (1, 1), (0, 1)]):
        # Offsets unlike each other and unlike the natural ones tell which field does what.
        for leading, stride in [(4096, 1024), (1024, 3072), (144, 272)]:
            for start, base in [(0, 0), (32, 0), (128, 0), (128, 1), (416, 3)]:
                a = descriptor(start, leading, stride, span, base)
                b = descriptor(8192 + start, leading, stride, span, base)
                name = f"swizzle {span} flips {flips} at {start}+{base} by {leading},{stride}"
                group = "wgmma-base" if base else "wgmma-odd" if leading == 144 else "wgmma-layout"
                yield group, name, partial(wgmma, a=a, b=b, columns=128, flips=flips)

    a, b = descriptor(64, 16, 1024, 128), descriptor(16384 + 32, 16, 1024, 128)
    for kinds in [
        *[("f32", t, t) for t in ["f16", "bf16", "tf32", "e4m3", "e5m2"]],
        *[("f16", "f16", "f16"), ("f32", "e4m3", "e5m2"), ("f16", "e5m2", "e4m3")],
        *[("s32", "s8", "s8"), ("s32", "u8", "s8"), ("s32", "s8", "u8")],
    ]:
        for source in [a, None] if kinds[1] == kinds[2] else [None]:
            name = f"{'.'.join(kinds)} from {'shared' if source else 'registers'}"
            yield "wgmma-types", name, partial(wgmma, a=source, b=b, kinds=kinds)
    for columns in [8, 24, 96, 256]:
        for flip in [0, 1]:
            run = partial(wgmma, a=None, b=b, columns=columns, flips=(0, flip))
            yield "wgmma-shapes", f"n{columns} flip {flip}", run
    for scales in [(0, 1, 1), (1, -1, 1), (1, -1, -1)]:
        yield "wgmma-scales", str(scales), partial(wgmma, a=a, b=b, scales=scales)


def cases():
    for form in [
        *product([8, 16], ["f32", "f16"], ["f16"], ["f16"]),
        *product([8, 16], ["f32"], ["bf16"], ["bf16"]),
        *product([4, 8], ["f32"], ["tf32"], ["tf32"]),
        *product([16, 32], ["s32"], ["s8", "u8"], ["s8", "u8"]),
        *product([32], ["f32"], ["e4m3", "e5m2"], ["e4m3", "e5m2"]),
    ]:
        yield "mma", str(form), partial(mma, *form)
    for form in product(["ldmatrix", "stmatrix"], [1, 2, 4], ["", ".trans"]):
        yield form[0], str(form), partial(move, *form)
    yield from wgmma_cases()
