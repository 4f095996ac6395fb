"""Printing, run-time checks, saved variables and the first NaN, from Python."""

# RUN: export KILN_PTXAS=/nonexistent; %kiln_python %s

import contextlib
import io
import os
import warnings

import kiln
import numpy as np
from expect import raises
from kiln.lang import *
from numpy.testing import assert_array_equal as same


def halve(x: f32["N"], y: out[f32["N"]]):
    for i in parallel(tiles(N, 2)):
        assert x[i] >= 0, f"{x[i]} is negative"
        print("odd", x[i], where=x[i] % 2 == 1)
        y[i] = x[i] / 2


x = np.array([4, 3, -2], "float32")
with contextlib.redirect_stdout(io.StringIO()) as printed:
    same(kiln.kernel(halve)(x), x / 2)
assert printed.getvalue() == "(i=0:2) [1] odd 3\n"

checked = kiln.kernel(checks="all")(halve)
for kernel in checked, checked.specialize(N=3):
    with raises(RuntimeError, "debugging.py:19:9: error: (i=2:3) [2] assertion failed: -2 is neg"):
        kernel(x)
os.environ["KILN_CHECKS"] = "asserts"
with raises(RuntimeError, "-2 is negative"):
    kiln.kernel(halve)(x)
same(kiln.kernel(halve, checks=False)(x), x / 2)
del os.environ["KILN_CHECKS"]


@kiln.kernel
def roots(x: f32["M", "N"], y: out[f32["M"]]):
    totals = scratch([M])
    for m in parallel(tiles(M, 2)):
        total = zeros([m])
        for n in tiles(N, 4):
            for power in 1, 2:
                terms = x[m, n] ** power
            total += terms.sum(1)
        totals[m] = total - 1
    for m in parallel(M):
        if m > 0:
            count = m + 1  # noqa: F841
        y[m] = sqrt(totals[m])


x = np.arange(1, 19, dtype="float32").reshape(3, 6)
saved = kiln.debug.variables(roots, "terms, total,totals,count", x)
assert saved.keys() == {"total.44", "terms.47", "terms.47-2", "total.48", "count.52", "totals"}
same(saved["terms.47"], x)
same(saved["terms.47-2"], x * x)
same(saved["total.48"], [(x * x)[:, :4].sum(1), (x * x).sum(1)])
same(saved["totals"], (x * x).sum(1) - 1)
same(saved["count.52"], [0, 2, 3])
with raises(RuntimeError, "'roots' assigns no value and no scratch tensor to that name"):
    kiln.debug.variables(roots, "term", x)
with warnings.catch_warnings(record=True) as caught:
    assert not kiln.debug.variables(roots, "count", x[:1])
assert "nothing is saved for 'count'" in str(caught[0].message)

kiln.debug.find_nan(roots, x)
with raises(RuntimeError, "debugging.py:53:16: error: the first NaN arises here, from -1"):
    kiln.debug.find_nan(roots, 0 * x)
