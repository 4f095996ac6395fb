"""The ways in which one program can be spelled, and the limits on its size."""

# RUN: %python %s

import subprocess
import tempfile
from pathlib import Path

from programs import run_tests

PLAIN = """\
def f[N](x: f32[N], y: out[f32[N]]):
    for i in parallel(tiles(N, 1024)):
        y[i] = x[i] * 16 + 0.5
"""
ORNATE = """\
#!/usr/bin/env kiln
# Größe, 大小 and 🔥.
'''A module's docstring.'''
from kiln.lang import *
\f
SIZE = 1_0_24; SCALE = 0x10;

def f[N,](
    x: f32[N],  # a comment in brackets
y: out[f32[N,]],
) -> None:
  # A comment's indentation means nothing.
    for (i) in parallel(tiles(N, size=SIZE)):
            "a string" r'\\q' u"\\u00e9 as a statement"

            y[i] = x[i] \\
* SCALE + \\
                5e-1; pass"""


def translate(data, *options):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "f.kiln").write_bytes(data if isinstance(data, bytes) else data.encode())
        return subprocess.run(
            ["kiln-opt", "f.kiln", *options], cwd=folder, capture_output=True, text=True, timeout=60
        )


def refused(data, *parts):
    done = translate(data)
    assert done.returncode == 1 and all(part in done.stderr for part in parts), done.stderr[:500]
    assert len(done.stderr) < 5000


def test_spellings_give_the_same_module():
    expected = translate(PLAIN).stdout
    assert "tile.parallel" in expected
    for text in PLAIN, ORNATE:
        for variant in text, text.replace("\n", "\r\n"), text.replace("\n", "\r"), "\ufeff" + text:
            assert translate(variant).stdout == expected, translate(variant).stderr
    assert translate(PLAIN.replace("    ", "\t")).stdout == expected


def test_strings_keep_their_text():
    text = 'def f(n: i32):\r\n\t"""Größe */ \\x41\r\n\r\n\t  two\\\r\n lines\r\n\t"""\r\n\tassert n, \'\\"%s\\n\''
    module = translate(text).stdout
    assert r'tile.doc = "Gr\C3\B6\C3\9Fe */ A\0A\0Atwo lines"' in module, module
    assert r'"\22%s\0A"' in module


def test_the_caret_counts_characters():
    line = '\tassert "é🔥" == unheard'
    refused(
        f"\ufeffdef f(n: i32):\r\n{line}\r\n",
        f"f.kiln:2:17: error: unknown name 'unheard'\n{line}\n\t{' ' * 15}^\n",
    )
    refused(b"A = 1\n# caf\xe9\n", "f.kiln:2:6: error: this is not UTF-8 text")
    refused(PLAIN.encode("utf-16"), "f.kiln:1:1: error: this is not UTF-8 text")
    refused("A = 1\0", "f.kiln:1:6: error: this is not UTF-8 text")


def test_limits():
    refused("#" * (2**20 + 1), "larger than the limit of 1048576 bytes")
    for text in (
        "(" * 50000 + "1" + ")" * 50000,
        "-" * 50000 + "1",
        "not " * 50000 + "1",
        "2**" * 50000 + "1",
    ):
        refused(f"A = {text}", "nested deeper than the limit of 200")
    refused("if 0: pass\n" + "elif 0: pass\n" * 5000, "nested deeper than the limit of 200")
    for link in "+1", ".T", "[0]", "()", " or 1":
        refused("A = (1)" + link * 50000, "more than the limit of 500 operations")
    refused("A = 1, 1\n" + "A = A, A\n" * 40, "limit of 1024 members")

    def helpers(count, body):
        chain = "".join(
            f"def g{n + 1}(x): return {body.format(f'g{n}(x)')}\n" for n in range(count)
        )
        return f"def g0(x): return x\n{chain}def f(n: i64):\n    assert g{count}(n)\n"

    assert translate(helpers(60, "{} + 1")).returncode == 0
    refused(helpers(70, "{}"), "calls are nested deeper than the limit of 64")
    refused(helpers(50, "{0} + {0}"), "larger than the limit of 500000 expressions")
    refused(helpers(50, "{}" + " + 1" * 400), "nested deeper than the limit of 1000")
    refused("def g(x): return x\nA = 0\nB = specialize(g, A=1)(1)", "limit of 32")


run_tests(globals())
