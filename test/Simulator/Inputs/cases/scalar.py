"""Every form of scalar instruction, on edge values and on noise."""

from functools import partial
from itertools import product

import numpy as np
from data import noise
from ptx import entry, module

COUNT = 1024
ROUNDINGS = ["rn", "rz", "rm", "rp"]
INTEGERS = ["s16", "u16", "s32", "u32", "s64", "u64"]
HALVES = ["f16", "f16x2", "bf16", "bf16x2"]


def forms():
    """Yields each opcode with the types of its result and operands."""
    for t in INTEGERS:
        for name in ["add", "sub", "mul.lo", "mul.hi", "min", "max"]:
            yield f"{name}.{t}", [t] * 3
        for name in ["mad.lo", "mad.hi", "sad"]:
            yield f"{name}.{t}", [t] * 4
        for name in ["div", "rem"]:
            yield f"{name}.{t}", [t, t, "divisor" + t[1:]]
        yield f"shr.{t}", [t, t, "count"]
        for name in ["eq", "ne", "lt", "le", "gt", "ge"]:
            yield f"setp.{name}.{t}", ["pred", t, t]
    for narrow, wide in [("s16", "s32"), ("u16", "u32"), ("s32", "s64"), ("u32", "u64")]:
        yield f"mul.wide.{narrow}", [wide, narrow, narrow]
        yield f"mad.wide.{narrow}", [wide, narrow, narrow, wide]
    for t in ["16", "32", "64"]:
        yield from ((f"{name}.b{t}", ["u" + t] * 3) for name in ["and", "or", "xor"])
        for name in ["not.b", "cnot.b", "abs.s", "neg.s"]:
            yield name + t, ["u" + t] * 2
        yield f"shl.b{t}", ["u" + t, "u" + t, "count"]
    for t in ["32", "64"]:
        for name in ["popc.b", "clz.b", "bfind.u", "bfind.s", "bfind.shiftamt.u"]:
            yield name + t, ["u32", "u" + t]
        yield f"brev.b{t}", ["u" + t] * 2
        yield from ((f"bfe.{s}{t}", ["u" + t, "u" + t, "count", "count"]) for s in "us")
        yield f"bfi.b{t}", ["u" + t] * 3 + ["count"] * 2
    for mode in ["wrap", "clamp"]:
        yield from ((f"shf.{way}.{mode}.b32", ["u32"] * 3 + ["count"]) for way in "lr")
        yield from ((f"szext.{mode}.{s}32", ["u32", "u32", "count"]) for s in "us")
        yield f"bmsk.{mode}.b32", ["u32", "count", "count"]
    for mode in ["", ".f4e", ".b4e", ".rc8", ".ecl", ".ecr", ".rc16"]:
        yield f"prmt.b32{mode}", ["u32"] * 4
    for name in ["dp4a.s32.u32", "dp2a.lo.s32.s32", "dp2a.hi.u32.s32", "mad24.hi.s32"]:
        yield name, ["u32"] * 4
    for name in ["add.sat.s32", "sub.sat.s32", "add.s16x2", "min.s16x2", "max.u16x2"]:
        yield name, ["u32"] * 3
    yield from ((name, ["u32"] * 3) for name in ["mul24.lo.u32", "max.relu.s32"])
    yield from float_forms()
    yield from conversions()


def float_forms():
    for t, rounding in product(["f32", "ftz.f32", "f64"], ROUNDINGS):
        for name, arity in {
            "add": 2,
            "sub": 2,
            "mul": 2,
            "div": 2,
            "fma": 3,
            "sqrt": 1,
            "rcp": 1,
        }.items():
            yield f"{name}.{rounding}.{t}", [t[-3:]] * (arity + 1)
    yield from ((f"{name}.sat.f32", ["f32"] * 3) for name in ["add", "mul"])
    for t in ["f32", "f64", *HALVES]:
        yield from ((f"{name}.{t}", [t] * 3) for name in ["min", "max"])
        yield from ((f"{name}.{t}", [t] * 2) for name in ["abs", "neg"])
    for t in ["f32", *HALVES]:
        yield from ((f"{name}.NaN.{t}", [t] * 3) for name in ["min", "max"])
    for t in HALVES:
        yield from ((f"{name}.rn.{t}", [t] * 3) for name in ["add", "sub", "mul"])
        yield from ((f"{name}.{t}", [t] * 4) for name in ["fma.rn", "fma.rn.relu"])
    for t in ["f16", "bf16", "f32", "f64"]:
        for name in [
            "eq",
            "ne",
            "lt",
            "le",
            "gt",
            "ge",
            "equ",
            "neu",
            "ltu",
            "leu",
            "gtu",
            "geu",
            "num",
            "nan",
        ]:
            yield f"setp.{name}.{t}", ["pred", t, t]
    for t in ["f32", "f64"]:
        yield f"copysign.{t}", [t] * 3
        yield from ((f"set.lt.{r}.{t}", [r, t, t]) for r in ["u32", "f32"])
        for name in ["finite", "infinite", "number", "notanumber", "normal", "subnormal"]:
            yield f"testp.{name}.{t}", ["pred", t]
    yield from ((f"set.gt.{r}.f16x2", [r, "f16x2", "f16x2"]) for r in ["u32", "f16x2"])


def conversions():
    for to, source in product(["s8", "u8", *INTEGERS], repeat=2):
        yield f"cvt.{to}.{source}", [to, source]
    for to, source in [("s8", "s32"), ("u8", "s32"), ("u16", "s64"), ("s32", "u32")]:
        yield f"cvt.sat.{to}.{source}", [to, source]
    for t, r in product(["f16", "bf16", "f32", "f64"], ROUNDINGS):
        yield f"cvt.{r}i.{t}.{t}", [t, t]
        for integer in INTEGERS if r in ("rn", "rz") else ["s32", "s64", "u64"]:
            yield f"cvt.{r}.{t}.{integer}", [t, integer]
            yield f"cvt.{r}i.{integer}.{t}", [integer, t]
    yield from ((f"cvt.rzi.{t}.f32", [t, "f32"]) for t in ["s8", "u8"])
    for narrow, wide in [*product(["f16", "bf16"], ["f32", "f64"]), ("f32", "f64")]:
        yield f"cvt.{wide}.{narrow}", [wide, narrow]
        yield from ((f"cvt.{r}.{narrow}.{wide}", [narrow, wide]) for r in ROUNDINGS)
    for mode, t in product(["rn", "rz", "rn.relu", "rn.satfinite"], ["f16x2", "bf16x2"]):
        yield f"cvt.{mode}.{t}.f32", [t, "f32", "f32"]
    for t in ["e4m3x2", "e5m2x2"]:
        yield f"cvt.rn.satfinite.{t}.f32", ["u16", "f32", "f32"]
        yield f"cvt.rn.satfinite.{t}.f16x2", ["u16", "f16x2"]
        yield f"cvt.rn.f16x2.{t}", ["f16x2", "u16"]
    yield from ((f"cvt.{r}.tf32.f32", ["tf32", "f32"]) for r in ["rna", "rn", "rz"])
    yield from ((f"cvt.{m}.f32.f32", ["f32", "f32"]) for m in ["sat", "ftz"])
    yield from [("cvt.rn.f16.bf16", ["f16", "bf16"]), ("cvt.rn.bf16.f16", ["bf16", "f16"])]


def width(kind):
    if kind.endswith("64"):
        return 64
    return 16 if kind.endswith(("8", "16")) else 32


def float_bits(values, kind):
    with np.errstate(over="ignore"):
        if kind == "bf16":
            return (values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint64)
        size = width(kind) // 8
        return values.astype(f"f{size}").view(f"u{size}").astype(np.uint64)


def values(kind, position):
    """Every pair of edge values comes first, then moderate numbers, then any bits."""
    if kind.endswith("x2"):
        half = values(kind[:-2], position)
        return half & np.uint64(0xFFFF) | half[::-1] << np.uint64(16)
    bits, top = noise(COUNT, position), 1 << width(kind) - 1
    if kind == "count":
        return bits % np.uint64(72)
    if kind.startswith("divisor"):
        return bits >> (bits % np.uint64(60)) | np.uint64(1)
    if "f" in kind:
        edges = [0.0, -0.0, 1, -1, 0.5, 2.5, -1.5, 448, 465, 65520, 2.0**31, 2.0**63]
        edges = [*float_bits(np.array([*edges, np.inf, -np.inf, np.nan]), kind), 1, top + 3]
        moderate = (bits[300:700] >> np.uint64(11)).astype(np.float64) / 2**52 - 1
        bits[300:700] = float_bits(np.ldexp(moderate, np.arange(400) % 24 - 10), kind)
    else:
        edges = [0, 1, 2, 127, 128, 255, top - 1, top, top + 1, 2 * top - 1, 2 * top - 2]
        bits[300:700] >>= bits[300:700] % np.uint64(64)
    count = len(edges)
    index = np.arange(count * count)
    chosen = [index % count, index // count, (index * 5 + index // count) % count][position % 3]
    bits[: count * count] = np.array([int(edge) for edge in edges], np.uint64)[chosen]
    return bits & np.uint64(2 * top - 1)


def kernel(name, opcode, kinds):
    names = [{16: "%h", 32: "%r", 64: "%d"}[width(k)] + str(i + 1) for i, k in enumerate(kinds)]
    body = "mad.wide.u32 %in, %t, 8, %in; mad.wide.u32 %out, %t, 8, %out;\n"
    for index, (register, kind) in enumerate(zip(names[1:], kinds[1:], strict=True)):
        body += f"ld.global.b{width(kind)} {register}, [%in+{8 * COUNT * index}];\n"
    if kinds[0] == "pred":
        body += f"{opcode} %p1, {', '.join(names[1:])}; selp.b32 %r1, 1, 0, %p1;\n"
    else:
        body += f"{opcode} {', '.join(names)};\n"
    return entry(name, "in out", body + f"st.global.b{width(kinds[0])} [%out], {names[0]};")


def one_nan(bits, kind):
    """PTX does not say which NaN a result is."""
    if kind.endswith("x2"):
        halves = [one_nan(bits >> np.uint64(s) & np.uint64(0xFFFF), kind[:-2]) for s in (0, 16)]
        return halves[0] | halves[1] << np.uint64(16)
    if "f" not in kind:
        return bits
    magnitude = np.uint64((1 << width(kind) - 1) - 1)
    infinity = float_bits(np.array([np.inf]), kind)[0]
    return np.where(bits & magnitude > infinity, magnitude, bits)


def run(image, name, kinds, driver):
    inputs = np.stack([values(kind, index) for index, kind in enumerate(kinds[1:])])
    out = driver.buffer(np.zeros(COUNT, np.uint64))
    driver.run(driver.function(image, name), 1, COUNT, driver.buffer(inputs), out)
    return np.vstack([inputs, one_nan(out.read(), kinds[0])]).T


def cases():
    """One case for each mnemonic, with a part for each form."""
    listed = list(forms())
    image = module(*(kernel(f"k{i}", *form) for i, form in enumerate(listed)))
    for index, (opcode, kinds) in enumerate(listed):
        yield opcode.split(".")[0], opcode, partial(run, image, f"k{index}", kinds)
