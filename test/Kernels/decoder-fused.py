"""A whole decode step as one kernel, with the simulator's race reports on."""

# RUN: rm -f %t && env KILN_SIM_TRACE=%t %python %s sim:H100
# RUN: grep cuLaunchKernelEx %t | FileCheck %s
# CHECK-NOT: decode_{{.*}}kernel
# CHECK: "kernel": "decode_fused"
# CHECK-NOT: "kernel"

import numpy as np
import programs
from programs import close, normal, same
from references import KERNELS

SHAPE = {"WIDTH": 64, "INNER": 96, "HEADS": 2, "KEY_HEADS": 1, "D": 32, "B": 2}
options = [f"-D{name}={value}" for name, value in SHAPE.items()] + ["-DGREEDY=True", "-DFUSED=True"]


def weights(*shape):
    return normal(*shape, to="bf16") / 8


tensors = {
    "embeddings": 8 * weights(56, 64),
    "norms": 8 * weights(5, 64),
    "w_qkv": weights(2, 128, 64),
    "head_norms": 8 * weights(2, 2, 32),
    "w_out": weights(2, 64, 64),
    "w_gate_up": weights(2, 2, 96, 64),
    "w_down": weights(2, 64, 96),
    "w_head": weights(56, 64),
    "turns": normal(2, 96, 16) / 2,
    "cache": 8 * weights(2, 2, 12, 16, 1, 32),
    "table": np.arange(12)[::-1].reshape(2, 6),
    "lengths": np.array([80, 5]),
    "tokens": np.array([7, 31]),
}
found = programs.run(KERNELS / "decoder.kiln", "decode", *options, verify=False, **tensors)
programs.WHERE = "cpu"
expected = programs.run(KERNELS / "decoder.kiln", "decode", *options, **tensors)
for name in "logits", "cache":
    close(found[name], expected[name], 0.06, name)
same(found["lengths"], [81, 6])
same(found["tokens"], found["logits"].argmax(1))
