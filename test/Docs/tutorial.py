# The tutorial shows its programs as their files have them, and they compute what it says.
#
# RUN: rm -rf %t && mkdir %t && cd %t && %python %s %root/docs

import subprocess
import sys
from pathlib import Path

import numpy as np
from references import softmax

docs = Path(sys.argv[1])
random = np.random.default_rng(0)


def check(name, expected, **inputs):
    program = docs / "examples" / "tutorial" / f"{name}.kiln"
    assert program.read_text() in (docs / "tutorial.md").read_text(), name
    for tensor, array in inputs.items():
        np.save(f"{tensor}.npy", array)
    given = [f"{tensor}={tensor}.npy" for tensor in inputs]
    subprocess.run(["kiln", "run", program, *given, "--on", "cpu", "-o", name], check=True)
    (result,) = Path(name).glob("*.npy")
    np.testing.assert_allclose(
        np.load(result), expected, rtol=2**-7, atol=(name == "attention") / 64
    )


def data(*shape):
    """Multiples of a quarter, which bf16 holds exactly."""
    return random.integers(-8, 9, shape).astype(np.float32) / 4


x, w, bias = data(20, 300), data(140, 300), data(140)
check("add", x[0] + x[1], x=x[0], y=x[1])
check("softmax", softmax(x), x=x)
check("linear", np.maximum(x @ w.T + bias, 0), x=x, w=w, bias=bias)
q, k, v = data(3, 2, 150, 64)
scores = np.where(np.tri(150, dtype=bool), q @ k.transpose(0, 2, 1) / 8, -np.inf)
check("attention", softmax(scores) @ v, q=q, k=k, v=v)
