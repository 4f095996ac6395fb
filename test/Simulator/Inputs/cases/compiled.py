"""Whole kernels from nvcc, so that the simulator is not tested on one compiler alone."""

import functools
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from data import encode, noise, small_integers

SOURCE = Path(__file__).parent.parent / "compiled.cu"


@functools.cache
def image():
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "compiled.fatbin"
        code = "-gencode=arch=compute_90a,code=[sm_90a,compute_90a]"
        subprocess.run(["nvcc", "-fatbin", "-lineinfo", code, SOURCE, "-o", out], check=True)
        return out.read_bytes()


def operands(driver, m, n, k):
    a, b = small_integers(m * k, 1).reshape(m, k), small_integers(n * k, 2).reshape(n, k)
    arrays = [encode(a, "bf16"), encode(b, "bf16"), np.zeros((m, n), np.float32)]
    return [driver.buffer(array) for array in arrays], a @ b.T


def hopper_matmul(driver, m=256, n=256, k=320):
    (a, b, c), expected = operands(driver, m, n, k)
    maps = [
        driver.tensor_map(buffer.address, 9, [k, rows], [2 * k], [64, 64], 3)
        for buffer, rows in [(a, m), (b, n)]
    ]
    function = driver.function(image(), "hopperMatmul")
    sizes = np.int32(n), np.int32(k)
    driver.run(function, (m // 128, n // 128), 384, *maps, c, *sizes, shared=99000, cluster=2)
    assert np.array_equal(c.read(), expected)
    return c.read()


def ampere_matmul(driver, m=128, n=64, k=160):
    buffers, expected = operands(driver, m, n, k)
    function = driver.function(image(), "ampereMatmul")
    driver.run(function, (m // 64, n // 32), 128, *buffers, np.int32(n), np.int32(k))
    assert np.array_equal(buffers[2].read(), expected)
    return buffers[2].read()


def sort_blocks(driver):
    keys = noise(3 * 256, 3).astype(np.uint32)
    buffer = driver.buffer(keys)
    driver.run(driver.function(image(), "sortBlocks"), 3, 256, buffer)
    assert np.array_equal(buffer.read().reshape(3, -1), np.sort(keys.reshape(3, -1)))
    return buffer.read()


def diverge(driver):
    out = driver.buffer(np.zeros(200 + 16, np.uint64))
    driver.run(driver.function(image(), "diverge"), 2, 100, out)
    return out.read()


def relay(driver):
    out = driver.buffer(np.zeros(2, np.uint32))
    driver.run(driver.function(image(), "relay"), 6, 32, out)
    assert out.read().tolist() == [6, 12345]
    return out.read()


def mathematics(driver):
    """libdevice, whose approximate instructions need not match hardware's last bit."""
    x = np.concatenate([np.linspace(0.01, 9, 120), [1e5, 3e9, 7e20, 1e-9] * 2]).astype(np.float32)
    singles = driver.buffer(np.zeros((128, 6), np.float32))
    doubles = driver.buffer(np.zeros((128, 6), np.float64))
    driver.run(driver.function(image(), "mathematics"), 1, 128, driver.buffer(x), singles, doubles)
    x = x.astype(np.float64)
    expected = np.stack([np.sin(x), np.cos(x), np.log(x), np.exp(-x), x**1.5, np.tanh(x)], 1)
    np.testing.assert_allclose(singles.read(), expected, rtol=1e-6)
    np.testing.assert_allclose(doubles.read(), expected, rtol=1e-14)
    return singles.read()[:, :3]


def cases():
    for run in [hopper_matmul, ampere_matmul, sort_blocks, diverge, relay, mathematics]:
        yield run.__name__.replace("_", "-"), "", run
