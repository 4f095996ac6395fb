"""Kiln's own kernels on integer-valued data, where every correct schedule gives the same bits."""

import os
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from data import small_integers

EXAMPLES = Path(__file__).parents[4] / "docs" / "examples"
# Each run is an example, the shapes of its integer-valued inputs, and its other arguments.
RUNS = [
    ("add_scalar", {"x": [5000]}, "scalar=3"),
    ("matmul", {"a": [200, 328], "b": [264, 328]}, ""),
    ("matmul", {"a": [70, 77], "b": [131, 77]}, ""),
    ("matmul", {"a": [200, 328], "b": [264, 328]}, "--target sm_80"),
    ("mixed_matmul", {"a": [300, 256], "b": [72, 256]}, ""),
    ("int4_matmul", {"x": [20, 256], "w": [136, 256], "scales": [2, 136]}, ""),
    ("grouped_matmul", {"x": [200, 128], "w": [3, 264, 128]}, "starts=0,70,70,200"),
]


def run(name, shapes, rest, driver):
    # `kiln run` takes whichever driver the loader finds for a GPU.
    environment = dict(os.environ)
    if os.path.dirname(driver.path):
        environment["LD_LIBRARY_PATH"] = os.path.dirname(driver.path)
    command = ["kiln", "run", EXAMPLES / f"{name}.kiln", *rest.split(), "--on", "gpu", "-o", "out"]
    with tempfile.TemporaryDirectory() as folder:
        for seed, (tensor, shape) in enumerate(shapes.items()):
            np.save(f"{folder}/{tensor}.npy", small_integers(np.prod(shape), seed).reshape(shape))
            command.append(f"{tensor}={tensor}.npy")
        subprocess.run(command, cwd=folder, env=environment, check=True, stdout=subprocess.DEVNULL)
        (result,) = [np.load(path) for path in Path(folder).glob("out/*.npy")]
    assert result.any() and np.array_equal(result, result.round())
    # Adding zero makes -0 and +0 one value.
    return result + np.float32(0)


def cases():
    for name, shapes, rest in RUNS:
        yield name, f"{shapes} {rest}", partial(run, name, shapes, rest)
