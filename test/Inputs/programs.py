"""Runs Kiln programs on NumPy arrays, through `kiln run`.

A test's first argument says where: `cpu` by default, or a device, which is then also held
against the interpreter. Options may follow it, as in `'gpu --pad 3'`. Further arguments name the
tests to run.
"""

import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import ml_dtypes
import numpy as np

WHERE = sys.argv[1] if len(sys.argv) > 1 else "cpu"

TYPES = {
    "f64": np.float64,
    "f32": np.float32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
    "e2m1": ml_dtypes.float4_e2m1fn,
    "e8m0": ml_dtypes.float8_e8m0fnu,
    "i64": np.int64,
    "i32": np.int32,
    "i16": np.int16,
    "i8": np.int8,
    "i4": ml_dtypes.int4,
    "u32": np.uint32,
    "u16": np.uint16,
    "u8": np.uint8,
    "u4": ml_dtypes.uint4,
    "bool": np.bool_,
}
FLOATS = ["f64", "f32", "f16", "bf16", "e4m3", "e5m2", "e2m1", "e8m0"]

rng = np.random.default_rng(0)


def normal(*shape, to="f32"):
    """Random floats that the type `to` holds exactly."""
    return rounded(rng.standard_normal(shape), to)


def rounded(x, to):
    return np.asarray(x).astype(TYPES[to]).astype(np.float64)


def defines(options):
    return [f"-D{name}={value}" for name, value in options.items()]


def run(program, entry=None, *options, verify=True, **arguments):
    """Gives the outputs by name. `program` is a path or source text."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if not isinstance(program, Path):
            (folder / "test.kiln").write_text(textwrap.dedent(program))
            program = folder / "test.kiln"
        command = ["kiln", "run", program, *([entry] if entry else []), *options]
        for key, value in arguments.items():
            if isinstance(value, np.ndarray):
                np.save(folder / key, value)
            command.append(
                f"{key}={folder / key}.npy" if isinstance(value, np.ndarray) else f"{key}={value}"
            )
        command += [
            "--on",
            *WHERE.split(),
            "-o",
            folder / "out",
            *(["--verify"] if verify and WHERE != "cpu" else []),
        ]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return {path.stem: np.load(path) for path in (folder / "out").iterdir()}


def same(found, expected, what=""):
    np.testing.assert_array_equal(found, expected, err_msg=what)


def close(found, expected, tolerance=1e-5, what=""):
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance, err_msg=what)


def run_tests(names):
    """Calls each function whose name begins with `test_`, or those that were asked for."""
    for name, function in list(names.items()):
        if name.startswith("test_") and (len(sys.argv) < 3 or name in sys.argv[2:]):
            print(name, flush=True)
            function()
