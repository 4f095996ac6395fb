"""Small matmuls whose warps share K give the exact result."""

# RUN: %python %s sim:sm_90a
# RUN: %python %s sim:sm_80 test_plain

from programs import defines, rng, run, run_tests, same

PROGRAM = """
    T, SUM, BM, BN, BK = bf16, f32, 8, 16, 128

    def f[M, N, K](x: T[M, K], w: T[N, K], start: SUM[M, N], y: out[SUM[M, N]]):
        for m, n in parallel(tiles(M, BM), tiles(N, BN)):
            acc = start[m, n]
            for k in tiles(K, BK):
                acc += x[m, k] @ w[n, k].T
            y[m, n] = acc

    def scaled_rows[M, N, K](x: T[M, K], w: T[K, N], gains: T[K], y: out[f32[M, N]]):
        for m, n in parallel(tiles(M, BM), tiles(N, BN)):
            acc, squares = zeros([m, n]), zeros([m])
            for k in tiles(K, BK):
                acc += (x[m, k] * gains[k]).to(T) @ w[k, n]
                squares += (x[m, k] ** 2).sum(1)
            y[m, n] = acc + squares[:, None]
    """


def small(*shape):
    return rng.integers(-3, 4, shape)


def check(**constants):
    x, w, start = small(11, 304), small(40, 304), small(11, 40)
    found = run(PROGRAM, "f", *defines(constants), x=x, w=w, start=start)
    same(found["y"], start + x @ w.T)


def test_plain():
    check()


def test_integers_in_a_tile_with_overhang():
    check(T="i8", SUM="i32", BM=20, BN=24)


def test_computed_operand_and_transposed_weights():
    x, w, gains = small(3, 200), small(200, 48), small(200)
    found = run(PROGRAM, "scaled_rows", "-DBN=32", x=x, w=w, gains=gains)
    same(found["y"], (x * gains) @ w + (x**2).sum(1, keepdims=True))


run_tests(globals())
