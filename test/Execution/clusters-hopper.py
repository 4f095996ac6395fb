"""mixed_matmul.kiln with real clusters and multicast. It needs a Hopper GPU and PyTorch.

For each cluster shape and width of tile, every element matches a float64 reference, and five
runs give the same bits.
"""

# REQUIRES: gpu
# RUN: %python %s

import itertools
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from torch_library import Library

SOURCE = (Path(__file__).parents[2] / "docs/examples/mixed_matmul.kiln").read_text()
CLUSTERS = [(8, 1), (2, 1), (1, 2), (2, 2), (4, 1), (4, 2), (1, 8)]
CASES = [
    (f"-DCLUSTER_M={rows}", f"-DCLUSTER_N={columns}", f"-DBN={width}")
    for (rows, columns), width in itertools.product(CLUSTERS, [32, 64, 128])
]

torch.manual_seed(0)
torch.cuda.init()
with ThreadPoolExecutor(4) as pool:
    libraries = list(pool.map(lambda options: Library(SOURCE, *options), CASES))

for m, n, k in (5120, 4096, 4096), (1024, 1024, 1024), (1160, 328, 400):
    a = torch.randn(m, k, device="cuda").to(torch.float8_e4m3fn)
    b = torch.randn(n, k, device="cuda").bfloat16()
    expected = b.double() @ a.double().T
    for options, library in zip(CASES, libraries, strict=True):
        assert "multicast::cluster" in library.ptx, options
        runs = torch.full((5, n, m), torch.nan, dtype=torch.bfloat16, device="cuda")
        for d in runs:
            library.launch("mixed_matmul", a, b, d, m, n, k)
        assert torch.allclose(runs[0].double(), expected, rtol=2**-8, atol=2**-8), options
        assert (runs.view(torch.int16) == runs[0].view(torch.int16)).all(), options
    print(f"{m} x {n} x {k}: {len(CASES)} libraries agree with the reference and repeat")
