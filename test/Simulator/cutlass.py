# Blackwell's instructions find each operand where CUTLASS puts it, given CUTLASS's descriptors.
# Inputs/cutlass-layouts.jsonl has those, and cutlass-headers.test holds it to CUTLASS's headers.
#
# RUN: KILN_SIM_DEVICE=sm_100a %python %s tcgen05 | FileCheck %s --check-prefix=TENSOR
# RUN: KILN_SIM_DEVICE=sm_120a %python %s mma.sync | FileCheck %s --check-prefix=WARP
# TENSOR: 41 cases agree
# WARP: 4 cases agree

import json
import sys
from pathlib import Path

import numpy as np
import tcgen05
from data import noise
from driver import Driver
from formats import DTYPES, NARROW_BITS, matmul, operand, pack, scales
from ptx import each_thread, entry, module, registers

# A layout in tensor memory has this many bits between lanes.
LANE_BITS = 32 << 16
driver = Driver()


def offsets(layout):
    """The offset of each element, as an array with the layout's axes."""
    total = np.int64(0)
    for axis in layout:
        along = np.zeros(1, np.int64)
        for size, stride in axis:
            along = np.add.outer(np.arange(size) * stride, along).ravel()
        total = np.add.outer(total, along)
    return total


def bits_of(array):
    return np.unpackbits(np.ascontiguousarray(array).view(np.uint8), bitorder="little")


def in_cells(cells, places, column):
    """An index into `cells`, of one block, viewed as elements of their present width."""
    per_lane = LANE_BITS // 8 // cells.itemsize
    return places // per_lane, places % per_lane + column * 4 // cells.itemsize


def shared_image(values, kind, layout, swizzle, is_packed):
    places = offsets(layout)
    elements = np.zeros(-(-(places.max() + 1) // 2048) * 2048, values.dtype)
    elements[places] = values
    if is_packed:
        elements = pack(elements, 4)
    elif kind in NARROW_BITS:
        packed = pack(elements.reshape(-1, 16), NARROW_BITS[kind])
        elements = np.pad(packed, [(0, 0), (0, 16 - packed.shape[1])], constant_values=0xFF)
    image = elements.view(np.uint8).ravel()
    count, base, shift = swizzle
    addresses = np.arange(len(image))
    return image[addresses ^ (addresses >> shift & (1 << count) - 1 << base)]


def tensor_matmul(case):
    instruction, kinds = case["instruction"], case["types"].replace("-", "").split()
    rows = {name: offsets(case[f"{name}_rows"]) for name in "ab"}
    (group, _), depth = rows["a"].shape, offsets(case["a"]).shape[1]
    values = {
        name: operand(kinds[at], (rows[name].size, depth), at) for at, name in enumerate("ab")
    }
    if kinds[2] == "f16":
        values["a"] = np.sign(values["a"])
    places, addend = offsets(case["d"]), operand("e2m1", (rows["a"].size, rows["b"].size), 2)
    addend = addend.astype(np.float32).astype(DTYPES[kinds[2]])

    # The accumulator comes first, and then 32 columns for A or for each operand's scales.
    first = -(-places.shape[1] // 32) * 32
    cells = np.full((group, 128, first + 64), 0xFFFFFFFF, np.uint32)
    images, operands, factors = [], {}, []
    for block in range(group):
        typed = cells[block].view(addend.dtype)
        typed[in_cells(typed, places, 0)] = addend[rows["a"][block]]
    for name, kind in zip("ab", kinds, strict=False):
        shares = values[name][rows[name]]
        if f"{name}_addresses" in case:
            for block, share in enumerate(shares):
                typed, where = cells[block].view(share.dtype), offsets(case[name])
                typed[in_cells(typed, where, first)] = np.resize(share, where.shape)
            operands[name] = [f"[%base+{first + at}]" for at in case["a_addresses"]]
            continue
        layout = case[name], case[f"{name}_swizzle"], "mxf4" in instruction
        start = sum(image.shape[1] for image in images) >> 4
        operands[name] = [each + start for each in case[f"{name}_descriptors"]]
        images.append(np.array([shared_image(share, kind, *layout) for share in shares]))
    for column, name in zip((first, first + 32), "ab" if len(kinds) > 3 else "", strict=False):
        where = offsets(case[f"{name}_scales"])
        factors.append(scales(kinds[3], (len(values[name]), where.shape[1]), column))
        for block in range(group):
            share = factors[-1][rows["a"][block]] if name == "a" else factors[-1]
            typed = cells[block].view(share.dtype)
            typed[in_cells(typed, where, column)] = np.resize(share, where.shape)
        operands[f"{name}_scales"] = [column + at for at in case[f"{name}_scales_addresses"]]

    body = "setp.eq.u32 %p4, 0, 0;"
    for step, descriptor in enumerate(case["descriptors"]):
        at = {name: each[step] for name, each in operands.items()}
        if isinstance(at["a"], int):
            body, at["a"] = body + f"add.u64 %d2, %operands, {at['a']:#x};", "%d2"
        body += f"add.u64 %d3, %operands, {at['b']:#x};"
        if factors:
            body += f"add.u32 %r8, %base, {at['a_scales']}; add.u32 %r9, %base, {at['b_scales']};"
        body += f"@%p2 {instruction} [%base], {at['a']}, %d3, {descriptor}, "
        body += "[%r8], [%r9], %p4;\n" if factors else "%p4;\n"
    cells, _ = tcgen05.run(driver, body + tcgen05.finish(group), cells, np.hstack(images))

    sign = (-1) ** case["types"].count("-")
    expected = sign * matmul(values["a"], values["b"], *factors) + addend
    for block in range(group):
        typed = cells[block].view(addend.dtype)
        np.testing.assert_array_equal(typed[in_cells(typed, places, 0)], expected[rows["a"][block]])


def tensor_move(case):
    """Each warp moves the last lanes of its quarter, from column 4 on."""
    instruction, places = case["instruction"], offsets(case["cells"])[offsets(case["other"])]
    count, first = places.shape[1] // 32, 31 - places.max() // LANE_BITS
    cells = noise(128 * 48, 1).astype(np.uint32).reshape(1, 128, 48)
    data = noise(128 * count, 2).astype(np.uint32)
    address = f"[%own+{first << 16 | 4}]"
    if "16x32bx2" in instruction:
        address += f", {places[16, 0] // 32}"
    if ".ld." in instruction:
        body = f"{instruction}.b32 {registers(8, count)}, {address};" + tcgen05.WAIT_LOAD
        body += each_thread("st", "data", 8, count)
    else:
        body = each_thread("ld", "data", 8, count)
        body += f"{instruction}.b32 {address}, {registers(8, count)};" + tcgen05.WAIT_STORE
    cells, data = tcgen05.run(driver, body, cells, data=data)
    quarters = bits_of(cells).reshape(4, 32, -1)
    found = quarters[:, first + places // LANE_BITS, 4 * 32 + places % LANE_BITS]
    np.testing.assert_array_equal(found.ravel(), bits_of(data))


def tensor_copy(case):
    places, group = offsets(case["cells"]), 2 if "::2" in case["instruction"] else 1
    rows, chunks = places.shape[0], places.shape[1] // 128
    source = noise(group * rows * 32, 1).astype(np.uint8).reshape(group, rows // 8, 8, 2, 16)
    image = source.transpose(0, 1, 3, 2, 4).reshape(group, -1)
    body = f"add.u64 %d2, %operands, {tcgen05.PLAIN_DESCRIPTOR};"
    body += f"@%p2 {case['instruction']} [%base+8], %d2;" + tcgen05.finish(group)
    cells, _ = tcgen05.run(driver, body, np.zeros((group, 128, 16), np.uint32), image)
    expected = np.zeros((group, 128, 16 * 32), np.uint8)
    copied = bits_of(source[..., :chunks, :]).reshape(group, rows, -1, 1)
    expected[:, places // LANE_BITS, 8 * 32 + places % LANE_BITS] = copied
    np.testing.assert_array_equal(bits_of(cells), expected.ravel())


def warp_matmul(case):
    kinds, is_packed = case["types"].split(), "m16n8k64" in case["instruction"]
    depth, blocks = 64 if is_packed else 32, int(case["instruction"][-2])
    values = [operand(kinds[at], (lines, depth), at) for at, lines in enumerate((16, 8))]
    factors = [scales(kinds[3], (len(each), blocks), 2 + at) for at, each in enumerate(values)]
    words = []
    for name, kind, matrix, factor in zip("ab", kinds, values, factors, strict=False):
        held = matrix.ravel("F")[offsets(case[name])].view(np.uint8)
        # CUTLASS's `fp4_shift_A` moves an e2m1 to the middle of its byte.
        words.append(pack(held, 4) if is_packed else held << 2 * (kind == "e2m1"))
        spread = np.repeat(factor, depth // blocks, 1).ravel("F")[offsets(case[f"{name}_scales"])]
        own = spread[:, :: depth // blocks].view(np.uint8)
        words.append(np.pad(own, [(0, 0), (0, 4 - blocks)], constant_values=0xFF))
    types = ".".join(["f32", *kinds])
    body = each_thread("ld", "operands", 0, 8) + "mov.b32 %r12, 0;"
    body += f"""{case["instruction"]}.{types} {registers(8, 4)}, {registers(0, 4)}, {registers(5, 2)},
      {{%r12, %r12, %r12, %r12}}, %r4, {{0, 0}}, %r7, {{0, 0}};""" + each_thread("st", "d", 8, 4)
    image = module(entry("k", "operands d", body), target="sm_120a")
    d = driver.buffer(np.zeros((32, 4), np.float32))
    driver.run(driver.function(image), 1, 32, driver.buffer(np.hstack(words)), d)
    np.testing.assert_array_equal(
        d.read(), matmul(*values, *factors).ravel("F")[offsets(case["d"])]
    )


CHECKS = {"tcgen05.mma": tensor_matmul, "tcgen05.cp": tensor_copy, "mma.sync": warp_matmul}
lines = (Path(__file__).parent / "Inputs/cutlass-layouts.jsonl").read_text().splitlines()
cases = [case for case in map(json.loads, lines) if case["instruction"].startswith(sys.argv[1])]
for case in cases:
    print(case["instruction"], case["types"])
    CHECKS.get(".".join(case["instruction"].split(".")[:2]), tensor_move)(case)
print(len(cases), "cases agree")
