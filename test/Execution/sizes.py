"""One library of the example matmul and add_scalar is right at awkward sizes, against float64.

Its arguments are the driver, the library, and the elements of each guard band.
"""

# RUN: kiln build %examples/matmul.kiln %examples/add_scalar.kiln --name ops -o %t \
# RUN:   --target sm_80,sm_86,sm_90a,sm_120
# RUN: for arch in sm_80 sm_86 sm_90a sm_120; do \
# RUN:   KILN_SIM_DEVICE=$arch %python %s %sim/libcuda.so.1 %t/libops.so 64 || exit 1; done

import ctypes
import sys
from ctypes import byref, c_int, c_size_t, c_void_p

import numpy as np
from c_library import CLibrary
from ml_dtypes import bfloat16

MULTIPROCESSOR_COUNT = 16
MATMULS = [
    (136, 264, 328),  # Ragged in M, N and K.
    (1, 8, 8),
    (72, 40, 64),  # Fewer steps than stages.
    (130, 264, 0),  # Writes zeros.
    (0, 264, 64),  # Writes nothing.
    (130, 0, 64),
    (130, 259, 77),  # Rows that are not a multiple of 16 bytes.
    (130, 259, 200),  # Only the result's.
]

driver = ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
library, guard = CLibrary(sys.argv[2]), int(sys.argv[3])
random = np.random.default_rng(0)


def cuda(name, *arguments):
    assert getattr(driver, name)(*arguments) == 0, name


class Tensor:
    """Random values between guard bands, `offset` elements past an aligned address."""

    def __init__(self, shape, dtype, offset):
        self.inside = slice(guard + offset, guard + offset + np.prod(shape))
        self.whole = random.standard_normal(max(self.inside.stop + guard, 1)).astype(dtype)
        self.values = self.whole[self.inside].reshape(shape).astype(np.float64)
        self.base, self.size = c_void_p(), c_size_t(self.whole.nbytes)
        cuda("cuMemAlloc_v2", byref(self.base), self.size)
        cuda("cuMemcpyHtoD_v2", self.base, c_void_p(self.whole.ctypes.data), self.size)
        self._as_parameter_ = c_void_p(self.base.value + self.inside.start * self.whole.itemsize)

    def expect(self, values, rtol):
        found = np.empty_like(self.whole)
        cuda("cuMemcpyDtoH_v2", c_void_p(found.ctypes.data), self.base, self.size)
        expected = self.whole.astype(np.float64)
        expected[self.inside] = values.ravel()
        np.testing.assert_allclose(found.astype(np.float64), expected, rtol=rtol, atol=1e-4)


context, sms = c_void_p(), c_int()
cuda("cuInit", 0)
cuda("cuDevicePrimaryCtxRetain", byref(context), 0)
cuda("cuCtxSetCurrent", context)
cuda("cuDeviceGetAttribute", byref(sms), MULTIPROCESSOR_COUNT, 0)
more_tiles_than_sms = (128 * sms.value + 188, 24, 136)
library.prepare()
for offset, matmuls in (0, [*MATMULS, more_tiles_than_sms]), (1, MATMULS[:2]):
    for m, n, k in matmuls:
        a, b, c = (Tensor(shape, bfloat16, offset) for shape in ((m, k), (n, k), (m, n)))
        library.launch("matmul", a, b, c, m, n, k)
        c.expect(a.values @ b.values.T, rtol=2**-8)
    for n in (0, 1, 1024, 2500):
        x, y = Tensor((n,), np.float32, offset), Tensor((n,), np.float32, offset)
        library.launch("add_scalar", x, y, 2.5, n)
        y.expect(x.values + 2.5, rtol=2**-24)
library.call("finalize", library.context)
