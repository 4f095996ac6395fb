"""Test data that is the same on every machine."""

import numpy as np


def noise(count, seed):
    """SplitMix64, since NumPy's own streams may change between versions."""
    with np.errstate(over="ignore"):
        bits = (np.arange(count, dtype=np.uint64) + np.uint64(1 + (seed << 32))) * np.uint64(
            0x9E3779B97F4A7C15
        )
        bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def small_integers(count, seed):
    return (noise(count, seed) % np.uint64(7)).astype(np.int32) - 3


def encode(values, kind):
    """The bits of integers from -3 to 3 in the PTX type `kind`."""
    if kind in ("e4m3", "e5m2"):
        codes = {"e4m3": [0, 0x38, 0x40, 0x44], "e5m2": [0, 0x3C, 0x40, 0x42]}[kind]
        return (np.array(codes)[np.abs(values)] | (values < 0) * 0x80).astype(np.uint8)
    if kind == "bf16":
        return (values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
    types = {"f16": np.float16, "tf32": np.float32, "f32": np.float32, "s32": np.int32}
    return values.astype(types.get(kind, np.int8))


def operand_bytes(size, kind, seed):
    return encode(small_integers(size, seed), kind).view(np.uint8)[:size]
