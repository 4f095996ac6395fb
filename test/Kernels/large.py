"""Kernels of the library on tensors of more than 2^31 elements. It needs a GPU and PyTorch."""

# REQUIRES: gpu
# RUN: %python %s

import torch
from torch_library import Library

ROWS, WIDTH = 2**21 + 40, 1024

library = Library("""
from kiln.kernels.matmul import matmul as linear
from kiln.kernels.norms import rmsnorm as norm
from kiln.kernels.tokens import embedding as lookup

matmul, rmsnorm, embedding = linear, norm, lookup
""")


def compare(name, found, reference):
    for start in range(0, ROWS, 2**18):
        rows = slice(start, start + 2**18)
        torch.testing.assert_close(found[rows].float(), reference(rows), rtol=2**-7, atol=2**-7)
    print(f"{name}: {found.numel()} elements agree")
    found.fill_(torch.nan)


torch.manual_seed(0)
x, y, w = (torch.randn(n, WIDTH, dtype=torch.bfloat16, device="cuda") for n in (ROWS, ROWS, WIDTH))
library.launch("matmul", x, w, y, ROWS, WIDTH, WIDTH)
compare("matmul", y, lambda rows: x[rows].float() @ w.float().T)
library.launch("rmsnorm", x, w[0], y, 1e-5, ROWS, WIDTH)
compare("rmsnorm", y, lambda rows: torch.rms_norm(x[rows].float(), [WIDTH], w[0].float(), 1e-5))
ids = torch.randperm(ROWS, dtype=torch.int32, device="cuda")
library.launch("embedding", ids, x, y, ROWS, ROWS, WIDTH)
compare("embedding", y, lambda rows: x[ids[rows]].float())
