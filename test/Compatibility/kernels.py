"""The kernel library keeps its entries' signatures, and its constants."""

# RUN: rm -rf %t && mkdir %t && cd %t
# RUN: PYTHONPATH=%build/python %python %s > found.txt
# RUN: diff %S/Inputs/signatures.txt found.txt

import subprocess
from pathlib import Path

import kiln

ENTRIES = {
    "attention": "attention causal_attention packed_attention paged_decode",
    "experts": "route permute grouped_matmul combine",
    "matmul": "matmul matmul_bias matmul_f16 gated_matmul",
    "norms": "rmsnorm add_rmsnorm layernorm softmax",
    "quantized": "fp8_matmul fp8_matmul_rows fp8_matmul_blocks mixed_matmul repack_int4"
    " int4_matmul int4_matmul_repacked",
    "sampling": "argmax sample",
    "tokens": "embedding rotate_and_append gate_and_quantize",
}
# A constant with no value here bears only on speed, so its default may change.
CONSTANTS = {
    "attention": "T=bf16 D=128 CAUSAL=False WINDOW=0 SOFT_CAP=0.0 R=4 PAGE=16"
    " QUERIES KEYS BM BN STEP SPLITS",
    "experts": "T=bf16 TOP=2 MOST_EXPERTS=256 RENORMALIZE=True BM BN BK",
    "matmul": "T=bf16 BIAS=False ACTIVATION=identity GATE=silu"
    " BM BN BK FEW_ROWS FEW_COLUMNS SPLITS UNDERFILLED",
    "norms": "T=bf16 RESIDUAL=False WIDEST",
    "quantized": "T=bf16 Q=e4m3 GROUP=128 REPACKED=False BM BN BK FEW_ROWS FEW_COLUMNS",
    "sampling": "T=f32 TOP=32 SPLITS STEP",
    "tokens": "T=bf16 Q=e4m3 D=128 INTERLEAVED=False GATE=silu GROUP=128",
}
ACTIVATIONS = "from kiln.kernels.activations import LOG2E, identity, relu, silu, gelu, gelu_tanh"


def build(lines, *options):
    Path("user.kiln").write_text("\n".join([ACTIVATIONS, *lines, ""]))
    subprocess.run(["kiln", "build", "user.kiln", "-o", ".", *options], check=True)


def check_constants(file):
    """Each can be imported, and set by `specialize`. An assert on constants fails the build."""
    defaults = dict(word.partition("=")[::2] for word in CONSTANTS[file].split())
    entry = ENTRIES[file].split()[0]
    lines = [
        f"from kiln.kernels.{file} import {entry}, {', '.join(defaults)}",
        f"same = specialize({entry}, {', '.join(f'{name}={name}' for name in defaults)})",
        "def defaults(x: f32[1]):",
        *(f"    assert {name} == {value}" for name, value in defaults.items() if value),
    ]
    build(lines, "--emit", "tile")


def print_signatures(file):
    names = ENTRIES[file].split()
    lines = [f"from kiln.kernels.{file} import {name} as kernel_{name}" for name in names]
    lines += [f"{name} = kernel_{name}" for name in names]
    build(lines, "--target", "sm_90a", "--no-ptx", "--max-tilings", "1")
    entries = kiln.load(".").entries
    for name in names:
        print(f"{file}.{entries[name].signature}")


for file in ENTRIES:
    check_constants(file)
    print_signatures(file)
